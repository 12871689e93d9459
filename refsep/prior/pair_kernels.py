"""Kernels on the whiteners `W` of all pairs of components, where `Wᵀ W = (Σᵢ + Σⱼ)⁻¹`.

`W` is lower triangular, so its first rows whiten the lowest frequencies alone and give a lower
bound of the Mahalanobis distance. The table holds the first 16 rows of every pair, then the next
16, and so on, transposed. All vectors and matrices are padded from 63 to 64 dimensions.
"""

import numpy as np
from numba.extending import register_jitable

from refsep.numerics.simd import (
    load_vector,
    make_zero_vector,
    prefetch_vector,
    store_vector,
    sum_lanes,
)
from refsep.prior.patches import DIMENSIONS, PIXEL_COUNT
from refsep.prior.tiles import TILE_COLS, TILE_ROWS, get_tile_rows, multiply_tile
from refsep.utils.kernels import compile_kernel

TILE_COUNT = PIXEL_COUNT // TILE_COLS


@register_jitable
def get_tile_start(tile: int, pair: int, pair_count: int) -> int:
    """Return the table's index of rows `16 · tile` onward of a pair's whitener."""
    return (tile * (tile + 1) // 2 * pair_count + (tile + 1) * pair) * TILE_COLS**2


@compile_kernel(fastmath=True, error_model="numpy")
def fill_table(
    covariances: np.ndarray,
    pairs: np.ndarray,
    first: int,
    stop: int,
    table: np.ndarray,
    log_peaks: np.ndarray,
) -> None:
    """Write the whiteners of `pairs[first:stop]`, and add their log normalisers to `log_peaks`.

    This is Gaussian elimination in double precision. LAPACK measured several times slower on
    matrices this small.
    """
    # Above the diagonal, the eliminated matrix; on and below it, the inverse of the unit factor.
    rows = np.zeros((PIXEL_COUNT, PIXEL_COUNT))
    row, inverse_pivots = np.zeros(PIXEL_COUNT), np.zeros(PIXEL_COUNT)
    for pair in range(first, stop):
        a, b = pairs[pair, 0], pairs[pair, 1]
        for i in range(DIMENSIONS):
            for j in range(PIXEL_COUNT):
                row[j] = np.float64(covariances[a, i, j]) + covariances[b, i, j]
            for k in range(0, i - 3, 4):
                m0, m1 = rows[k, i] * inverse_pivots[k], rows[k + 1, i] * inverse_pivots[k + 1]
                m2 = rows[k + 2, i] * inverse_pivots[k + 2]
                m3 = rows[k + 3, i] * inverse_pivots[k + 3]
                for j in range(PIXEL_COUNT):
                    row[j] -= (
                        m0 * rows[k, j]
                        + m1 * rows[k + 1, j]
                        + m2 * rows[k + 2, j]
                        + m3 * rows[k + 3, j]
                    )
            for k in range(i - i % 4, i):
                multiplier = rows[k, i] * inverse_pivots[k]
                for j in range(PIXEL_COUNT):
                    row[j] -= multiplier * rows[k, j]
            # By symmetry, elimination left `rows[j, i]` in each column j < i, besides the inverse.
            for j in range(PIXEL_COUNT):
                rows[i, j] = row[j] - rows[j, i] if j < i else row[j]
            inverse_pivots[i], rows[i, i] = 1 / row[i], 1
            log_peaks[pair] -= np.log(2 * np.pi * row[i]) / 2
            scale = np.sqrt(inverse_pivots[i])
            start = get_tile_start(i // TILE_COLS, pair, len(pairs)) + i % TILE_COLS
            for j in range(i + 1):
                table[np.uint64(start + j * TILE_COLS)] = scale * rows[i, j]


@compile_kernel
def score_pairs(
    table: np.ndarray,
    log_peaks: np.ndarray,
    patches: np.ndarray,
    first: int,
    stop: int,
    max_gap: float,
    scores: np.ndarray,
) -> None:
    """Write `scores[patch, first:stop]`, except for pairs more than `max_gap` below the best."""
    thresholds, bounds = np.empty(len(patches)), np.empty(len(patches))
    active = np.empty(len(patches), np.int64)
    for patch in range(len(patches)):
        thresholds[patch] = -np.inf
    for pair in range(first, stop):
        active_count = 0
        for patch in range(len(patches)):
            active[active_count], bounds[patch] = patch, log_peaks[pair]
            active_count += bounds[patch] >= thresholds[patch]
        for tile in range(TILE_COUNT):
            start, depth = get_tile_start(tile, pair, len(log_peaks)), (tile + 1) * TILE_COLS
            count, active_count = active_count, 0
            for index in range(0, count, TILE_ROWS):
                rows = get_tile_rows(active, index, count)
                whitened = multiply_tile(patches, rows, table, start, depth)
                for row in range(min(TILE_ROWS, count - index)):
                    active[active_count] = patch = rows[row]
                    bounds[patch] -= sum_lanes(whitened[row] * whitened[row]) / 2
                    active_count += bounds[patch] >= thresholds[patch]
        for index in range(active_count):
            patch = active[index]
            scores[patch, pair] = bounds[patch]
            thresholds[patch] = max(thresholds[patch], bounds[patch] - max_gap)


@compile_kernel(fastmath=True)
def solve_pairs(
    table: np.ndarray,
    covariances: np.ndarray,
    pairs: np.ndarray,
    shortlist: np.ndarray,
    y: np.ndarray,
    means: np.ndarray,
    distances: np.ndarray,
) -> None:
    """Write `Σᵢ S⁻¹ y` and `yᵀ S⁻¹ y`, with `S = Σᵢ + Σⱼ`, for each pair of `shortlist`.

    One step of iterative refinement makes up for the table's single precision.
    """
    residual, solution = np.empty(PIXEL_COUNT, np.float32), np.empty(PIXEL_COUNT, np.float32)
    whitened = np.empty(PIXEL_COUNT, np.float32)
    for slot in range(len(shortlist)):
        pair, next_pair = shortlist[slot], shortlist[min(slot + 1, len(shortlist) - 1)]
        a, b = pairs[pair, 0], pairs[pair, 1]
        for i in range(PIXEL_COUNT):
            residual[i] = y[i]
        _apply_inverse(table, pair, len(pairs), residual, whitened, solution)
        distance = 0.0
        for i in range(DIMENSIONS):
            # The table is far larger than the cache. Each row prefetches part of the next pair.
            for tile in range(TILE_COUNT):
                if i < (tile + 1) * TILE_COLS:
                    start = get_tile_start(tile, next_pair, len(pairs))
                    prefetch_vector(table, start + i * TILE_COLS, TILE_COLS)
            first = second = 0.0
            for j in range(PIXEL_COUNT):
                first += np.float64(covariances[a, i, j]) * solution[j]
                second += np.float64(covariances[b, i, j]) * solution[j]
            means[slot, i], residual[i] = first, y[i] - first - second
            distance += (y[i] + residual[i]) * solution[i]
        _apply_inverse(table, pair, len(pairs), residual, whitened, solution)
        correction = make_zero_vector(PIXEL_COUNT)
        for i in range(DIMENSIONS):
            start = (a * PIXEL_COUNT + i) * PIXEL_COUNT
            correction += load_vector(covariances, start, PIXEL_COUNT) * solution[i]
            distance += residual[i] * solution[i]
        store_vector(solution, 0, correction)
        for i in range(DIMENSIONS):
            means[slot, i] += solution[i]
        distances[slot] = distance


@register_jitable
def _apply_inverse(
    table: np.ndarray,
    pair: int,
    pair_count: int,
    vector: np.ndarray,
    whitened: np.ndarray,
    output: np.ndarray,
) -> None:
    """Set `whitened` to `W vector`, and `output` to `Wᵀ W vector`."""
    for tile in range(TILE_COUNT):
        start, total = get_tile_start(tile, pair, pair_count), make_zero_vector(TILE_COLS)
        for j in range((tile + 1) * TILE_COLS):
            total += load_vector(table, start + j * TILE_COLS, TILE_COLS) * vector[j]
        store_vector(whitened, tile * TILE_COLS, total)
    for j in range(PIXEL_COUNT):
        total = make_zero_vector(TILE_COLS)
        for tile in range(j // TILE_COLS, TILE_COUNT):
            column = load_vector(
                table, get_tile_start(tile, pair, pair_count) + j * TILE_COLS, TILE_COLS
            )
            total += column * load_vector(whitened, tile * TILE_COLS, TILE_COLS)
        output[j] = sum_lanes(total)
