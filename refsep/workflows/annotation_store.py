"""Which annotation file is a photo's, and reading and updating it alongside other processes."""

import hashlib
import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from refsep.guided.annotations import Annotation, Pick, check_annotations
from refsep.guided.annotations.file import read_content, write_document
from refsep.guided.annotations.fingerprint import MIN_SERIES_SIMILARITY, compute_similarity
from refsep.guided.annotations.fitting import refit_picks, resolve_origins, transfer_annotations
from refsep.guided.annotations.origin import ImageIdentity, get_mismatch_reason
from refsep.guided.annotations.patches import check_picks
from refsep.guided.annotations.serialisation import AnnotationDocument, decode_document
from refsep.images import READABLE_SUFFIXES, read_image_info
from refsep.images.formats import RAW
from refsep.utils.errors import InputError
from refsep.utils.failures import prefix_errors_with_path
from refsep.utils.files import PathLike, check_replaceable
from refsep.utils.locking import lock_path
from refsep.workflows.listing import list_same_stem_photos
from refsep.workflows.paths import check_writable_directory, expand_user
from refsep.workflows.provenance import get_file_stamp, read_thumbnail_fingerprint

SUFFIX = ".refsep.json"

type Annotations = tuple[Annotation, ...]


def get_annotation_path(photo_path: PathLike) -> Path:
    """The file that a photo's annotations are saved to.

    It is `<stem>.refsep.json`, or `<name>.refsep.json` if that exists or another photo shares the
    stem.
    """
    photo_path = expand_user(photo_path)
    name_path, stem_path = _get_sidecar_paths(photo_path)
    is_stem_shared = os.path.lexists(name_path) or list_same_stem_photos(photo_path)
    return name_path if is_stem_shared else stem_path


def find_annotation_file(photo_path: Path) -> Path | None:
    """The existing file that a photo's annotations are read from, judged by names alone."""
    return next(filter(os.path.lexists, _get_sidecar_paths(photo_path)), None)


def hash_annotation_file(path: Path | None) -> str:
    """Equal to `AnnotationStore.hash_annotations` of what the store loads from `path`."""
    if path is None:
        return _hash_content(b"")
    with prefix_errors_with_path(path):  # A dangling link is an error, not an absence of marks.
        return _hash_content(read_content(path))


class _Snapshot(NamedTuple):
    path: Path | None
    content: bytes
    document: AnnotationDocument  # Transferred to the store's image.


