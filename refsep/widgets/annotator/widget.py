"""The annotator as a notebook widget."""

from collections.abc import Iterable
from pathlib import Path

import anywidget

from refsep.guided.annotations import Annotation
from refsep.guided.methods import DEFAULT_METHOD
from refsep.guided.separation import Layers
from refsep.utils.files import PathLike
from refsep.utils.progress import progress_bar
from refsep.widgets.annotator.assets import bundle_module, read_asset
from refsep.widgets.annotator.exporter import Exporter
from refsep.widgets.annotator.view import View
from refsep.widgets.annotator.workspace import Photos, Workspace
from refsep.widgets.messages import Message
from refsep.workflows import ExportOptions


class Annotator(anywidget.AnyWidget):
    """An editor for `photo`: a file, an array, a directory or a list of paths.

    Each change is saved at once to `annotation_file`, by default beside the photo, and work found
    there is resumed. `linear` is as for `read_image`; `method` and `reflection_share` are as for
    `separate`. The attributes and methods refer to the photo that was opened last.

    Raises `InputError` if a single photo or its annotation file cannot be read, or if the
    annotations could not be saved.
    """

    _esm = bundle_module("widget.js")
    _css = read_asset("annotator.css")

    def __init__(
        self,
        photo: Photos,
        *,
        method: str = DEFAULT_METHOD,
        reflection_share: float | None = None,
        linear: bool = False,
        annotation_file: PathLike | None = None,
    ) -> None:
        self._views: dict[str, View] = {}
        self._workspace = Workspace(
            photo,
            method=method,
            reflection_share=reflection_share,
            linear=linear,
            annotation_file=annotation_file,
        )
        self._exporter = Exporter(self._workspace)
        super().__init__()
        self.on_msg(lambda widget, request, buffers: self._route_request(request))

    @property
    def annotations(self) -> list[Annotation]:
        """A copy of the annotations. Assigning a list is an edit: saved, and open to undo."""
        entry = self._workspace.current_entry
        entry.seen_annotations = entry.open_document().annotations
        return list(entry.seen_annotations)

    @annotations.setter
    def annotations(self, annotations: Iterable[Annotation]) -> None:
        self._workspace.current_entry.assign_annotations(annotations)

    @property
    def method(self) -> str:
        return self._workspace.separation.method

    @method.setter
    def method(self, method: str) -> None:
        self._workspace.set_method(method)

    @property
    def layers(self) -> Layers:
        """What `separate` gives for the annotations, at full size."""
        workspace = self._workspace
        document = workspace.current_entry.open_document()
        parameters = workspace.get_parameters(document.annotations)
        with progress_bar("Separating") as progress:
            return document.load_photo().compute_layers(parameters, progress)

    def export(
        self,
        folder: PathLike | None = None,
        options: ExportOptions | None = None,
        *,
        overwrite: bool = False,
    ) -> tuple[Path, ...]:
        """Write what `refsep separate` would, by default into `separated/` beside the photo."""
        entry = self._workspace.current_entry
        with progress_bar("Separating") as progress:
            paths, _ = self._exporter.export_entry(
                entry, folder, options or ExportOptions(), overwrite=overwrite, progress=progress
            )
        return paths

    def open_photo(self, photo: Photos, *, annotation_file: PathLike | None = None) -> None:
        """Add `photo` to the filmstrip and change to it."""
        self._workspace.open_photos(photo, annotation_file)

    def close(self) -> None:
        """Remove the widget's outputs, stop its background work and free its photos."""
        while self._views:
            self._views.popitem()[1].close()
        if hasattr(self, "_exporter"):  # `__del__` also closes a widget whose `__init__` raised.
            self._exporter.close()
            self._workspace.close()
        super().close()

    def _route_request(self, request: Message) -> None:
        view_id = request["view"]

        def send_to_view(message: Message, *buffers: bytes) -> None:
            self.send(message | {"view": view_id}, list(buffers))

        if request["type"] == "hello":
            self._views[view_id] = View(self._workspace, self._exporter, send_to_view)
        if request["type"] == "close" and view_id in self._views:
            self._views.pop(view_id).close()
        elif view_id in self._views:
            self._views[view_id].receive(request)
