"""Solving stencil systems by flexible conjugate gradients, preconditioned by a multigrid K-cycle.

A level applies symmetric Gauss-Seidel around a correction that is constant on 2×2 blocks. The
correction comes from the same iteration on the next level, so the convergence rate is nearly
independent of the image's size. The coarsest level is a banded Cholesky factorisation.
"""

import math
from collections.abc import Callable

import numpy as np
from numba.extending import register_jitable

from refsep.numerics.cholesky import count_cholesky_flops, factorise_stencil, solve_factorised
from refsep.numerics.simd import (
    load_vector,
    make_aligned_zeros,
    make_zero_vector,
    repeat_lanes,
    store_vector,
)
from refsep.numerics.stencil import LANES, MARGIN, Stencil, add_row_terms, restrict_row
from refsep.utils.kernels import compile_kernel

Operator = Callable[[np.ndarray], np.ndarray]

COARSE_ITERATIONS = 2
MAX_CHOLESKY_FLOPS = 1_000_000
# Constant blocks are stiffer than the smooth error that they approximate, so they under-correct.
OVERCORRECTION = 1.5
# Below this fraction of the first update's energy, an update is float32 rounding error.
MIN_RELATIVE_ENERGY = 1e-10


class Solver:
    """The multigrid hierarchy of a positive semi-definite stencil. Threads may share it."""

    def __init__(self, stencil: Stencil) -> None:
        self._stencils = [stencil, stencil.coarsen()]
        while count_cholesky_flops(self._stencils[-1]) > MAX_CHOLESKY_FLOPS:
            self._stencils.append(self._stencils[-1].coarsen())
        self._is_singular = not self._stencils[-1].padded_mass.any()
        self._inverse_diagonals = [_invert_diagonal(level) for level in self._stencils[:-1]]
        self._factor = factorise_stencil(self._stencils[-1])

    def solve(
        self,
        rhs: np.ndarray,
        initial: np.ndarray,
        max_iterations: int,
        tolerance: float = 0.0,
        extra_operator: Operator | None = None,
    ) -> np.ndarray:
        """Iterate from `initial` towards `A⁻¹ rhs`, until an update's RMS is below `tolerance`.

        `extra_operator` multiplies by a positive semi-definite term of `A` that is not in the
        stencil, and therefore not in the preconditioner.
        """
        stencil = self._stencils[0]
        residual = rhs - stencil.multiply(initial)
        if extra_operator:
            residual -= extra_operator(initial)
        if self._is_singular:  # Rounding must not leave a component in the null space.
            residual -= residual.mean(dtype=np.float64)
        workspaces = [make_aligned_zeros((8, *s.padded_mass.shape)) for s in self._stencils]
        stencil.crop(workspaces[0][0])[:] = residual
        levels = [tuple(workspace) for workspace in workspaces]
        update = self._iterate(levels, 0, max_iterations, tolerance, extra_operator)
        return np.add(initial, stencil.crop(update), dtype=np.float32)

    def _iterate(
        self,
        workspaces: list[tuple[np.ndarray, ...]],
        level: int,
        max_iterations: int = COARSE_ITERATIONS,
        tolerance: float = 0.0,
        extra_operator: Operator | None = None,
    ) -> np.ndarray:
        """Return the padded solution for the right-hand side in `workspaces[level][0]`."""
        stencil = self._stencils[level]
        residual, solution, correction, product, update, zeros, *direction = workspaces[level]
        if level == len(self._inverse_diagonals):
            solve_factorised(self._factor, stencil.col_count, residual, solution)
            return solution
        inverse_diagonal = self._inverse_diagonals[level]
        smoother = stencil, inverse_diagonal, residual, correction, product, update, zeros
        min_squared_norm = tolerance**2 * math.prod(stencil.shape)
        curvature = min_energy = 0.0
        solution.fill(0)
        for _ in range(max_iterations):
            _apply_smoother(*smoother, workspaces[level + 1][0], 1)
            _apply_smoother(*smoother, self._iterate(workspaces, level + 1), -1)
            if extra_operator:
                stencil.crop(product)[:] += extra_operator(stencil.crop(correction))
            curvature, energy, squared_norm = _take_cg_step(
                solution, residual, correction, product, *direction, curvature
            )
            if energy <= min_energy or squared_norm <= min_squared_norm:
                break
            min_energy = max(min_energy, MIN_RELATIVE_ENERGY * energy)
        return solution


def _invert_diagonal(stencil: Stencil) -> np.ndarray:
    diagonal = stencil.compute_padded_diagonal()
    return np.divide(1, diagonal, out=np.zeros(diagonal.shape, np.float32), where=diagonal > 1e-30)