class AnnotationStore:
    """The saved annotations of the photo at `photo_path`, whose pixels are `image`.

    An explicit `annotation_file` may also come from another frame of the same scene.
    """

    def __init__(
        self,
        photo_path: PathLike,
        image: np.ndarray,
        *,
        linear: bool = False,
        annotation_file: PathLike | None = None,
    ) -> None:
        self.photo_path = expand_user(photo_path)
        self.photo_stamp = get_file_stamp(self.photo_path)
        self._image = image
        self._identity = ImageIdentity.from_image(image, linear)
        self._explicit_path = None if annotation_file is None else expand_user(annotation_file)
        self._snapshot: _Snapshot | None = None

    @property
    def path(self) -> Path:
        """The file that `update` writes."""
        return self._explicit_path or get_annotation_path(self.photo_path)

    def load(self) -> Annotations:
        """The saved annotations: the identical tuple for as long as the file is unchanged."""
        return tuple(self._refresh().document.annotations)

    def update(self, change: Callable[[Annotations], Iterable[Annotation]]) -> Annotations:
        """Save and return `change(self.load())`. No other writer can intervene."""
        path = self.path
        with ExitStack() as stack:
            with prefix_errors_with_path(path):
                stack.enter_context(lock_path(path))
            current = self._refresh().document
            previous = tuple(current.annotations)
            changed = self._validate_change(previous, change(previous))
            if changed == previous:
                return previous
            document = AnnotationDocument(self._identity, changed, current.unknown_fields)
            with prefix_errors_with_path(path):
                mode = self.photo_path.stat().st_mode if self.photo_path.exists() else None
                content = write_document(path, document, mode=mode)
            self._snapshot = _Snapshot(path, content, document)
        return changed

    def check_writable(self) -> None:
        """Raise `InputError` if `update` could not write."""
        path = self.path
        with prefix_errors_with_path(path):
            directory = check_replaceable(path).parent
            directory.stat()
        check_writable_directory(directory)

    def hash_annotations(self, annotations: Iterable[Annotation]) -> str | None:
        """The hash of the file that holds `annotations`; None if they are not the saved ones."""
        snapshot = self._refresh()
        is_saved = tuple(annotations) == snapshot.document.annotations
        return _hash_content(snapshot.content) if is_saved else None

    def _validate_change(self, previous: Annotations, changed: Iterable[Annotation]) -> Annotations:
        checked = check_annotations(resolve_origins(changed, self._image), self._image.shape)
        # A saved pick is not checked, so that an invalid one does not block its own removal.
        saved_ids = set(map(id, previous))
        new_picks = [p for p in checked if isinstance(p, Pick) and id(p) not in saved_ids]
        check_picks(new_picks, self._image)
        return tuple(checked)

    def _refresh(self) -> _Snapshot:
        path = self._explicit_path or find_annotation_file(self.photo_path)
        content = _read_optional_content(path)
        snapshot = self._snapshot
        if snapshot is None or (snapshot.path, snapshot.content) != (path, content):
            document = AnnotationDocument(self._identity, (), {})
            if path is None:
                document = self._orphan_document or document
            elif content:
                with prefix_errors_with_path(path):
                    document = self._transfer(path, decode_document(content)) or document
            self._snapshot = snapshot = _Snapshot(path, content, document)
        return snapshot

    def _transfer(self, path: Path, document: AnnotationDocument) -> AnnotationDocument | None:
        """Map `document` onto this photo; None if it is that of another photo with this stem."""
        if not document.annotations:  # Nothing could be misplaced, whichever picture it is for.
            return document._replace(annotations=())
        if path != self.path and self._belongs_to_sibling(document.origin):
            return None
        is_explicit = self._explicit_path is not None
        annotations = transfer_annotations(
            document.annotations,
            document.origin,
            self._image,
            linear=self._identity.linear,
            allow_series=is_explicit,
        )
        # Version 1 cannot tell whether its picks came from other pixel values. They may have in a
        # series, and in a raw file, which the release that wrote version 1 developed differently.
        is_raw = self.photo_path.suffix.lower() in RAW.suffixes
        if document.origin.fingerprint is None and (is_explicit or is_raw):
            annotations = refit_picks(annotations, self._image)
        return document._replace(annotations=tuple(annotations))

    def _belongs_to_sibling(self, origin: ImageIdentity) -> bool:
        """Whether `<stem>.refsep.json` is only another photo's. Raises if that is ambiguous."""
        is_own = get_mismatch_reason(origin, self._identity) is None
        if is_own and origin.fingerprint is not None:
            return False
        for sibling_path in list_same_stem_photos(self.photo_path):
            try:
                shape = read_image_info(sibling_path).shape
            except InputError:
                if is_own:
                    continue
                return True
            sibling = ImageIdentity(shape, read_thumbnail_fingerprint(sibling_path))
            if get_mismatch_reason(origin, sibling, allow_series=True) is not None:
                continue
            if not is_own:
                return True
            similarity = compute_similarity(sibling.fingerprint, self._identity.fingerprint)
            if similarity < MIN_SERIES_SIMILARITY:
                names = self.photo_path.name, sibling_path.name
                raise InputError(
                    f"it does not record whether it was made for {' or '.join(names)}: "
                    f"rename it to {' or '.join(name + SUFFIX for name in names)}"
                )
        return False

    @cached_property
    def _orphan_document(self) -> AnnotationDocument | None:
        """The file that this photo had before it was renamed, if exactly one qualifies."""
        if self._identity.fingerprint is None or self.photo_stamp is None:
            return None
        matches = []
        for path in _list_orphan_files(self.photo_path.parent):
            with suppress(InputError, OSError):
                origin = _read_origin(path.absolute(), get_file_stamp(path))
                if replace(origin, linear=self._identity.linear) == self._identity:
                    matches.append(decode_document(read_content(path)))
        if len(matches) != 1:
            return None
        return matches[0]._replace(annotations=tuple(matches[0].annotations))


def _get_sidecar_paths(photo_path: Path) -> tuple[Path, Path]:
    directory = photo_path.parent
    return directory / (photo_path.name + SUFFIX), directory / (photo_path.stem + SUFFIX)


def _list_orphan_files(directory: Path) -> list[Path]:
    """The annotation files in `directory` that are named after no photo."""
    try:
        names = os.listdir(directory)  # noqa: PTH208
    except OSError:
        return []
    orphan_bases = {name.removesuffix(SUFFIX) for name in names if name.endswith(SUFFIX)}
    for name in names:
        stem, dot, extension = name.rpartition(".")
        if (dot + extension).lower() in READABLE_SUFFIXES:
            orphan_bases -= {name, stem}
    return [directory / (base + SUFFIX) for base in orphan_bases]


@lru_cache(maxsize=4096)
def _read_origin(path: Path, stamp: object) -> ImageIdentity:
    """Cached until `stamp` changes, since each photo of a batch asks about each orphan."""
    return decode_document(read_content(path)).origin


def _read_optional_content(path: Path | None) -> bytes:
    if path is None:
        return b""
    with prefix_errors_with_path(path):
        try:
            return read_content(path)
        except FileNotFoundError:
            return b""


def _hash_content(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
