"""The name under which an array's annotations are saved."""

import hashlib

import numpy as np

# Annotation files are found by this name, so neither these nor the order of the sums may change.
_MAX_HASHED_PIXELS = 640 * 480
_MIN_SIDE = 16
_LANE_COUNT = 4


def compute_array_name(image: np.ndarray) -> str:
    """Return `array-<hash>`, from the float32 means of blocks of `image`."""
    rows, cols = image.shape[:2]
    factor = 1
    while rows * cols > _MAX_HASHED_PIXELS * factor**2 and min(rows, cols) >= _MIN_SIDE * factor:
        factor *= 2
    row_sums = _sum_row_groups(np.atleast_3d(image), factor, lane_count=1)
    sums = _sum_row_groups(row_sums.swapaxes(0, 1), factor, min(factor, _LANE_COUNT)).swapaxes(0, 1)
    heights, widths = (np.bincount(np.arange(length) // factor) for length in (rows, cols))
    means = sums * (1 / np.outer(heights, widths).astype(np.float32))[..., None]
    return f"array-{hashlib.sha256(means.tobytes()).hexdigest()[:8]}"


def _sum_row_groups(values: np.ndarray, factor: int, lane_count: int) -> np.ndarray:
    """Sum each `factor` rows in float32, in the order of a SIMD loop with `lane_count` lanes."""
    lanes = np.zeros((lane_count, *values[::factor].shape), np.float32)
    for offset in range(factor):
        rows = values[offset::factor].astype(np.float32, copy=False)
        lanes[offset % lane_count, : len(rows)] += rows
    while len(lanes) > 1:
        lanes = np.add(*np.split(lanes, 2))
    return lanes[0]
