"""GMM-C and GMM-F: separation with the patch prior (Springer and Weiss, sections 6 and 7)."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from refsep.guided.baselines.config import GmmCConfig, GmmFConfig
from refsep.guided.baselines.filters import (
    FilterConstraints,
    add_filter_terms,
    apply_filters,
    make_filter_constraints,
)
from refsep.guided.baselines.patch_terms import RADIUS, add_patch_terms
from refsep.guided.baselines.pick_terms import PickTerm, compute_stencil_entries, make_pick_term
from refsep.guided.baselines.problem import Problem
from refsep.numerics.multigrid import Solver
from refsep.numerics.stencil import Stencil
from refsep.prior.assignment import UNASSIGNED, get_assigner
from refsep.prior.mixture import Prior
from refsep.prior.patches import PATCH_SIZE, get_patch_view
from refsep.utils.parallel import limit_blas_threads
from refsep.utils.progress import Progress, ignore_progress

# The preconditioner lacks the terms of picks that exceed the stencil, so they need more iterations.
LARGE_PICK_ITERATION_FACTOR = 5


@limit_blas_threads()
def maximise_epll(
    problem: Problem, prior: Prior, config: GmmFConfig, *, progress: Progress = ignore_progress
) -> np.ndarray:
    """Return the reflection that minimises `compute_cost`.

    A `GmmCConfig` selects GMM-C, and a `GmmFConfig` GMM-F.
    """
    reflection = problem.initial_reflection
    for iteration, iterate in enumerate(iterate_epll(problem, prior, config), 1):
        reflection = iterate
        progress(iteration / config.outer_iterations)
    return reflection


def iterate_epll(problem: Problem, prior: Prior, config: GmmFConfig) -> Iterator[np.ndarray]:
    """Yield the reflection after each of `config.outer_iterations`.

    An iteration assigns every patch of both layers to its most probable component, then solves the
    resulting linear system.
    """
    grey, reflection, scales = problem.grey, problem.initial_reflection, problem.scales
    constraints, pick_terms = _make_annotation_terms(problem, prior, config)
    stencil = Stencil.zeros(grey.shape, RADIUS)
    pick_entries = compute_stencil_entries([t for t in pick_terms if not t.averages], stencil)
    pick_rhs = np.zeros(grey.shape)
    for term in pick_terms:
        term.add_force(pick_rhs, term.mean)
    extra_operator, cg_iterations = None, config.cg_iterations
    if large_terms := [term for term in pick_terms if term.averages]:
        extra_operator = partial(_multiply_pick_terms, large_terms)
        cg_iterations *= LARGE_PICK_ITERATION_FACTOR

    assigner = get_assigner(prior)
    labels = np.full((2, grey.shape[0] - RADIUS, grey.shape[1] - RADIUS), UNASSIGNED, np.int32)
    for iteration in range(config.outer_iterations):
        layers = np.array([scales[0] * (grey - reflection), scales[1] * reflection])
        count = 1 if iteration == 0 and np.array_equal(*layers) else 2
        assigner.update_labels(layers[:count], labels[:count], config.shortlist_length)
        labels[count:] = labels[0]
        add_patch_terms(stencil, prior, labels[0], scales[0] ** 2, overwrite=True)
        rhs = pick_rhs + stencil.multiply(grey)
        add_patch_terms(stencil, prior, labels[1], scales[1] ** 2)
        np.add.at(stencil.couplings.ravel(), *pick_entries)
        if len(constraints.indices):
            weights, weighted_targets = np.zeros((2, 4, *grey.shape), np.float32)
            responses = apply_filters(reflection)
            constraints.add_weights(weights, weighted_targets, responses, config, scales[1])
            add_filter_terms(stencil, rhs, weights, weighted_targets)
        solution = Solver(stencil).solve(rhs, reflection, cg_iterations, 0.0, extra_operator)
        reflection = problem.restore_mean(solution)
        yield reflection


def compute_cost(
    problem: Problem, prior: Prior, config: GmmFConfig, reflection: np.ndarray
) -> float:
    """Return the paper's `J_C` at `reflection` in nats, or GMM-F's cost for a `GmmFConfig`.

    That is the negative log likelihood of all patches of both layers under the whole mixture, plus
    the annotation terms. The posterior's normaliser, which depends only on the image, is omitted.
    """
    layers = problem.grey - reflection, reflection
    cost = 0.0
    for layer, scale in zip(layers, problem.scales, strict=True):
        patches = get_patch_view(scale * layer).reshape(-1, PATCH_SIZE, PATCH_SIZE)
        cost -= prior.log_likelihood(patches).sum()
    constraints, pick_terms = _make_annotation_terms(problem, prior, config)
    cost += problem.scales[1] * constraints.compute_cost(apply_filters(reflection), config)
    return float(cost + sum(term.compute_distance(reflection) for term in pick_terms) / 2)


def _make_annotation_terms(
    problem: Problem, prior: Prior, config: GmmFConfig
) -> tuple[FilterConstraints, list[PickTerm]]:
    grey, guidance = problem.grey, problem.guidance
    if not isinstance(config, GmmCConfig):
        return make_filter_constraints(grey, guidance), []
    # This keeps the term's strength relative to the stiffer layer's prior.
    weight = config.pick_weight * max(problem.scales) ** 2
    pick_terms = [
        make_pick_term(pick, grey, guidance.grid, prior, weight) for pick in guidance.picks
    ]
    return make_filter_constraints(grey, guidance, use_picks=False), pick_terms


def _multiply_pick_terms(terms: list[PickTerm], image: np.ndarray) -> np.ndarray:
    product = np.zeros(image.shape)
    for term in terms:
        term.add_force(product, term.observe(image))
    return product
