"""LW: separation with a sparse prior on derivatives (Levin and Weiss, 2007)."""

import numpy as np

from refsep.guided.baselines.config import LevinWeissConfig
from refsep.guided.baselines.filters import (
    add_filter_terms,
    apply_filters,
    fill_responses,
    make_filter_constraints,
)
from refsep.guided.baselines.problem import Problem
from refsep.numerics.multigrid import Solver
from refsep.numerics.stencil import Stencil
from refsep.utils.parallel import make_chunk_slices, thread_map
from refsep.utils.progress import Progress, ignore_progress

CHUNK_RESPONSES = 1 << 16  # The temporary arrays stay in the cache.


def solve_levin_weiss(
    problem: Problem,
    config: LevinWeissConfig | None = None,
    *,
    progress: Progress = ignore_progress,
) -> np.ndarray:
    """Return the reflection `x` that minimises `Σ ρ(f·x) + ρ(f·(y − x)) + λ Σ ρ(f·x − target)`.

    Iteratively reweighted least squares first solves the convex problem with one Laplacian, then
    continues with the mixture.
    """
    config = config or LevinWeissConfig()
    observed = apply_filters(problem.grey)
    constraints = make_filter_constraints(problem.grey, problem.guidance)
    reflection = problem.initial_reflection
    stencil = Stencil.zeros(reflection.shape, 2, cross=True)
    iteration_count = config.convex_iterations + config.outer_iterations
    # Allocated once: for a large image, new arrays would cost page faults in every iteration.
    responses, weights, weighted_targets = np.zeros((3, *observed.shape), np.float32)
    for iteration in range(iteration_count):
        convex = iteration < config.convex_iterations
        fill_responses(reflection, responses)
        _fill_prior_weights(
            weights, weighted_targets, observed, responses, problem.scales, config, convex
        )
        constraints.add_weights(
            weights, weighted_targets, responses, config, problem.scales[1], convex
        )
        stencil.couplings.fill(0)
        rhs = np.zeros_like(reflection)
        add_filter_terms(stencil, rhs, weights, weighted_targets)
        reflection = Solver(stencil).solve(rhs, reflection, config.cg_iterations)
        progress((iteration + 1) / iteration_count)
    return problem.restore_mean(reflection)


def _fill_prior_weights(
    weights: np.ndarray,
    weighted_targets: np.ndarray,
    observed: np.ndarray,
    responses: np.ndarray,
    scales: tuple[float, float],
    config: LevinWeissConfig,
    convex: bool,
) -> None:
    """Write the IRLS weights of both layers' prior terms, and those weights times the targets."""

    def fill_chunk(chunk: slice) -> None:
        total, reflection = observed.ravel()[chunk], responses.ravel()[chunk]
        transmission_weights, reflection_weights = (
            scale**2
            * config.penalty.compute_irls_weights(
                scale * values, config.irls_epsilon, convex=convex
            )
            for scale, values in zip(scales, (total - reflection, reflection), strict=True)
        )
        np.add(transmission_weights, reflection_weights, out=weights.ravel()[chunk])
        np.multiply(transmission_weights, total, out=weighted_targets.ravel()[chunk])

    thread_map(fill_chunk, make_chunk_slices(responses.size, CHUNK_RESPONSES))
