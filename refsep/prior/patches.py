"""8×8 patches, and their coordinates in the 63 non-constant DCT basis functions."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

PATCH_SIZE = 8
PIXEL_COUNT = PATCH_SIZE**2
DIMENSIONS = PIXEL_COUNT - 1

_INDICES = np.arange(PATCH_SIZE)
FREQUENCY_ORDER = np.argsort(np.add.outer(_INDICES**2, _INDICES**2).ravel(), kind="stable")[1:]
"""`8u + v` for each coordinate's vertical and horizontal frequency, in order of `u² + v²`."""

DCT_MATRIX = np.cos(np.pi * np.outer(_INDICES, _INDICES + 0.5) / PATCH_SIZE)
DCT_MATRIX /= np.linalg.norm(DCT_MATRIX, axis=1, keepdims=True)

BASIS = np.kron(DCT_MATRIX, DCT_MATRIX)[FREQUENCY_ORDER]
"""`(63, 64)` orthonormal rows."""


def to_coordinates(patches: np.ndarray) -> np.ndarray:
    """Return `(..., 8, 8)` patches as `(n, 63)` coordinates, which omit the mean."""
    return patches.reshape(-1, PIXEL_COUNT) @ BASIS.T.astype(patches.dtype)


def to_patches(coordinates: np.ndarray) -> np.ndarray:
    """Return `(..., 63)` coordinates as zero-mean `(..., 8, 8)` patches."""
    pixels = coordinates.reshape(-1, DIMENSIONS) @ BASIS.astype(coordinates.dtype)
    return pixels.reshape(*coordinates.shape[:-1], PATCH_SIZE, PATCH_SIZE)


def get_patch_view(image: np.ndarray, stride: int = 1) -> np.ndarray:
    """Return a `(rows, cols, 8, 8)` view of a grey image's patches."""
    return sliding_window_view(image, (PATCH_SIZE, PATCH_SIZE))[::stride, ::stride]
