"""Rotating guidance and swapping its layers, so that each pass of a network gets another view.

Arrays are `(..., planes, rows, cols)`, and guidance is that of `Guidance.stack_planes`.
"""

import numpy as np

# The coverage and each layer's gradient.
DY_PLANES, DX_PLANES = [0, 2, 4], [1, 3, 5]
SWAPPED_PLANE_ORDER = [0, 1, 4, 5, 2, 3, 7, 6, 8, 10, 9, 11]
COVERAGE_PLANE, REFLECTION_STROKE_PLANE = 0, 10


def as_planes(image: np.ndarray) -> np.ndarray:
    """Return a grey or colour image as contiguous float32 `(channels, rows, cols)`."""
    return np.ascontiguousarray(np.moveaxis(np.atleast_3d(image), 2, 0), np.float32)


def rotate_planes(planes: np.ndarray, times: int = 1) -> np.ndarray:
    """Rotate anticlockwise by `times` × 90°."""
    return np.ascontiguousarray(np.rot90(planes, times, axes=(-2, -1)))


def rotate_guidance(guidance: np.ndarray) -> np.ndarray:
    """Return the guidance of the photo after one `rotate_planes`."""
    rotated = np.rot90(guidance, axes=(-2, -1)).copy()
    # dx becomes the difference to the pixel above, which is -dy at that pixel.
    dy = np.roll(rotated[..., DX_PLANES, :, :], -1, axis=-2)
    dy[..., 1:, :, :] *= -1
    rotated[..., DX_PLANES, :, :] = rotated[..., DY_PLANES, :, :]
    rotated[..., DY_PLANES, :, :] = dy
    return rotated


def swap_guidance_layers(guidance: np.ndarray) -> np.ndarray:
    """Return the guidance with the transmission and the reflection exchanged."""
    return guidance[..., SWAPPED_PLANE_ORDER, :, :]
