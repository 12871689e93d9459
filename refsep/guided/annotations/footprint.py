"""How the 8×8 cells of a pick map to the pixels of a grid."""

import functools
import math
from typing import NamedTuple

import numpy as np

from refsep.guided.annotations.grid import Grid
from refsep.guided.annotations.types import Pick, get_patch_slices
from refsep.prior.patches import PATCH_SIZE


class Footprint(NamedTuple):
    """The grid pixels that lie wholly under a pick. They may extend outside a cropped grid."""

    rows: slice
    cols: slice
    row_matrix: np.ndarray  # (rows, 8)
    col_matrix: np.ndarray  # (cols, 8)

    def resample(self, patches: np.ndarray) -> np.ndarray:
        """Return `(..., 8, 8)` patches as `(..., rows, cols)` grid pixels."""
        return self.row_matrix @ patches @ self.col_matrix.T


def compute_footprint(pick: Pick, grid: Grid) -> Footprint:
    """Return the footprint of `pick` on `grid`."""
    patch_slices = get_patch_slices(grid.image_shape, pick.row, pick.col, pick.size)
    spans, matrices = [], []
    for span, pixel_size, origin in zip(patch_slices, grid.pixel_size, grid.origin, strict=True):
        first_pixel, offset = divmod(span.start, pixel_size)
        skipped_count, matrix = _make_resampling_matrix(pick.size, pixel_size, offset)
        start = int(first_pixel) + skipped_count - origin
        spans.append(slice(start, start + len(matrix)))
        matrices.append(matrix)
    return Footprint(spans[0], spans[1], matrices[0], matrices[1])


def compute_reflection_energy_fraction(pick: Pick) -> float:
    """Return the reflection's fraction of the summed squares of the pick's two layers."""
    energy = np.vdot(pick.reflection, pick.reflection)
    return float(energy / (energy + np.vdot(pick.transmission, pick.transmission) + 1e-20))


@functools.lru_cache(maxsize=1024)
def _make_resampling_matrix(size: int, pixel_size: float, offset: float) -> tuple[int, np.ndarray]:
    """Return the number of leading pixels that are skipped, and the `(pixels, 8)` matrix.

    The pick starts `offset` photo pixels into the first grid pixel.
    """
    positions = (np.arange(size) + 0.5) * PATCH_SIZE / size - 0.5
    if size <= PATCH_SIZE * pixel_size:  # Cells that the grid cannot resolve are only averaged.
        positions = positions.round()
    cell_weights = np.maximum(
        1 - np.abs(positions.clip(0, PATCH_SIZE - 1) - np.arange(PATCH_SIZE)[:, None]), 0
    )
    integrals = np.cumulative_sum(cell_weights, axis=1, include_initial=True)
    pixel_count = math.ceil((offset + size) / pixel_size)
    edges = (np.arange(pixel_count + 1) * pixel_size - offset).clip(0, size)
    sums = np.diff([np.interp(edges, np.arange(size + 1), integral) for integral in integrals])
    # A partly covered pixel would average other values than the photo's pixel does.
    coverage = np.diff(edges)
    covered = np.flatnonzero(coverage > coverage.max() - 1e-6)
    return int(covered[0]), sums.T[covered] / coverage[covered, None]
