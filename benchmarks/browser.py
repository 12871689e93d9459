"""Drives the annotator in a browser, for its benchmark, its tests and its screenshot."""

import base64
import io
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from playwright.sync_api import Browser, Locator, Page, Playwright, expect

from refsep.guided.annotations import Point

CHROMIUM_PATH = shutil.which("chromium") or shutil.which("chromium-browser")
LAPTOP_VIEWPORT = {"width": 1280, "height": 720}
TIMEOUT_MS = 120_000  # The first run compiles kernels.
CANVAS_URL_EXPRESSION = (
    "new Promise(requestAnimationFrame).then(() => document.querySelector('.rs-image').toDataURL())"
)
_OFFLINE_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
]

expect.set_options(timeout=TIMEOUT_MS)


class Server(NamedTuple):
    url: str
    process: subprocess.Popen


def launch_chromium(playwright: Playwright) -> Browser:
    return playwright.chromium.launch(executable_path=CHROMIUM_PATH, args=_OFFLINE_FLAGS)


@contextmanager
def run_server(*arguments: object, prefix: Sequence[str] = (), **options: Any) -> Iterator[Server]:
    """Run Python with `arguments`, and yield the first address with a token that it prints."""
    command = [*prefix, sys.executable, *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, **pipes, **options) as process:
        try:
            output = ""
            while not (match := re.search(r"http://127\.0\.0\.1:\d+/\S*token=\w+", output)):
                line = process.stdout.readline()
                if not line:
                    raise RuntimeError(f"the server did not start:\n{output}")
                output += line
            yield Server(match[0], process)
        finally:
            if process.poll() is None:
                process.terminate()
                process.communicate()


def run_annotate(*paths: object, **options: Any) -> AbstractContextManager[Server]:
    return run_server("-m", "refsep", "annotate", "--no-browser", *paths, **options)


def decode_canvas(data_url: str) -> np.ndarray:
    """Return the RGB pixels that the stage shows of the photo, without marks or margins."""
    image = Image.open(io.BytesIO(base64.b64decode(data_url.partition(",")[2])))
    return np.asarray(image.crop(image.getbbox()).convert("RGB")).astype(int)


class AnnotatorPage:
    """Mouse and keys on one annotator. Points are `(row, col)` in a photo that is shown whole."""

    def __init__(self, page: Page, shape: Sequence[int]) -> None:
        self.page, self.shape = page, shape
        self.stage = page.locator(".rs-stage")
        self.picker = page.locator(".rs-picker")
        self.hint = page.locator(".rs-hint")
        self.save_status = page.locator(".rs-save-status")
        self.errors: list[str] = []
        self.requested_urls: list[str] = []
        page.set_default_timeout(TIMEOUT_MS)
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("request", lambda request: self.requested_urls.append(request.url))

    def get_button(self, name: str) -> Locator:
        annotator = self.page.locator(".rs-annotator")
        return annotator.get_by_role("button", name=name, exact=True)

    def get_slider(self, name: str) -> Locator:
        return self.page.get_by_role("slider", name=name, exact=True)

    def get_window_position(self, point: Point) -> Point:
        """Return the `(x, y)` in the window of the centre of pixel `point`."""
        box, (rows, cols) = self.stage.bounding_box(), self.shape[:2]
        scale = min(box["width"] / cols, box["height"] / rows)
        return (
            box["x"] + box["width"] / 2 + (point[1] + 0.5 - cols / 2) * scale,
            box["y"] + box["height"] / 2 + (point[0] + 0.5 - rows / 2) * scale,
        )

    def drag_through(self, *points: Point) -> None:
        first, *others = map(self.get_window_position, points)
        self.page.mouse.move(*first)
        self.page.mouse.down()
        for position in others:
            self.page.mouse.move(*position)
        self.page.mouse.up()

    def click_at(self, point: Point) -> None:
        self.page.mouse.click(*self.get_window_position(point))

    def press_keys(self, *keys: str) -> None:
        for key in keys:
            self.page.keyboard.press(key)

    def wait_for_preview(self) -> None:
        """Wait until every edit is saved and the image shows it."""
        expect(self.stage).to_have_attribute("aria-busy", "false")

    def wait_for_refinement(self) -> None:
        expect(self.stage).to_have_attribute("data-refined", "true")

    def read_canvas(self) -> np.ndarray:

        return decode_canvas(self.page.evaluate(CANVAS_URL_EXPRESSION))


@contextmanager
def open_page(
    browser: Browser, url: str, shape: Sequence[int], **options: Any
) -> Iterator[AnnotatorPage]:
    """Yield a new tab at `url`, once it shows the separated photo."""
    with browser.new_page(**{"viewport": LAPTOP_VIEWPORT, **options}) as page:
        annotator = AnnotatorPage(page, shape)
        page.goto(url)
        annotator.wait_for_preview()
        yield annotator
