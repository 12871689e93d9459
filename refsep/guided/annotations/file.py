"""Reading and writing annotation files."""

import stat
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from refsep.guided.annotations.fitting import attach_origin, resolve_origins, transfer_annotations
from refsep.guided.annotations.origin import ImageIdentity
from refsep.guided.annotations.serialisation import (
    AnnotationDocument,
    decode_document,
    decode_unknown_fields,
    encode_document,
)
from refsep.guided.annotations.types import Annotation, check_annotations
from refsep.utils.arrays import check_shape
from refsep.utils.errors import InputError
from refsep.utils.failures import prefix_errors_with_path
from refsep.utils.files import PathLike, atomic_path
from refsep.utils.locking import lock_path

MAX_FILE_SIZE = 100 * 10**6  # Holds the maximum numbers of annotations and points.

# The content that was written last, with its unknown fields. Parsing it again before the next save
# would take several times as long as the save itself.
_last_write: tuple[bytes, Mapping[str, Any]] = (b"", {})


def save_annotations(
    path: PathLike,
    annotations: Iterable[Annotation],
    image: ArrayLike,
    *,
    linear: bool | None = None,
) -> None:
    """Save the annotations made on `image`, replacing no file but an earlier annotation file.

    `linear` records the value that `read_image` was given. Without it, a later change of that
    value is inferred from the pixels.
    """
    image = _as_array(image)
    annotations = resolve_origins(annotations, image, trust_same_shape=True)
    annotations = check_annotations(annotations, image.shape)
    origin = ImageIdentity.from_image(image, linear)
    with prefix_errors_with_path(path), lock_path(path):
        write_document(path, AnnotationDocument(origin, annotations, _read_unknown_fields(path)))


def load_annotations(
    path: PathLike, image: ArrayLike | None = None, *, linear: bool | None = None
) -> list[Annotation]:
    """Load annotations, scaled to `image` if that is a resized copy of their photo.

    Raises `InputError` if `image` is another picture, or was read with another value of `linear`.
    Without `image`, `separate` and `suggest` do the same scaling and checks.
    """
    with prefix_errors_with_path(path):
        origin, annotations, _ = decode_document(read_content(path))
        if image is not None:
            return transfer_annotations(annotations, origin, _as_array(image), linear=linear)
    attach_origin(annotations, origin)
    return list(annotations)


def read_content(path: PathLike) -> bytes:
    """The bytes of an annotation file. Raises `InputError` above `MAX_FILE_SIZE`."""
    status = Path(path).stat()
    if not stat.S_ISREG(status.st_mode):
        raise InputError("it is not a regular file")
    if status.st_size > MAX_FILE_SIZE:
        raise InputError(
            f"it is too large for an annotation file: the limit is {MAX_FILE_SIZE // 10**6} MB"
        )
    return Path(path).read_bytes()


def write_document(
    path: PathLike, document: AnnotationDocument, *, mode: int | None = None
) -> bytes:
    """Replace `path` atomically and return its new content. The caller holds `lock_path(path)`."""
    global _last_write
    content = encode_document(document)
    with atomic_path(path, mode=mode) as temporary_path:
        temporary_path.write_bytes(content)
    _last_write = content, document.unknown_fields
    return content


def _read_unknown_fields(path: PathLike) -> Mapping[str, Any]:
    known_content, unknown_fields = _last_write
    try:
        if not Path(path).is_file() or not (content := read_content(path)):
            return {}
        return unknown_fields if content == known_content else decode_unknown_fields(content)
    except InputError as error:
        raise InputError(f"will not overwrite it: {error}") from None


def _as_array(image: ArrayLike) -> np.ndarray:
    array = np.asarray(image)
    check_shape(array.shape)
    return array
