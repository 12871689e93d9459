"""GMM-C's annotation term `Σ (P x − μ)ᵀ Σ⁻¹ (P x − μ)`, for picks of every size.

If a pick's cells are larger than the grid's pixels, `P` includes the area average to 8×8. If they
are smaller or not aligned, the posterior Gaussian is marginalised to the pixels under the pick.
"""

import functools
from typing import NamedTuple

import numpy as np
from scipy.linalg import helmert

from refsep.guided.annotations import Pick, get_patch_slices
from refsep.guided.annotations.footprint import (
    compute_footprint,
    compute_reflection_energy_fraction,
)
from refsep.guided.annotations.grid import Grid
from refsep.numerics.resampling import Window
from refsep.numerics.stencil import MARGIN, Stencil, get_offset_index
from refsep.prior.mixture import Prior
from refsep.prior.patches import BASIS, PATCH_SIZE

ISOTROPIC_VARIANCE = 1e-4  # For a pick without components of this prior.


class PickTerm(NamedTuple):
    """A Gaussian on the values that `observe` takes from the reflection, less their mean."""

    window: Window
    averages: tuple[np.ndarray, np.ndarray] | None  # (8, rows) and (8, cols), for large cells
    precision: np.ndarray
    mean: np.ndarray

    def observe(self, image: np.ndarray) -> np.ndarray:
        """Return `P image`, flattened."""
        values = image[self.window]
        if self.averages:
            values = self.averages[0] @ values @ self.averages[1].T
        return values.ravel()

    def add_force(self, output: np.ndarray, values: np.ndarray) -> None:
        """Add `Pᵀ Σ⁻¹ values` to `output`."""
        force = self.precision @ values
        if self.averages:
            force = self.averages[0].T @ force.reshape(PATCH_SIZE, -1) @ self.averages[1]
        output[self.window] += force.reshape(output[self.window].shape)

    def compute_distance(self, reflection: np.ndarray) -> float:
        """Return the squared Mahalanobis distance of `reflection` from the mean."""
        error = self.observe(reflection) - self.mean
        return float(error @ self.precision @ error)


def make_pick_term(
    pick: Pick, grey: np.ndarray, grid: Grid, prior: Prior, weight: float
) -> PickTerm:
    """Return the term of `pick` on `grid`, with its precision multiplied by `weight`."""
    precision = weight * _get_posterior_precision(pick, prior)
    layers = np.array([pick.transmission, pick.reflection])
    if pick.size > PATCH_SIZE * min(grid.pixel_size):
        spans = get_patch_slices(grid.image_shape, pick.row, pick.col, pick.size)
        (rows, row_average), (cols, col_average) = map(
            _make_cell_average, spans, grid.pixel_size, strict=True
        )
        term = PickTerm((rows, cols), (row_average, col_average), precision, layers[1])
    else:
        footprint = compute_footprint(pick, grid)
        layers = footprint.resample(layers)
        if layers.shape[1:] != (PATCH_SIZE, PATCH_SIZE):
            precision = _marginalise(precision, np.kron(footprint.row_matrix, footprint.col_matrix))
        term = PickTerm((footprint.rows, footprint.cols), None, precision, layers[1])
    # Where cells and pixels are not aligned, the resampled layers do not sum to the image exactly.
    residual = term.observe(grey) - layers.sum(axis=0).ravel()
    return term._replace(
        mean=layers[1].ravel() + compute_reflection_energy_fraction(pick) * residual
    )


def compute_stencil_entries(
    terms: list[PickTerm], stencil: Stencil
) -> tuple[np.ndarray, np.ndarray]:
    """Return flat indices into `stencil.couplings` and values, for terms without `averages`."""
    offset_count, stride = stencil.couplings.shape[1:]
    indices, values = [np.empty(0, np.intp)], [np.empty(0, np.float32)]
    for (rows, cols), _, precision, _ in terms:
        shape = rows.stop - rows.start, cols.stop - cols.start
        entries, offsets = _list_pixel_pairs(shape, stencil.radius, offset_count, stride)
        indices.append(offsets + (rows.start * offset_count * stride + MARGIN + cols.start))
        values.append(-precision.ravel()[entries])
    return np.concatenate(indices), np.concatenate(values, dtype=np.float32)


def _get_posterior_precision(pick: Pick, prior: Prior) -> np.ndarray:
    """Return `Σᵢ⁻¹ + Σⱼ⁻¹` over the pick's 64 cells."""
    if pick.components and pick.prior_hash == prior.hash:
        first, second = pick.components
        if 0 <= first < len(prior) and 0 <= second < len(prior):
            return prior.pixel_precisions[first] + prior.pixel_precisions[second]
    return BASIS.T @ BASIS / ISOTROPIC_VARIANCE


def _marginalise(precision: np.ndarray, resampling: np.ndarray) -> np.ndarray:
    """Return the precision of `resampling @ cells`. Neither Gaussian constrains the mean."""
    contrasts = helmert(len(resampling))
    projection = contrasts @ resampling @ BASIS.T
    covariance = projection @ np.linalg.solve(BASIS @ precision @ BASIS.T, projection.T)
    return contrasts.T @ np.linalg.solve(covariance, contrasts)


def _make_cell_average(span: slice, pixel_size: float) -> tuple[slice, np.ndarray]:
    """Return the grid pixels that `span` of the photo touches, and their weights in its 8 cells."""
    edges = np.linspace(span.start, span.stop, PATCH_SIZE + 1) / pixel_size
    pixels = np.arange(int(edges[0]), np.ceil(edges[-1]), dtype=int)
    overlaps = np.diff((edges[:, None] - pixels).clip(0, 1), axis=0)
    return slice(pixels[0], pixels[-1] + 1), overlaps / overlaps.sum(axis=1, keepdims=True)


@functools.lru_cache(maxsize=32)
def _list_pixel_pairs(
    shape: tuple[int, int], radius: int, offset_count: int, stride: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each pair's flat index in a window's precision, and relative one in the couplings."""
    pixel_count = shape[0] * shape[1]
    first, second = np.triu_indices(pixel_count, 1)
    (row, other_row), (col, other_col) = np.divmod([first, second], shape[1])
    offset_indices = get_offset_index(radius, radius, other_row - row, other_col - col)
    return first * pixel_count + second, (row * offset_count + offset_indices) * stride + col
