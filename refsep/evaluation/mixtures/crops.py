"""Random pairs of crops, whose sums are the paper's synthetic reflections."""

from collections.abc import Sequence

import numpy as np

from refsep.utils.errors import InputError


def sample_crop_pairs(
    photos: Sequence[np.ndarray], count: int, shape: Sequence[int], seed: int
) -> np.ndarray:
    """Return `(count, 2, rows, cols)` crops, each pair from two different photos.

    With the same `seed`, a smaller `count` gives the first pairs of a larger one.
    """
    rows, cols = shape
    eligible = [photo for photo in photos if photo.shape[0] >= rows and photo.shape[1] >= cols]
    if len(eligible) < 2:
        raise InputError(f"fewer than two photos are large enough for a {cols}×{rows} crop")
    rng = np.random.default_rng(seed)
    pairs = np.empty((count, 2, rows, cols), np.float32)
    for pair in pairs:
        for crop, index in zip(pair, rng.choice(len(eligible), 2, replace=False), strict=True):
            top, left = rng.integers(np.subtract(eligible[index].shape, shape) + 1)
            crop[:] = eligible[index][top : top + rows, left : left + cols]
    return pairs
