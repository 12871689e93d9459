"""The patch prior's quadratic terms, once each patch has a component."""

import functools

import numpy as np

from refsep.numerics.simd import load_vector, make_aligned_copy, make_zero_vector, store_vector
from refsep.numerics.stencil import MARGIN, Stencil, get_offset_index
from refsep.prior.mixture import Prior
from refsep.prior.patches import PATCH_SIZE
from refsep.utils.kernels import compile_kernel
from refsep.utils.parallel import make_chunk_slices, thread_map

RADIUS = PATCH_SIZE - 1
CHUNK_ROWS = 40

_BLOCK_SIZE = PATCH_SIZE**2  # The couplings between two rows of a patch.
# For each dx from -7 to 7, the columns of a patch that have a neighbour there.
_NEIGHBOUR_MASKS = np.isin(
    np.add.outer(np.arange(-RADIUS, PATCH_SIZE), np.arange(PATCH_SIZE)), np.arange(PATCH_SIZE)
).astype(np.float32)


def add_patch_terms(
    stencil: Stencil, prior: Prior, labels: np.ndarray, weight: float, *, overwrite: bool = False
) -> None:
    """Add `weight · Σᵢ (Pᵢx)ᵀ Σ⁻¹ (Pᵢx)` to `stencil`, with the `Σ` of each patch's label.

    With `overwrite`, the stencil's couplings are set to 0 first.
    """
    table, masks = _make_coupling_table(prior), np.float32(weight) * _NEIGHBOUR_MASKS

    def add_rows(rows: slice) -> None:
        _add_rows(stencil.couplings, table, masks, labels, rows.start, rows.stop, overwrite)

    thread_map(add_rows, make_chunk_slices(stencil.shape[0], CHUNK_ROWS))


@functools.lru_cache(maxsize=2)
def _make_coupling_table(prior: Prior) -> np.ndarray:
    """Return each component's couplings, indexed `[component, row, dy, dx mod 8, col]`."""
    precisions = prior.pixel_precisions.reshape(-1, *4 * [PATCH_SIZE])
    row, dy, dx, col = np.indices(4 * [PATCH_SIZE], sparse=True)
    couplings = -precisions[:, row, col, (row + dy) % PATCH_SIZE, (col + dx) % PATCH_SIZE]
    return make_aligned_copy(couplings)


@compile_kernel
def _add_rows(
    couplings: np.ndarray,
    table: np.ndarray,
    masks: np.ndarray,
    labels: np.ndarray,
    first_row: int,
    stop_row: int,
    overwrite: bool,
) -> None:
    offset_count, stride = couplings.shape[1:]
    block = np.empty(_BLOCK_SIZE, np.float32)
    for row in range(first_row, stop_row):
        if overwrite:
            for index in range(row * offset_count * stride, (row + 1) * offset_count * stride, 8):
                store_vector(couplings, index, make_zero_vector(8))
        for left in range(labels.shape[1]):
            for dy in range(PATCH_SIZE):
                total = make_zero_vector(_BLOCK_SIZE)
                for top in range(max(row + dy - RADIUS, 0), min(row + 1, len(labels))):
                    index = (labels[top, left] * PATCH_SIZE + row - top) * PATCH_SIZE + dy
                    total += load_vector(table, index * _BLOCK_SIZE, _BLOCK_SIZE)
                store_vector(block, 0, total)
                for dx in range(-RADIUS, PATCH_SIZE):
                    if dy or dx > 0:
                        line = row * offset_count + get_offset_index(RADIUS, RADIUS, dy, dx)
                        index = line * stride + MARGIN + left
                        values = load_vector(block, dx % PATCH_SIZE * PATCH_SIZE, PATCH_SIZE)
                        values *= load_vector(masks, (dx + RADIUS) * PATCH_SIZE, PATCH_SIZE)
                        store_vector(
                            couplings, index, load_vector(couplings, index, PATCH_SIZE) + values
                        )
