"""The banded Cholesky factorisation of a small stencil, in double precision.

LAPACK's `dpbtrf` and `dpbtrs` measured several times slower at bandwidths near 20, where they make
a BLAS call for each column.
"""

import math

import numpy as np

from refsep.numerics.stencil import MARGIN, Stencil, get_dx_range, get_offset_index
from refsep.utils.kernels import compile_kernel


def get_bandwidth(stencil: Stencil) -> int:
    """Return the largest difference between the row-major indices of two coupled pixels."""
    row_count, col_count = stencil.shape
    max_dy = min(stencil.radius, row_count - 1)
    return min(max_dy * col_count + stencil.radius, row_count * col_count - 1)


def count_cholesky_flops(stencil: Stencil) -> int:
    return math.prod(stencil.shape) * get_bandwidth(stencil) ** 2


def factorise_stencil(stencil: Stencil) -> np.ndarray:
    """Return `L D Lᵀ` as rows `[1 / D[i], L[i + 1, i], L[i + 2, i], ...]`.

    A stencil without mass is singular, and gets one anchored pixel.
    """
    band = np.zeros((math.prod(stencil.shape), get_bandwidth(stencil) + 1))
    _fill_band(stencil, band)
    if not _eliminate_band(band):
        raise np.linalg.LinAlgError("the stencil is not positive semi-definite")
    return band


@compile_kernel
def _fill_band(stencil: Stencil, band: np.ndarray) -> None:
    couplings, mass, col_count, radius, diagonal_radius = stencil
    total_mass, anchor = 0.0, 0
    for row in range(len(mass)):
        for dy in range(min(radius + 1, len(mass) - row)):
            min_dx, max_dx = get_dx_range(stencil, dy)
            for dx in range(min_dx, max_dx + 1):
                index = get_offset_index(radius, diagonal_radius, dy, dx)
                offset = np.uint64(dy * col_count + dx)
                for col in range(max(-dx, 0), col_count - max(dx, 0)):
                    pixel = np.uint64(row * col_count + col)
                    coupling = couplings[row, index, np.uint64(MARGIN + col)]
                    band[pixel, offset] -= coupling
                    band[pixel, 0] += coupling
                    band[pixel + offset, 0] += coupling
        for col in range(col_count):
            total_mass += mass[row, MARGIN + col]
            band[row * col_count + col, 0] += mass[row, MARGIN + col]
    for index in range(len(band)):
        anchor = index if band[index, 0] > band[anchor, 0] else anchor
    if total_mass == 0:
        band[anchor, 0] *= 2
    for index in range(len(band)):  # A disconnected region must not leave a zero pivot.
        band[index, 0] = band[index, 0] * (1 + 1e-9) if band[index, 0] > 0 else 1


@compile_kernel(fastmath={"contract"}, error_model="numpy")
def _eliminate_band(band: np.ndarray) -> bool:
    """Factorise `band` in place, and return whether all pivots are positive."""
    pixel_count, width = band.shape
    column = np.empty(width)
    for pixel in range(pixel_count):
        if band[pixel, 0] <= 0:
            return False
        inverse = 1 / band[pixel, 0]
        for index in range(width):
            column[index] = band[pixel, index]
            band[pixel, index] *= inverse
        band[pixel, 0] = inverse
        for offset in range(1, min(width, pixel_count - pixel)):
            multiplier, target = band[pixel, offset], np.uint64(pixel + offset)
            for index in range(np.uint64(width - offset)):
                band[target, index] -= multiplier * column[np.uint64(offset) + index]
    return True


@compile_kernel(fastmath=True)
def solve_factorised(
    factor: np.ndarray, col_count: int, padded_rhs: np.ndarray, padded_solution: np.ndarray
) -> None:
    """Set `padded_solution` to `A⁻¹ padded_rhs`, given the result of `factorise_stencil`."""
    pixel_count, width = factor.shape
    values, offsets = np.zeros(pixel_count + width), range(np.uint64(1), np.uint64(width))
    for row in range(len(padded_rhs)):
        for col in range(col_count):
            pixel = np.uint64(row * col_count + col)
            value = values[pixel] + padded_rhs[row, MARGIN + col]
            values[pixel] = value * factor[pixel, 0]
            for offset in offsets:
                values[pixel + offset] -= factor[pixel, offset] * value
    for row in range(len(padded_rhs) - 1, -1, -1):
        for col in range(col_count - 1, -1, -1):
            pixel = np.uint64(row * col_count + col)
            value = values[pixel]
            for offset in offsets:
                value -= factor[pixel, offset] * values[pixel + offset]
            values[pixel] = padded_solution[row, MARGIN + col] = value
