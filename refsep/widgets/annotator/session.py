"""One photo, open in one view."""

from collections.abc import Callable

from refsep.widgets.annotator.marks import describe_adjustments, describe_marks, get_hint
from refsep.widgets.annotator.picker import Picker
from refsep.widgets.annotator.renderer import Renderer
from refsep.widgets.annotator.workspace import PhotoEntry, Workspace
from refsep.widgets.messages import Message, Send, describe_error, make_notice


class PhotoSession:
    """Its messages carry `id`, so the page can drop late ones."""

    def __init__(
        self,
        session_id: int,
        workspace: Workspace,
        entry: PhotoEntry,
        send: Send,
        on_change: Callable[[], None],
    ) -> None:
        self.id, self.entry, self.document = session_id, entry, entry.open_document()
        self._workspace, self._send, self._on_change = workspace, send, on_change
        self.document.check_writable()
        photo = self.document.load_photo().photo
        self._shape = photo.image.shape
        rows, cols = photo.working.shape[:2]
        self._grid = {
            "rows": rows,
            "cols": cols,
            "factor": photo.factor,
            "isLinear": entry.source.linear,
        }
        self.renderer = Renderer(self.document, self._send_message, self._report_error)
        self.picker = Picker(self.document, self._send_message, self._report_error)

    def start(self) -> None:
        with self.document.lock:
            self.publish_document()
            self.document.listeners.append(self.publish_document)

    def publish_document(self) -> None:
        document = self.document
        with document.lock:
            annotations = document.annotations
            parameters = self._workspace.get_parameters(annotations)
            self._send_message(
                {
                    "type": "document",
                    "revision": self.renderer.get_revision(parameters),
                    "rows": self._shape[0],
                    "cols": self._shape[1],
                    "grid": self._grid,
                    "marks": describe_marks(document.marks, self._shape),
                    "adjustments": describe_adjustments(annotations),
                    "hint": get_hint(annotations),
                    "canUndo": document.can_undo,
                    "canRedo": document.can_redo,
                    "isSaved": document.has_file,
                }
            )
            self.renderer.set_parameters(parameters)  # Its preview must follow the document.
        self._on_change()

    def close(self) -> None:
        if self.publish_document in self.document.listeners:
            self.document.listeners.remove(self.publish_document)
        self.renderer.close()
        self.picker.close()

    def _send_message(self, message: Message, *buffers: bytes) -> None:
        self._send(message | {"session": self.id}, *buffers)

    def _report_error(self, error: Exception) -> None:
        self._send_message(make_notice(describe_error(error), is_error=True))
