"""The eight EXIF orientations, as a transpose followed by flips."""

from typing import NamedTuple

import numpy as np


class Transform(NamedTuple):
    transposes: bool
    flips_rows: bool
    flips_cols: bool


def get_transform(orientation: int) -> Transform:
    """Return the operations that make stored pixels with `orientation` (1 to 8) upright."""
    return Transform(orientation >= 5, orientation in (3, 4, 7, 8), orientation in (2, 3, 6, 7))


def apply_orientation(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Return an upright view of `pixels`, which are stored with the EXIF `orientation`."""
    transposes, flips_rows, flips_cols = get_transform(orientation)
    if transposes:
        pixels = pixels.swapaxes(0, 1)
    return pixels[:: -1 if flips_rows else 1, :: -1 if flips_cols else 1]


def undo_orientation(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Invert `apply_orientation`."""
    return apply_orientation(pixels, {6: 8, 8: 6}.get(orientation, orientation))
