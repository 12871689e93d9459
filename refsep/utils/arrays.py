"""Validation of image arrays, and luminance."""

import numpy as np
from numpy.typing import ArrayLike

from refsep.utils.errors import InputError

MIN_SIDE = 8
MAX_PIXELS = 250_000_000
REC709 = np.array([0.2126, 0.7152, 0.0722], dtype=np.float32)


def check_shape(shape: tuple[int, ...]) -> None:
    """Raise `InputError` unless `shape` is that of a grey or colour image within the limits."""
    if len(shape) < 2 or shape[2:] not in ((), (3,)):
        raise InputError(f"an image has shape (rows, cols) or (rows, cols, 3), not {shape}")
    rows, cols = shape[:2]
    if min(rows, cols) < MIN_SIDE:
        raise InputError(
            f"the image is too small to separate: {cols}×{rows} pixels, "
            f"and the minimum is {MIN_SIDE}×{MIN_SIDE}"
        )
    if rows * cols > MAX_PIXELS:
        raise InputError(
            f"the image is too large: {cols}×{rows} pixels, "
            f"and the limit is {MAX_PIXELS // 10**6} megapixels"
        )


def as_image(image: ArrayLike) -> np.ndarray:
    """Return `image` as a float array of a valid shape, without reading its pixels."""
    array = np.asarray(image)
    check_shape(array.shape)
    if array.dtype.kind != "f":
        raise InputError(
            f"an image holds floats with white = 1, not {array.dtype}: use refsep.read_image"
        )
    return array


def check_finite(values: np.ndarray) -> None:
    """Raise `InputError` if any of `values` is NaN or infinite."""
    if not (np.isfinite(values.min()) and np.isfinite(values.max())):
        raise InputError("the image contains NaN or infinite values")


def compute_luminance(image: np.ndarray) -> np.ndarray:
    """Rec. 709 luminance of a `(rows, cols, 3)` image; a grey image is returned as it is."""
    return image @ REC709 if image.ndim == 3 else image
