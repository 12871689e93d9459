"""Symmetric matrices that couple each pixel to its neighbours within a radius."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from numba.extending import register_jitable

from refsep.numerics.simd import deinterleave_lanes, load_vector, make_aligned_zeros, store_vector
from refsep.utils.kernels import compile_kernel

LANES = 8
MARGIN = 8  # Zero columns on each side of a padded array. It exceeds every radius.


class Stencil(NamedTuple):
    """The matrix `A` of the energy `xᵀ A x = Σ coupling·(x[p] − x[q])² + Σ mass·x[p]²`.

    Each pair of pixels is stored once, at the earlier one. In this form a constant image stays
    exactly in the null space of the couplings, even in single precision.
    """

    couplings: np.ndarray  # (rows, offsets, padded cols)
    padded_mass: np.ndarray  # (rows, padded cols)
    col_count: int
    radius: int
    diagonal_radius: int  # the largest |dx| with dy > 0: `radius`, or 0 for a cross

    @classmethod
    def zeros(cls, shape: tuple[int, ...], radius: int, *, cross: bool = False) -> Self:
        """Return a zero matrix. With `cross`, it has only horizontal and vertical offsets."""
        diagonal_radius = 0 if cross else radius
        offset_count = 2 * radius * (diagonal_radius + 1)
        stride = -(-shape[1] // LANES) * LANES + 2 * MARGIN
        couplings = make_aligned_zeros((shape[0], offset_count, stride))
        padded_mass = np.zeros((shape[0], stride), np.float32)
        return cls(couplings, padded_mass, shape[1], radius, diagonal_radius)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.couplings), self.col_count

    @property
    def mass(self) -> np.ndarray:
        """A writable `(rows, cols)` view."""
        return self.crop(self.padded_mass)

    def get_couplings(self, dy: int, dx: int) -> np.ndarray:
        """Return a writable `(rows, cols)` view of the couplings to `(row + dy, col + dx)`.

        Entries whose neighbour is outside the image must stay 0.
        """
        return self.crop(
            self.couplings[:, get_offset_index(self.radius, self.diagonal_radius, dy, dx)]
        )

    def pad(self, image: np.ndarray) -> np.ndarray:
        """Return a float32 copy of `image` in the layout of `padded_mass`."""
        padded = np.zeros(self.padded_mass.shape, np.float32)
        self.crop(padded)[:] = image
        return padded

    def crop(self, padded: np.ndarray) -> np.ndarray:
        """Return a view of `padded` without its margins."""
        return padded[:, MARGIN : MARGIN + self.col_count]

    def multiply(self, x: np.ndarray) -> np.ndarray:
        """Return `A x` in float32."""
        padded = self.pad(x)
        product = self.padded_mass * padded
        _add_coupling_terms(self, product, padded, padded)
        return self.crop(product)

    def compute_padded_diagonal(self) -> np.ndarray:
        diagonal = self.padded_mass.copy()
        ones, zeros = np.ones(diagonal.shape, np.float32), np.zeros(diagonal.shape, np.float32)
        _add_coupling_terms(self, diagonal, ones, zeros)
        return diagonal

    def coarsen(self) -> Stencil:
        """Return the matrix of the same energy for images that are constant on 2×2 blocks."""
        shape = tuple((length + 1) // 2 for length in self.shape)
        coarse = Stencil.zeros(shape, (self.radius + 1) // 2, cross=not self.diagonal_radius)
        _coarsen(self, coarse)
        return coarse


@register_jitable
def get_offset_index(radius: int, diagonal_radius: int, dy: Any, dx: Any) -> Any:
    """Return the index of `(dy, dx)` along the second axis of `couplings`; arrays broadcast."""
    first_row_correction = (dy == 0) * (diagonal_radius - radius)
    return dy * (2 * diagonal_radius + 1) + dx + radius - diagonal_radius - 1 + first_row_correction


@register_jitable
def get_dx_range(stencil: Stencil, dy: int) -> tuple[int, int]:
    """Return the first and the last `dx` that `stencil` stores for `dy`."""
    return (-stencil.diagonal_radius, stencil.diagonal_radius) if dy else (1, stencil.radius)


def _define_tile_kernel(left_width: int, right_width: int) -> Callable[..., int]:
    """Return `add_row_terms` for the whole tiles from `col` onward. It returns the next column.

    A tile is two vectors, because LLVM scalarises a width that is not a power of two.
    """

    @register_jitable(forceinline=True)
    def add_tile_terms(stencil, total, centres, neighbours, row, direction, col):  # type: ignore[no-untyped-def]
        couplings, backward = stencil.couplings, min(direction, 0)
        row_count, offset_count, stride = couplings.shape
        max_dy = min(stencil.radius, row if backward else row_count - 1 - row)
        while col + left_width + right_width <= stride - MARGIN:
            pixel, offset = row * stride + col, 0
            left_centre = load_vector(centres, pixel, left_width)
            right_centre = load_vector(centres, pixel + left_width, right_width)
            left = load_vector(total, pixel, left_width)
            right = load_vector(total, pixel + left_width, right_width)
            for dy in range(max_dy + 1):
                min_dx, max_dx = get_dx_range(stencil, dy)
                line = (row + backward * dy) * offset_count + offset
                index = line * stride + col + backward * min_dx
                neighbour = pixel + direction * (dy * stride + min_dx)
                for _ in range(max_dx - min_dx + 1):
                    left += load_vector(couplings, index, left_width) * (
                        left_centre - load_vector(neighbours, neighbour, left_width)
                    )
                    right += load_vector(couplings, index + left_width, right_width) * (
                        right_centre - load_vector(neighbours, neighbour + left_width, right_width)
                    )
                    index += stride + backward
                    neighbour += direction
                offset += max_dx - min_dx + 1
            store_vector(total, pixel, left)
            store_vector(total, pixel + left_width, right)
            col += left_width + right_width
        return col

    return add_tile_terms


# Independent sums hide the latency of a multiply-add. AVX2's registers hold those of 40 columns.
_add_wide_tiles = _define_tile_kernel(32, 8)
_add_medium_tiles = _define_tile_kernel(16, 8)
_add_narrow_tiles = _define_tile_kernel(4, 4)


@register_jitable
def add_row_terms(
    stencil: Stencil,
    total: np.ndarray,
    centres: np.ndarray,
    neighbours: np.ndarray,
    row: int,
    direction: int,
) -> None:
    """Add `Σ coupling·(centres[p] − neighbours[q])` to `total[p]`, for the pixels `p` of `row`.

    The sum is over the later pixels `q` if `direction` is 1, and the earlier ones if it is -1.
    """
    col = _add_wide_tiles(stencil, total, centres, neighbours, row, direction, np.int64(MARGIN))
    col = _add_medium_tiles(stencil, total, centres, neighbours, row, direction, col)
    _add_narrow_tiles(stencil, total, centres, neighbours, row, direction, col)


@register_jitable(forceinline=True)
def restrict_row(fine: np.ndarray, coarse: np.ndarray, row: int) -> None:
    """Add one `row` of the padded image `fine` to its 2×2 blocks in the padded image `coarse`."""
    source, target = row * fine.shape[1] + MARGIN, row // 2 * coarse.shape[1] + MARGIN
    for col in range(0, coarse.shape[1] - 2 * MARGIN, LANES):
        even, odd = deinterleave_lanes(load_vector(fine, source + 2 * col, 16))
        store_vector(coarse, target + col, load_vector(coarse, target + col, LANES) + even + odd)


@compile_kernel
def _add_coupling_terms(
    stencil: Stencil, total: np.ndarray, centres: np.ndarray, neighbours: np.ndarray
) -> None:
    for row in range(len(total)):
        for direction in (1, -1):
            add_row_terms(stencil, total, centres, neighbours, row, direction)


@compile_kernel
def _coarsen(stencil: Stencil, coarse_stencil: Stencil) -> None:
    couplings, mass, _, radius, diagonal_radius = stencil
    coarse, coarse_mass, coarse_col_count, coarse_radius, coarse_diagonal_radius = coarse_stencil
    (row_count, offset_count, stride), coarse_stride = couplings.shape, coarse.shape[2]
    for row in range(row_count):
        restrict_row(mass, coarse_mass, row)
        for dy in range(radius + 1):
            coarse_dy = (row + dy) // 2 - row // 2
            min_dx, max_dx = get_dx_range(stencil, dy)
            for dx in range(min_dx, max_dx + 1):
                line = row * offset_count + get_offset_index(radius, diagonal_radius, dy, dx)
                for parity in range(2):
                    coarse_dx, shift = (parity + dx) // 2, 0
                    if coarse_dy == 0 and coarse_dx == 0:
                        continue
                    if coarse_dy == 0 and coarse_dx < 0:  # The other block is the earlier one.
                        coarse_dx, shift = -coarse_dx, coarse_dx
                    coarse_line = row // 2 * coarse.shape[1] + get_offset_index(
                        coarse_radius, coarse_diagonal_radius, coarse_dy, coarse_dx
                    )
                    source = line * stride + MARGIN
                    target = coarse_line * coarse_stride + MARGIN + shift
                    for col in range(0, coarse_col_count, LANES):
                        even, odd = deinterleave_lanes(load_vector(couplings, source + 2 * col, 16))
                        sums = load_vector(coarse, target + col, LANES) + (odd if parity else even)
                        store_vector(coarse, target + col, sums)
