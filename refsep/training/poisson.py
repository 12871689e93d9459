"""A differentiable solver for batches of screened Poisson problems."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from refsep.numerics.multigrid import Solver
from refsep.numerics.stencil import Stencil

MULTIGRID_ITERATIONS = 9

type LinearMap = Callable[[Tensor], Tensor]


def compute_differences(images: Tensor) -> Tensor:
    """Concatenate the forward differences dy and dx on axis 1; both are 0 at the far border."""
    dy = functional.pad(images[..., 1:, :] - images[..., :-1, :], (0, 0, 0, 1))
    dx = functional.pad(images[..., 1:] - images[..., :-1], (0, 1))
    return torch.cat([dy, dx], 1)


def solve_screened_poisson(
    gradient_targets: Tensor, gradient_weights: Tensor, data_targets: Tensor, data_weights: Tensor
) -> Tensor:
    """Minimise `Σ gradient_weights (∇x − gradient_targets)² + Σ data_weights (x − data_targets)²`.

    x has shape `(n, channels, rows, cols)`, and `gradient_targets` twice its channels. The channels
    share the weights, of which `gradient_weights` has two planes and `data_weights` one.
    """
    # The condition number reaches 1e7, so the residual needs double precision.
    data_weights, gradient_weights = data_weights.double(), gradient_weights.double()
    dy_weights = functional.pad(gradient_weights[:, :1, :-1], (0, 0, 0, 1))
    dx_weights = functional.pad(gradient_weights[:, 1:, :, :-1], (0, 1))

    def compute_residual(solution: Tensor) -> Tensor:
        dy, dx = (gradient_targets - compute_differences(solution)).chunk(2, 1)
        dy, dx = dy_weights * dy, dx_weights * dx
        return data_weights * (data_targets - solution) - dy + dy.roll(1, 2) - dx + dx.roll(1, 3)

    with torch.no_grad():
        # Multigrid is several times faster on a CPU, and the dense blocks suit a GPU.
        make_solver = make_direct_solver if data_weights.is_cuda else make_multigrid_solver
        solve_system = make_solver(dy_weights, dx_weights, data_weights)
        solution = data_targets + solve_system(compute_residual(data_targets.double()))
    return _ImplicitGradient.apply(compute_residual(solution), solution, solve_system).float()


def make_multigrid_solver(
    dy_weights: Tensor, dx_weights: Tensor, data_weights: Tensor
) -> LinearMap:
    """Return the inverse of the problem's matrix, by the solver that inference uses."""
    solvers, zeros = [], np.zeros(data_weights.shape[2:], np.float32)
    for dy, dx, mass in torch.cat([dy_weights, dx_weights, data_weights], 1).detach().numpy():
        stencil = Stencil.zeros(mass.shape, 1, cross=True)
        stencil.mass[:], stencil.get_couplings(1, 0)[:], stencil.get_couplings(0, 1)[:] = (
            mass,
            dy,
            dx,
        )
        solvers.append(Solver(stencil))

    def solve_system(rhs: Tensor) -> Tensor:
        solutions = [
            [solver.solve(plane, zeros, MULTIGRID_ITERATIONS) for plane in planes]
            for solver, planes in zip(solvers, rhs.float().numpy(), strict=True)
        ]
        return torch.from_numpy(np.array(solutions, np.float64))

    return solve_system


def make_direct_solver(dy_weights: Tensor, dx_weights: Tensor, data_weights: Tensor) -> LinearMap:
    """Return the inverse of the problem's matrix, with a dense block for each row of pixels."""
    diagonal = data_weights + dy_weights + dy_weights.roll(1, 2)
    blocks = torch.diag_embed(diagonal + dx_weights + dx_weights.roll(1, 3))[:, 0]
    for offset in (-1, 1):
        blocks.diagonal(offset, 2, 3).copy_(-dx_weights[:, 0, :, :-1])
    solve_blocks = _factorise_blocks(blocks, torch.diag_embed(-dy_weights[:, 0]))
    return lambda rhs: solve_blocks(rhs.movedim(1, 3)).movedim(3, 1)


class _ImplicitGradient(torch.autograd.Function):
    """The residual is 0 at the solution, so the solution changes by `A⁻¹` times its change."""

    @staticmethod
    def forward(ctx: Any, residual: Tensor, solution: Tensor, solve_system: LinearMap) -> Tensor:
        ctx.solve_system = solve_system
        return solution.clone()

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return ctx.solve_system(gradients[0]), None, None


def _factorise_blocks(diagonal: Tensor, upper: Tensor) -> LinearMap:
    """Return a solver for a positive definite block tridiagonal matrix, by cyclic reduction.

    Both arguments have shape `(n, block_count, size, size)`, and the last `upper` block is 0.
    Each level eliminates all odd blocks at once, so a GPU launches few kernels.
    """
    block_count = diagonal.shape[1]
    identity = torch.eye(diagonal.shape[2], dtype=diagonal.dtype, device=diagonal.device)

    def invert_blocks(blocks: Tensor) -> Tensor:
        factors = torch.linalg.cholesky_ex(blocks).L
        whiteners = torch.linalg.solve_triangular(factors, identity.expand_as(blocks), upper=False)
        return whiteners.mT @ whiteners

    if block_count == 1:
        return invert_blocks(diagonal).matmul
    padding = (0, 0, 0, 0, 0, block_count % 2)
    if block_count % 2:
        diagonal = torch.cat([diagonal, identity.expand_as(diagonal[:, :1])], 1)
        upper = functional.pad(upper, padding)
    inverse = invert_blocks(diagonal[:, 1::2])
    before, after = upper[:, ::2], upper[:, 1::2]
    left, right = before @ inverse, after.mT @ inverse
    schur_complement = diagonal[:, ::2] - left @ before.mT - (right @ after).roll(1, 1)
    solve_even_blocks = _factorise_blocks(schur_complement, -(left @ after))

    def solve_blocks(rhs: Tensor) -> Tensor:
        rhs = functional.pad(rhs, padding)
        odd_rhs = rhs[:, 1::2]
        even = solve_even_blocks(rhs[:, ::2] - left @ odd_rhs - (right @ odd_rhs).roll(1, 1))
        odd = inverse @ odd_rhs - left.mT @ even - right.mT @ even.roll(-1, 1)
        return torch.stack([even, odd], 2).flatten(1, 2)[:, :block_count]

    return solve_blocks
