"""One photo's marks and undo history, shared by every view and annotator in the process."""

import threading
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from refsep.guided.annotations import Annotation, merge_annotations
from refsep.guided.photo import Photo
from refsep.images import read_image
from refsep.utils.errors import InputError
from refsep.widgets.annotator.edits import Marks, assign_ids
from refsep.widgets.annotator.loaded_photos import (
    LoadedPhoto,
    cache_photo,
    evict_photo,
    get_cached_photo,
)
from refsep.workflows import AnnotationStore

type Annotations = tuple[Annotation, ...]
type FileSignature = tuple[int, int, int] | None


class PhotoSource(NamedTuple):
    """What identifies a document. For an array, `path` is a name that no file has."""

    path: Path
    annotation_file: Path | None
    linear: bool
    is_array: bool = False


class _Step(NamedTuple):
    before: Annotations
    after: Annotations
    group: str | None = None


class Document:
    """An edit counts only once it is saved, so there is never unsaved work to lose.

    Every edit applies to the file's current contents, under the file's lock. Undo reverts only
    this document's edits, and keeps what other processes have saved since. `listeners` are called
    under `lock` after every change.
    """

    def __init__(self, source: PhotoSource, array: np.ndarray | None) -> None:
        self.source = source
        self.marks: Marks = {}
        self.listeners: list[Callable[[], None]] = []
        self.lock = threading.RLock()
        self._array = array
        self._photo_signature = _get_file_signature(source.path)
        self._undo_steps: list[_Step] = []
        self._redo_steps: list[_Step] = []
        self._annotation_path = source.path
        self._annotation_signature: FileSignature = None

    @property
    def annotations(self) -> Annotations:
        return tuple(self.marks.values())

    @property
    def can_undo(self) -> bool:
        return bool(self._undo_steps)

    @property
    def can_redo(self) -> bool:
        return bool(self._redo_steps)

    @property
    def has_file(self) -> bool:
        return self._annotation_path.exists()

    @property
    def is_stale(self) -> bool:
        """Whether the photo's file has been rewritten since this document was created."""
        return _get_file_signature(self.source.path) not in (self._photo_signature, None)

    def load_photo(self) -> LoadedPhoto:
        """Return the photo from the cache, or decode it. Callers must not keep the result."""
        path, annotation_file, linear, _ = self.source
        if self.is_stale:
            raise InputError(f"{path.name} has changed on disk since it was opened")
        if loaded := get_cached_photo(self):
            return loaded
        with self.lock:
            if not (loaded := get_cached_photo(self)):
                photo = Photo(
                    read_image(path, linear=linear) if self._array is None else self._array
                )
                store = AnnotationStore(
                    path, photo.image, linear=linear, annotation_file=annotation_file
                )
                cache_photo(self, loaded := LoadedPhoto(photo, store))
            return loaded

    def check_writable(self) -> None:
        self.load_photo().store.check_writable()

    def release_photo(self) -> None:
        """Free the decoded photo, unless a view shows it."""
        if not self.listeners:
            evict_photo(self)

    def load_annotations(self) -> Annotations:
        """Adopt and return the annotation file's contents."""
        with self.lock:
            store = self.load_photo().store
            self._annotation_path = store.path
            self._annotation_signature = _get_file_signature(store.path)
            if (annotations := store.load()) != self.annotations:
                self._set_marks(assign_ids(annotations, self.marks))
            return annotations

    def poll_file(self) -> None:
        """`load_annotations`, but only if the file has changed."""
        if _get_file_signature(self._annotation_path) != self._annotation_signature:
            self.load_annotations()

    def edit(self, change: Callable[[Marks], Marks], *, group: str | None = None) -> Annotations:
        """Apply and save `change`. Consecutive edits of one `group` are undone together."""
        with self.lock:
            before, marks = self._save_change(change)
            after = tuple(marks.values())
            if after != before:
                last = self._undo_steps[-1] if self._undo_steps else None
                if group and last and (last.group, last.after) == (group, before):
                    before = self._undo_steps.pop().before
                self._undo_steps.append(_Step(before, after, group))
                self._redo_steps.clear()
            self._set_marks(marks)
            return after

    def undo(self) -> None:
        self._revert_step(self._undo_steps, self._redo_steps)

    def redo(self) -> None:
        self._revert_step(self._redo_steps, self._undo_steps)

    def _revert_step(self, steps: list[_Step], inverse_steps: list[_Step]) -> None:
        def revert(marks: Marks) -> Marks:
            current = tuple(marks.values())
            return assign_ids(merge_annotations(steps[-1].after, steps[-1].before, current), marks)

        with self.lock:
            if steps:
                before, marks = self._save_change(revert)
                steps.pop()
                inverse_steps.append(_Step(before, tuple(marks.values())))
                self._set_marks(marks)

    def _save_change(self, change: Callable[[Marks], Marks]) -> tuple[Annotations, Marks]:
        """Return the file's annotations before the change, and the marks that it now holds."""
        before, changed = self.annotations, self.marks

        def apply_change(stored: Annotations) -> Annotations:
            nonlocal before, changed
            before, changed = stored, change(assign_ids(stored, self.marks))
            return tuple(changed.values())

        saved = self.load_photo().store.update(apply_change)
        return before, assign_ids(saved, changed)

    def _set_marks(self, marks: Marks) -> None:
        self.marks = marks
        for listener in list(self.listeners):
            listener()


_documents: weakref.WeakValueDictionary[PhotoSource, Document] = weakref.WeakValueDictionary()
_documents_lock = threading.Lock()


def open_document(source: PhotoSource, array: np.ndarray | None = None) -> Document:
    """Return the document of `source`, up to date with its files.

    Raises `InputError` if the photo or its annotations cannot be read.
    """
    with _documents_lock:
        document = _documents.get(source)
        if document is None or document.is_stale:
            evict_photo(document)
            document = _documents[source] = Document(source, array)
    document.load_annotations()
    return document


def _get_file_signature(path: Path) -> FileSignature:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
