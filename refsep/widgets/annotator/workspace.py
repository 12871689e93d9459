"""The photos of one annotator, and what all of its views share."""

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from refsep.guided.annotations import Annotation, check_annotations, merge_annotations
from refsep.guided.methods import DEFAULT_METHOD, METHODS, validate_reflection_share
from refsep.utils.arrays import as_image
from refsep.utils.errors import InputError
from refsep.utils.files import PathLike
from refsep.widgets.annotator.array_names import compute_array_name
from refsep.widgets.annotator.document import Annotations, Document, PhotoSource, open_document
from refsep.widgets.annotator.edits import Marks, assign_ids
from refsep.widgets.annotator.loaded_photos import SeparationParameters
from refsep.widgets.messages import Message
from refsep.workflows import ExportOptions, SeparationOptions, list_photos

type Photos = PathLike | Sequence[PathLike] | np.ndarray


@dataclass(eq=False)
class PhotoEntry:
    """A photo in the filmstrip. It keeps its document, and so its undo history, once opened."""

    id: int
    source: PhotoSource
    document: Document | None = None
    seen_annotations: Annotations = field(default=(), repr=False)
    """What this annotator last read or wrote: the base for merging an assigned list."""

    def open_document(self) -> Document:
        document = open_document(self.source)
        if document is not self.document:
            self.document, self.seen_annotations = document, document.annotations
        return document

    def assign_annotations(self, annotations: Iterable[Annotation]) -> None:
        """Replace the annotations, but keep other annotators' changes that were never seen."""
        document = self.open_document()
        assigned = check_annotations(annotations, document.load_photo().photo.image.shape)

        def merge(marks: Marks) -> Marks:
            current = tuple(marks.values())
            return assign_ids(merge_annotations(self.seen_annotations, assigned, current), marks)

        self.seen_annotations = document.edit(merge)


class Workspace:
    """`listeners` get each message that is meant for all views."""

    def __init__(
        self,
        photos: Photos,
        *,
        method: str = DEFAULT_METHOD,
        reflection_share: float | None = None,
        linear: bool = False,
        annotation_file: PathLike | None = None,
    ) -> None:
        validate_reflection_share(reflection_share)
        self.separation = SeparationOptions(
            method=method, reflection_share=reflection_share, linear=linear
        )
        self.export_options = ExportOptions()
        self.entries: list[PhotoEntry] = []
        self.root_directories: set[Path] = set()
        self.listeners: list[Callable[[Message], None]] = []
        self._entries_by_source: dict[PhotoSource, PhotoEntry] = {}
        self._lock = threading.Lock()
        self.current_entry = self._add_photos(photos, annotation_file)

    def open_photos(self, photos: Photos, annotation_file: PathLike | None = None) -> None:
        """Add `photos`, and show the first in every view. After an error nothing has changed."""
        self.current_entry = self._add_photos(photos, annotation_file)
        self.broadcast(self.describe())
        self.broadcast({"type": "navigate", "photo": self.current_entry.id})

    def add_browsed_photo(self, path: Path) -> PhotoEntry:
        """Add a photo that a view chose, without adding to `root_directories`."""
        known = (entry for entry in self.entries if entry.source.path.resolve() == path)
        entry = next(known, None) or self._add_entry(
            PhotoSource(path, None, self.separation.linear)
        )
        self.broadcast(self.describe())
        return entry

    def set_method(self, method: str) -> None:
        self.separation = replace(self.separation, method=method)
        self.broadcast(self.describe())

    def get_parameters(self, annotations: Annotations) -> SeparationParameters:
        return SeparationParameters(
            annotations, self.separation.method, self.separation.reflection_share
        )

    def describe(self) -> Message:
        return {
            "type": "workspace",
            "photos": [{"id": entry.id, "name": entry.source.path.name} for entry in self.entries],
            "currentPhoto": self.current_entry.id,
            "method": self.separation.method,
            "methods": list(METHODS),
        }

    def broadcast(self, message: Message) -> None:
        for listener in list(self.listeners):
            listener(message)

    def close(self) -> None:
        for entry in self.entries:
            if entry.document:
                entry.document.release_photo()

    def _add_photos(self, photos: Photos, annotation_file: PathLike | None) -> PhotoEntry:
        """Return the first photo's entry. One of several that cannot be opened is no error."""
        file_path = None if annotation_file is None else _make_absolute(annotation_file)
        paths = _get_paths(photos)
        array = None if paths else as_image(np.asarray(photos))
        photo_paths = list_photos(paths) if array is None else [Path(compute_array_name(array))]
        photo_paths = list(map(_make_absolute, photo_paths))
        if file_path and len(photo_paths) > 1:
            raise InputError(f"annotation_file needs a single photo, got {len(photo_paths)}")
        linear, is_array = self.separation.linear, array is not None
        sources = [PhotoSource(path, file_path, linear, is_array) for path in photo_paths]
        document = open_document(sources[0], array) if len(sources) == 1 else None
        if document:
            document.check_writable()
        first_entry, *_ = [self._add_entry(source) for source in sources]
        if document:
            first_entry.document, first_entry.seen_annotations = document, document.annotations
        self.root_directories |= {path.parent for path in photo_paths}
        return first_entry

    def _add_entry(self, source: PhotoSource) -> PhotoEntry:
        with self._lock:
            if source not in self._entries_by_source:
                self.entries.append(PhotoEntry(len(self.entries), source))
                self._entries_by_source[source] = self.entries[-1]
            return self._entries_by_source[source]


def _get_paths(photos: Photos) -> list[PathLike]:
    """Return no paths if `photos` is an array."""
    if isinstance(photos, str | os.PathLike):
        return [photos]
    if isinstance(photos, Sequence) and photos and isinstance(photos[0], str | os.PathLike):
        return list(photos)
    return []


def _make_absolute(path: PathLike) -> Path:
    """Resolve the directory, but not a link to the photo: its annotations go beside the link."""
    absolute_path = Path(path).expanduser().absolute()
    return absolute_path.parent.resolve() / absolute_path.name
