"""Separable resampling of `(rows, cols)` and `(rows, cols, channels)` images, in float32.

Each axis is a sparse matrix product, so a NaN reaches only the outputs that depend on it.
"""

import functools
import math

import numpy as np
from scipy import sparse

from refsep.utils.parallel import make_chunk_slices, thread_map

Window = tuple[slice, slice]

CHUNK_PIXELS = 1 << 18  # Large enough to amortise the overhead of a thread pool task.


def downsample_image(
    image: np.ndarray,
    factor: int,
    *,
    saturation_level: float = math.inf,
    partial_blocks: bool = True,
) -> np.ndarray:
    """Return the means of `factor`×`factor` blocks.

    Incomplete blocks at the bottom and right are kept if `partial_blocks`, and dropped otherwise.
    A block with a value of at least `saturation_level` is NaN in that channel.
    """
    if factor == 1 and saturation_level == math.inf:
        return np.ascontiguousarray(image, np.float32)
    if not partial_blocks:
        image = image[: len(image) // factor * factor, : image.shape[1] // factor * factor]
    row_count, col_count = (math.ceil(length / factor) for length in image.shape[:2])
    result = np.empty((row_count, col_count, *image.shape[2:]), np.float32)
    col_matrix = _make_area_matrix(image.shape[1], factor, math.prod(image.shape[2:]))

    def fill_rows(rows: slice) -> None:
        source = _flatten_rows(image[rows.start * factor : rows.stop * factor])
        if saturation_level < math.inf:
            source = np.where(source >= saturation_level, np.float32(np.nan), source)
        reduced = _make_area_matrix(len(source), factor, 1) @ source
        _flatten_rows(result[rows])[:] = (col_matrix @ reduced.T).T

    thread_map(fill_rows, make_row_slices(row_count, col_count * factor**2))
    return result


def upsample_image(
    image: np.ndarray,
    shape: tuple[int, ...],
    factor: float | tuple[float, float] = 2,
    window: Window | None = None,
) -> np.ndarray:
    """Return `image` magnified by `factor` and cropped to `shape`, by Catmull-Rom interpolation.

    `factor` is one number or `(row factor, column factor)`. Below 1, the kernel is stretched to
    prevent aliasing. With `window`, only those rows and columns of the result are computed.
    """
    row_factor, col_factor = factor if isinstance(factor, tuple) else (factor, factor)
    rows, cols = window or (slice(None), slice(None))
    row_span, col_span = rows.indices(shape[0])[:2], cols.indices(shape[1])[:2]
    channel_count = math.prod(image.shape[2:])
    source_rows, row_matrix = _make_cubic_matrix(len(image), row_factor, *row_span, 1)
    source_cols, col_matrix = _make_cubic_matrix(
        image.shape[1], col_factor, *col_span, channel_count
    )
    source = _flatten_rows(image[source_rows, source_cols])
    widened = np.empty((len(source), col_matrix.shape[0]), np.float32)
    for chunk in make_chunk_slices(len(source), 32):  # The transposes stay in the cache.
        widened[chunk] = (col_matrix @ source[chunk].T).T
    return (row_matrix @ widened).reshape(row_matrix.shape[0], -1, *image.shape[2:])


def make_row_slices(row_count: int, col_count: int) -> list[slice]:
    """Return consecutive slices of rows with about `CHUNK_PIXELS` pixels each."""
    return make_chunk_slices(row_count, max(CHUNK_PIXELS // max(col_count, 1), 1))


def _flatten_rows(image: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(image, np.float32).reshape(len(image), -1)


@functools.lru_cache(maxsize=64)
def _make_area_matrix(length: int, factor: int, channel_count: int) -> sparse.csr_array:
    sources = np.arange(length)
    targets = sources // factor
    return _make_matrix(1 / np.bincount(targets)[targets], targets, sources, channel_count)


@functools.lru_cache(maxsize=64)
def _make_cubic_matrix(
    length: int, factor: float, start: int, stop: int, channel_count: int
) -> tuple[slice, sparse.csr_array]:
    """Return the source samples that outputs `start:stop` read, and the matrix over them."""
    positions = (np.arange(start, stop)[:, None] + 0.5) / factor - 0.5
    stretch = max(1 / factor, 1)
    radius = math.ceil(2 * stretch)
    taps = np.floor(positions).astype(int) + np.arange(1 - radius, 1 + radius)
    distances = np.minimum(np.abs(taps - positions) / stretch, 2)
    weights = np.where(
        distances <= 1,
        1 + distances**2 * (1.5 * distances - 2.5),
        -0.5 * (distances - 1) * (distances - 2) ** 2,
    )
    weights /= weights.sum(axis=1, keepdims=True)
    sources = taps.clip(0, length - 1).ravel()
    targets = np.arange(stop - start).repeat(2 * radius)
    matrix = _make_matrix(weights.ravel(), targets, sources - sources[0], channel_count)
    return slice(sources[0], sources[-1] + 1), matrix


def _make_matrix(
    weights: np.ndarray, targets: np.ndarray, sources: np.ndarray, channel_count: int
) -> sparse.csr_array:
    """Return the matrix that applies `weights` to each of the interleaved channels."""
    rows, cols = (
        np.add.outer(indices * channel_count, np.arange(channel_count)).ravel()
        for indices in (targets, sources)
    )
    return sparse.csr_array((weights.repeat(channel_count).astype(np.float32), (rows, cols)))
