"""Replacing the colour of fully transparent pixels, which is arbitrary."""

import numpy as np


def fill_transparent_pixels(image: np.ndarray, is_visible: np.ndarray) -> None:
    """Extrapolate `image`, `(rows, cols, channels)`, from where `is_visible` is true, in place.

    The fill is smooth (pull-push interpolation). A constant would add an edge, which separation
    would assign to a layer.
    """
    if is_visible.all():
        return
    image[~is_visible] = 0
    if is_visible.any():
        _fill_from_blocks(image, is_visible.astype(np.float32))


def _fill_from_blocks(sums: np.ndarray, counts: np.ndarray) -> None:
    """Replace `sums` by `sums / counts`, or by the next coarser level where `counts` is 0."""
    rows, cols = np.nonzero(counts == 0)
    if not len(rows):
        sums /= counts[..., None]
        return
    block_means = _sum_blocks(sums)
    _fill_from_blocks(block_means, _sum_blocks(counts))
    sums /= np.maximum(counts, 1)[..., None]
    sums[rows, cols] = sum(
        row_weight * col_weight * block_means[block_rows, block_cols]
        for block_rows, row_weight in _list_bilinear_taps(rows, block_means.shape[0])
        for block_cols, col_weight in _list_bilinear_taps(cols, block_means.shape[1])
    )


def _list_bilinear_taps(indices: np.ndarray, block_count: int) -> list[tuple[np.ndarray, float]]:
    """Return the two blocks nearest to each of `indices`, with their weights."""
    neighbours = (indices // 2 + 2 * (indices % 2) - 1).clip(0, block_count - 1)
    return [(indices // 2, 0.75), (neighbours, 0.25)]


def _sum_blocks(values: np.ndarray) -> np.ndarray:
    sums = values[::2, ::2].copy()
    for part in (values[1::2, ::2], values[::2, 1::2], values[1::2, 1::2]):
        sums[: part.shape[0], : part.shape[1]] += part
    return sums
