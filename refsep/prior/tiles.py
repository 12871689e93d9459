"""The register-tiled matrix product with which the kernels score patches.

Grouped BLAS products measured slower: the groups are small, and BLAS can neither skip the zero half
of a triangular whitener nor stop early.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from refsep.numerics.simd import load_vector, make_aligned_copy, make_zero_vector

TILE_ROWS, TILE_COLS = 4, 16


def split_columns(matrices: np.ndarray) -> np.ndarray:
    """Return `(..., rows, cols)` as contiguous float32 `(..., tiles, rows, TILE_COLS)`."""
    tiles = matrices.reshape(*matrices.shape[:-1], -1, TILE_COLS).swapaxes(-2, -3)
    return make_aligned_copy(tiles)


@register_jitable
def get_tile_rows(indices: np.ndarray, first: int, stop: int) -> tuple[int, int, int, int]:
    """Return four of `indices[first:stop]`, repeating the last if there are fewer."""
    return (
        indices[first],
        indices[min(first + 1, stop - 1)],
        indices[min(first + 2, stop - 1)],
        indices[min(first + 3, stop - 1)],
    )


@register_jitable
def multiply_tile(left: np.ndarray, rows: Any, right: np.ndarray, start: int, depth: int) -> Any:
    """Return four `rows` of `left[:, :depth]` times the tile at `right.flat[start]`, as vectors."""
    a = b = c = d = make_zero_vector(TILE_COLS)
    for index in range(np.uint64(depth)):
        values = load_vector(right, start + np.int64(index) * TILE_COLS, TILE_COLS)
        a += values * left[np.uint64(rows[0]), index]
        b += values * left[np.uint64(rows[1]), index]
        c += values * left[np.uint64(rows[2]), index]
        d += values * left[np.uint64(rows[3]), index]
    return a, b, c, d
