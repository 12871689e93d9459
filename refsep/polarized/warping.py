"""Downsampling and warping `(rows, cols, channels)` float32 images, in which NaN means unknown.

Positions are `(row, col)` from the image's corner, so the first pixel's centre is `(0.5, 0.5)`.
A homography is a 3×3 matrix from positions in the result to positions in the source.
"""

import math

import numpy as np

from refsep.numerics.resampling import downsample_image
from refsep.utils.kernels import compile_kernel


def compute_downsampling_factor(shape: tuple[int, ...], pixel_count: int) -> int:
    """The integer factor that reduces `shape` to about `pixel_count`; sides stay at least 8."""
    rows, cols = shape[:2]
    return max(1, min(math.ceil(math.sqrt(rows * cols / pixel_count)), rows // 8, cols // 8))


def downsample_whole_blocks(
    image: np.ndarray, factor: int, saturation_level: float = math.inf
) -> np.ndarray:
    """Means of whole `factor`×`factor` blocks; NaN for a block that reaches `saturation_level`."""
    return downsample_image(image, factor, saturation_level=saturation_level, partial_blocks=False)


def scale_homography(homography: np.ndarray, scale: float) -> np.ndarray:
    """The same homography between images that are `scale` times as large."""
    stretch = np.array([scale, scale, 1.0])
    return homography * stretch[:, None] / stretch


def is_identity(homography: np.ndarray) -> bool:
    """Whether `homography` is exactly the identity, so that no resampling is needed."""
    return bool(np.array_equal(homography, np.eye(3)))


@compile_kernel(inline="always")
def _compute_cubic_weights(offset: float) -> tuple[float, float, float, float]:
    rest = 1 - offset
    return (
        -0.5 * offset * rest * rest,
        1 + offset * offset * (1.5 * offset - 2.5),
        1 + rest * rest * (1.5 * rest - 2.5),
        -0.5 * rest * offset * offset,
    )


@compile_kernel(fastmath={"contract", "reassoc"}, error_model="numpy")
def warp_windows(
    image: np.ndarray, homography: np.ndarray, corners: np.ndarray, rows: int, cols: int
) -> np.ndarray:
    """Windows `(len(corners), rows, cols, channels)` of the moved image, NaN beyond its edge.

    Interpolation is Keys's cubic convolution.
    """
    height, width, channels = image.shape
    windows = np.full((len(corners), rows, cols, channels), np.nan, np.float32)
    for window in range(len(corners)):
        for row in range(rows):
            for col in range(cols):
                y, x = corners[window, 0] + row + 0.5, corners[window, 1] + col + 0.5
                scale = 1 / (homography[2, 0] * y + homography[2, 1] * x + homography[2, 2])
                source_y = (homography[0, 0] * y + homography[0, 1] * x + homography[0, 2]) * scale
                source_x = (homography[1, 0] * y + homography[1, 1] * x + homography[1, 2]) * scale
                if not (0 <= source_y <= height and 0 <= source_x <= width):
                    continue
                below, right = int(source_y + 0.5), int(source_x + 0.5)
                row_weights = _compute_cubic_weights(source_y + 0.5 - below)
                col_weights = _compute_cubic_weights(source_x + 0.5 - right)
                first, second = max(right - 2, 0), max(right - 1, 0)
                third, fourth = min(right, width - 1), min(right + 1, width - 1)
                for channel in range(channels):
                    total = 0.0
                    for tap in range(4):
                        line = min(max(below - 2 + tap, 0), height - 1)
                        total += row_weights[tap] * (
                            col_weights[0] * image[line, first, channel]
                            + col_weights[1] * image[line, second, channel]
                            + col_weights[2] * image[line, third, channel]
                            + col_weights[3] * image[line, fourth, channel]
                        )
                    windows[window, row, col, channel] = total
    return windows


def warp_image(
    image: np.ndarray, homography: np.ndarray, row_slice: slice = slice(None)
) -> np.ndarray:
    """The rows `row_slice` of the moved image."""
    if is_identity(homography):
        return image[row_slice]
    start, stop, _ = row_slice.indices(len(image))
    return warp_windows(image, homography, np.array([[start, 0]]), stop - start, image.shape[1])[0]


def apply_signed_power(values: np.ndarray, exponent: float) -> np.ndarray:
    """`values ** exponent`, keeping the sign: colours outside sRGB have negative channels."""
    if exponent == 1:
        return values
    # NumPy vectorises exp and log on more processors than it does power.
    with np.errstate(divide="ignore"):
        result = np.log(np.abs(values))
    result *= np.float32(exponent)
    return np.copysign(np.exp(result, out=result), values, out=result)
