"""The four views of a grey or colour polarization camera."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from refsep.polarized.levels import compute_outlier_level, suppress_outliers
from refsep.polarized.warping import (
    compute_downsampling_factor,
    downsample_whole_blocks,
    warp_image,
)
from refsep.utils.arrays import as_image, check_finite, check_shape
from refsep.utils.errors import InputError
from refsep.utils.parallel import thread_map

# Where 0°, 45°, 90° and 135° lie in each 2×2 cell of Sony's sensors. No other order unmixes
# differently, since the angles are never used.
CELL_POSITIONS = ((1, 1), (0, 1), (0, 0), (1, 0))
REGION_COUNT = 100
MIN_SIGN_CONSISTENCY = 0.7
# A region shows a Bayer pattern if its sites differ by this fraction of its level, plus this many
# standard errors; a frame is in colour if this fraction of its regions do.
MIN_BAYER_CONTRAST = 0.01
MIN_BAYER_Z_SCORE = 4.0
MIN_BAYER_REGION_FRACTION = 0.2

BILINEAR_GREEN = np.array([[0, 1, 0], [1, 4, 1], [0, 1, 0]], np.float32) / 4
BILINEAR_RED_BLUE = np.array([[1, 2, 1], [2, 4, 2], [1, 2, 1]], np.float32) / 4
# Adds half the Laplacian of a site's own colour to the green there (Malvar, He and Cutler, 2004).
GREEN_CORRECTION = np.zeros((5, 5), np.float32)
GREEN_CORRECTION[::2, ::2] = np.array([[0, -1, 0], [-1, 4, -1], [0, -1, 0]]) / 8


def split_mosaic(image: ArrayLike) -> list[np.ndarray]:
    """Return the four half-sized views in a polarizer mosaic, each moved to its cells' centres.

    If the 2×2 cells of polarizers lie under a Bayer pattern, as in Sony's IMX250MYR, the views
    are in colour, with the sensor's own white balance. Raises `InputError` if the views do not
    differ, as in an ordinary photo.
    """
    mosaic = as_image(image)
    check_finite(mosaic)
    rows, cols = mosaic.shape[0] // 2, mosaic.shape[1] // 2
    check_shape((rows, cols))
    frame = np.atleast_3d(mosaic)
    # A sensor's frame that was saved as RGB has three equal channels.
    is_single_channel = frame.shape[2] == 1 or not np.ptp(frame, axis=2).any()
    red_col = _detect_red_col(frame[..., :1]) if is_single_channel else None

    views = _extract_sites(frame)
    if red_col is not None:
        views = thread_map(lambda view: _demosaic_bayer(view[..., 0], red_col), views)
    views = thread_map(_shift_to_cell_centres, zip(views, CELL_POSITIONS, strict=True))
    differences = [_compare_regions(views[0], views[2]), _compare_regions(views[1], views[3])]
    # An ordinary photo's views differ too, by noise and aliasing, but with ever-changing sign.
    consistency = max(
        np.max(np.abs(mean) / np.sqrt(square + (0.005 * level) ** 2 + 1e-30))
        for mean, square, level in differences
    )
    if consistency < MIN_SIGN_CONSISTENCY:
        raise InputError(
            "the photo is not a polarization camera's mosaic: "
            "the four pixels of its 2×2 cells show the same picture"
        )
    return [view[..., 0] if view.shape[2] == 1 else view for view in views]


def _extract_sites(frame: np.ndarray) -> list[np.ndarray]:
    """Return the pixels at each of `CELL_POSITIONS` in the whole 2×2 cells."""
    rows, cols = frame.shape[0] // 2 * 2, frame.shape[1] // 2 * 2
    return [
        np.ascontiguousarray(frame[row:rows:2, col:cols:2], np.float32)
        for row, col in CELL_POSITIONS
    ]


def _shift_to_cell_centres(site: tuple[np.ndarray, tuple[int, int]]) -> np.ndarray:
    view, (row, col) = site
    shift = np.eye(3)
    shift[:2, 2] = 0.25 - row / 2, 0.25 - col / 2
    # Without overshoot, clipped highlights stay recognisable.
    return np.clip(warp_image(view, shift), view.min(), view.max())


def _compare_regions(first: np.ndarray, second: np.ndarray) -> list[np.ndarray]:
    """Return each region's mean difference, mean squared difference, and mean of `first`."""
    size = compute_downsampling_factor(first.shape, REGION_COUNT)
    difference = first - second
    return [downsample_whole_blocks(values, size) for values in (difference, difference**2, first)]


def _detect_red_col(frame: np.ndarray) -> int | None:
    """Return the column, 0 or 1, of the first red cell, or None if there is no Bayer pattern.

    Red is taken to be in the first row, as the pixels cannot tell it from blue.
    """
    cells = downsample_whole_blocks(frame, 2)
    cells = suppress_outliers(cells, compute_outlier_level(cells))
    sites = zip(_extract_sites(cells), CELL_POSITIONS, strict=True)
    bottom_right, top_right, top_left, bottom_left = map(_shift_to_cell_centres, sites)
    size = compute_downsampling_factor(top_left.shape, REGION_COUNT)

    def find_different_regions(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        mean, square, level = _compare_regions(first, second)
        standard_error = np.sqrt(np.maximum(square - mean**2, 0)) / size
        return (
            np.abs(mean) > MIN_BAYER_CONTRAST * np.abs(level) + MIN_BAYER_Z_SCORE * standard_error
        )

    diagonal = find_different_regions(top_left, bottom_right)
    antidiagonal = find_different_regions(top_right, bottom_left)
    between = find_different_regions(top_left + bottom_right, top_right + bottom_left)
    if size < 3 or np.mean(diagonal | antidiagonal | between) < MIN_BAYER_REGION_FRACTION:
        return None
    # The two green sites agree, so red and blue lie on the diagonal that differs.
    return int(antidiagonal.mean() > diagonal.mean() + 0.05)


def _demosaic_bayer(plane: np.ndarray, red_col: int) -> np.ndarray:
    """Interpolate green, then the differences of red and blue from it."""
    red, blue = np.zeros((2, *plane.shape), bool)
    red[::2, red_col::2] = blue[1::2, 1 - red_col :: 2] = True

    def convolve(values: np.ndarray, kernel: np.ndarray) -> np.ndarray:
        return ndimage.convolve(values, kernel, mode="mirror")

    green = convolve(plane * ~(red | blue), BILINEAR_GREEN)
    green += (red | blue) * convolve(plane, GREEN_CORRECTION)
    differences = [convolve((plane - green) * sites, BILINEAR_RED_BLUE) for sites in (red, blue)]
    colours = np.dstack([green + differences[0], green, green + differences[1]])
    return np.clip(colours, plane.min(), plane.max())