@compile_kernel
def _apply_smoother(
    stencil: Stencil,
    inverse_diagonal: np.ndarray,
    rhs: np.ndarray,
    x: np.ndarray,
    product: np.ndarray,
    update: np.ndarray,
    zeros: np.ndarray,
    coarse: np.ndarray,
    direction: int,
) -> None:
    """Run one Gauss-Seidel sweep on `x`.

    With `direction` 1, it starts from 0 and restricts the residual to `coarse`. With -1, it first
    adds the correction in `coarse`, and sets `product` to `A x`.
    """
    couplings, mass, col_count, radius, _ = stencil
    row_count, stride = x.shape
    if direction == 1:
        for index in range(0, x.size, LANES):
            store_vector(x, index, make_zero_vector(LANES))
        for index in range(0, coarse.size, LANES):
            store_vector(coarse, index, make_zero_vector(LANES))
    else:
        for row in range(row_count):
            for col in range(0, col_count, LANES):
                pixel = row * stride + MARGIN + col
                block = load_vector(coarse, row // 2 * coarse.shape[1] + MARGIN + col // 2, 4)
                correction = repeat_lanes(block) * np.float32(OVERCORRECTION)
                store_vector(x, pixel, load_vector(x, pixel, LANES) + correction)
            x[row, MARGIN + col_count] = 0  # With an odd `col_count`, a block covers the margin.
    # The product lags `radius` rows behind the sweep, while those couplings are still cached.
    for step in range(row_count + radius):
        row = step if direction == 1 else row_count - 1 - step
        if step < row_count:
            pixels = range(row * stride + MARGIN, (row + 1) * stride - MARGIN, LANES)
            for pixel in pixels:
                values = load_vector(mass, pixel, LANES) * load_vector(x, pixel, LANES)
                store_vector(product, pixel, values - load_vector(rhs, pixel, LANES))
            for side in range(-1, 2 if direction == -1 else 0, 2):
                add_row_terms(stencil, product, x, x, row, side)
            _solve_row(
                update, couplings, inverse_diagonal, product, col_count, radius, row, direction
            )
            for pixel in pixels:
                values = load_vector(x, pixel, LANES) + load_vector(update, pixel, LANES)
                store_vector(x, pixel, values)
                store_vector(product, pixel, load_vector(rhs, pixel, LANES))
        if step >= radius:
            # A pixel's equation held until the sweep updated the pixels after it.
            row -= direction * radius
            add_row_terms(stencil, product, zeros, update, row, direction)
            if direction == 1:
                for pixel in range(row * stride + MARGIN, (row + 1) * stride - MARGIN, LANES):
                    values = load_vector(rhs, pixel, LANES) - load_vector(product, pixel, LANES)
                    store_vector(product, pixel, values)
                restrict_row(product, coarse, row)


@register_jitable(forceinline=True)
def _solve_row(
    update: np.ndarray,
    couplings: np.ndarray,
    inverse_diagonal: np.ndarray,
    errors: np.ndarray,
    col_count: int,
    radius: int,
    row: int,
    direction: int,
) -> None:
    """Set one row of `update` so that it cancels `errors`, one pixel after another."""
    offset_count, stride = couplings.shape[1:]
    col = MARGIN if direction == 1 else MARGIN + col_count - 1
    shift = max(direction, 0)  # A pair is stored at its left pixel.
    previous = make_zero_vector(1)
    for _ in range(col_count):
        pixel, line = row * stride + col, row * offset_count * stride + col
        total = make_zero_vector(1) - load_vector(errors, pixel, 1)
        for dx in range(radius, 1, -1):
            coupling = load_vector(couplings, line + (dx - 1) * stride - shift * dx, 1)
            total += coupling * load_vector(update, pixel - direction * dx, 1)
        inverse = load_vector(inverse_diagonal, pixel, 1)
        previous = previous * (load_vector(couplings, line - shift, 1) * inverse) + total * inverse
        store_vector(update, pixel, previous)
        col += direction


@compile_kernel(fastmath=True)
def _take_cg_step(
    solution: np.ndarray,
    residual: np.ndarray,
    correction: np.ndarray,
    product: np.ndarray,
    direction: np.ndarray,
    direction_product: np.ndarray,
    previous_curvature: float,
) -> tuple[float, float, float]:
    """Make `correction` conjugate to the previous `direction`, and minimise along the result.

    Return the direction's curvature, and the update's energy and squared norm.
    """
    row_count, stride = solution.shape
    overlap = curvature = slope = squared_norm = 0.0
    beta = np.float32(0)
    if previous_curvature > 0:
        for row in range(row_count):
            for col in range(stride):
                overlap += np.float64(correction[row, col]) * direction_product[row, col]
        beta = np.float32(-overlap / previous_curvature)
    for row in range(row_count):
        for col in range(stride):
            value = correction[row, col] + beta * direction[row, col]
            value_product = product[row, col] + beta * direction_product[row, col]
            direction[row, col], direction_product[row, col] = value, value_product
            curvature += np.float64(value) * value_product
            slope += np.float64(value) * residual[row, col]
            squared_norm += np.float64(value) * value
    if curvature <= 0:
        return 0.0, 0.0, 0.0
    step_length = slope / curvature
    for row in range(row_count):
        for col in range(stride):
            solution[row, col] += np.float32(step_length) * direction[row, col]
            residual[row, col] -= np.float32(step_length) * direction_product[row, col]
    return curvature, step_length * slope, step_length**2 * squared_norm
