"""Where the refiner runs: a few windows that cover the strokes and the reflection's detail."""

import numpy as np

from refsep.numerics.resampling import Window, downsample_image, upsample_image
from refsep.numerics.windows import expand_window

MARGIN = 24  # The pixels around a window that the refiner also reads.
# A block is refined if the finest octave of its upsampled difference has this RMS.
# Below that, upsampling alone leaves no visible edge.
MIN_DETAIL, BLOCK_SIZE = 0.0035, 16


def find_detailed_blocks(difference: np.ndarray) -> np.ndarray:
    """Return, for each block of `difference`, whether it has detail that upsampling blurs."""
    samples = np.ascontiguousarray(difference[::2, ::2, difference.shape[2] // 2])
    detail = samples - upsample_image(downsample_image(samples, 2), samples.shape)
    return downsample_image(detail**2, BLOCK_SIZE // 2) > MIN_DETAIL**2


def find_marked_blocks(mask: np.ndarray) -> np.ndarray:
    return downsample_image(mask, BLOCK_SIZE) > 0


def cover_blocks(is_needed: np.ndarray, shape: tuple[int, ...]) -> list[Window]:
    """Return disjoint windows that cover the needed blocks of an image of `shape`.

    Their bounding box is cut in two for as long as that reduces the area with margins.
    """
    pending, windows = [BLOCK_SIZE * np.argwhere(is_needed)] if is_needed.any() else [], []
    while pending:
        corners = pending.pop()
        if parts := _split_corners(corners):
            pending += parts
        else:
            spans = [slice(x.min(), x.max() + BLOCK_SIZE) for x in corners.T]
            windows.append(expand_window(spans, 0, shape))
    return windows


def _split_corners(corners: np.ndarray) -> list[np.ndarray]:
    """Return the blocks on each side of the best cut, or nothing if no cut saves area."""
    min_area, parts = _measure_prefix_areas(corners)[-1], []
    for axis in range(2):
        ordered = corners[np.argsort(corners[:, axis])]
        before, after = _measure_prefix_areas(ordered), _measure_prefix_areas(ordered[::-1])[::-1]
        for index in np.flatnonzero(np.diff(ordered[:, axis])) + 1:
            if (area := before[index - 1] + after[index]) < min_area:
                min_area, parts = area, [ordered[:index], ordered[index:]]
    return parts


def _measure_prefix_areas(corners: np.ndarray) -> np.ndarray:
    """Return the area, with margins, of the bounding box of each prefix of `corners`."""
    extents = np.maximum.accumulate(corners) - np.minimum.accumulate(corners)
    return (extents + BLOCK_SIZE + 2 * MARGIN).prod(axis=1)
