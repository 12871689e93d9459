import itertools
import queue

import numpy as np
import pytest
import skimage.data
from PIL import Image

from refsep import load_annotations
from refsep.widgets.annotator.exporter import Exporter
from refsep.widgets.annotator.view import View
from refsep.widgets.annotator.workspace import Workspace
from refsep.workflows import get_annotation_path

TIMEOUT_SECONDS = 120


@pytest.fixture(scope="session")
def write_photo():
    """Write a colour photo. Its top left has a flat block, and a clipped one beside that."""

    def write(path, shape=(96, 128), offset=0):
        pixels = 0.7 * skimage.data.coffee()[::4, ::4][:96, offset : offset + 128]
        pixels += 0.3 * skimage.data.astronaut()[::4, ::4][:96]
        pixels[:20, :20], pixels[:20, 20:40] = 100, 255
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.astype(np.uint8)).resize(shape[::-1]).save(path)
        return path

    return write


@pytest.fixture
def photo_path(tmp_path, write_photo):
    return write_photo(tmp_path / "photos" / "window.png")


@pytest.fixture(scope="session")
def read_saved():
    def read(photo_path):
        path = get_annotation_path(photo_path)
        return load_annotations(path) if path.exists() else []

    return read


class FakePage:
    """Speaks the page's protocol to a `View`."""

    def __init__(self, workspace):
        self.workspace, self.photo_id = workspace, 0
        self._inbox, self._unread, self._ids = queue.SimpleQueue(), [], itertools.count(1)
        self.exporter = Exporter(workspace)
        self.view = View(workspace, self.exporter, self._receive)

    def send(self, kind, **content):
        """Return the acknowledgement's error."""
        request_id = next(self._ids)
        self.view.receive({"type": kind, "id": request_id, "photo": self.photo_id, **content})
        return self.wait_for("ack", id=request_id)["error"]

    def open_photo(self, photo_id):
        self.photo_id, self.session = photo_id, next(self._ids)
        self.send("open", session=self.session)
        return self.wait_for("document", session=self.session)

    def paint(self, brush="reflection", points=((40, 30), (44, 90)), **content):
        return self.send("add_strokes", brush=brush, paths=[points], radius=6, **content)

    def wait_for(self, kind, **expected):
        """Return the first unread message of this kind with these values."""
        index = 0
        while True:
            if index == len(self._unread):
                self._unread.append(self._inbox.get(timeout=TIMEOUT_SECONDS))
            if ({"type": kind} | expected).items() <= self._unread[index].items():
                return self._unread.pop(index)
            index += 1

    def _receive(self, message, *buffers):
        self._inbox.put(message | {"buffers": buffers})


@pytest.fixture
def open_fake_page():
    pages = []

    def open_page(photos, **options):
        pages.append(FakePage(Workspace(photos, **options)))
        pages[-1].open_photo(0)
        return pages[-1]

    yield open_page
    for page in pages:
        page.view.close()
        page.exporter.close()
        page.workspace.close()
