"""The methods under the paper's symmetric model, on sums of two grey crops."""

import dataclasses

import numpy as np
import pytest

import refsep
from refsep.evaluation.pick_simulator import sample_edge_locations, simulate_picks
from refsep.guided.baselines.config import GmmCConfig, GmmFConfig
from refsep.guided.baselines.epll import compute_cost, iterate_epll, maximise_epll
from refsep.guided.baselines.problem import Problem
from refsep.guided.candidates import extract_patch
from refsep.guided.methods import METHODS, METHODS_WITH_PRIOR, PUBLISHED_METHODS
from tests.guided.baselines.reference_gmm import solve_reference_gmm_c

PRIOR = refsep.load_prior(50)


def estimate_reflection(image, annotations, method="gmm-c"):
    prior = PRIOR if method in METHODS_WITH_PRIOR else None
    layers = refsep.separate(image, annotations, method=method, reflection_share=0.5, prior=prior)
    np.testing.assert_allclose(layers.transmission + layers.reflection, image, atol=1e-6)
    return layers.reflection


def simulate_edge_picks(mixture, size):
    rng, image = np.random.default_rng(0), mixture.image
    locations = [(row, col, size) for row, col, _ in sample_edge_locations(image, 2, rng)]
    return simulate_picks(image, image - mixture.reflection, locations, rng, prior=PRIOR)


@pytest.mark.parametrize("method", PUBLISHED_METHODS)
@pytest.mark.parametrize(("kind", "min_gain"), [("picks", 2.0), ("strokes", 0.5)])
def test_every_method_gains_from_either_kind_of_annotation(mixtures, method, kind, min_gain):
    gains = []
    for mixture in mixtures:
        actual = estimate_reflection(mixture.image, getattr(mixture, kind), method)
        assert actual.mean() == pytest.approx(mixture.image.mean() / 2, abs=1e-5)
        gains.append(mixture.compute_psnr(actual) - mixture.compute_psnr(mixture.image / 2))
    assert np.mean(gains) > min_gain


def test_gmm_c_is_as_accurate_as_the_reference(mixtures):
    differences = [
        mixture.compute_psnr(estimate_reflection(mixture.image, mixture.picks))
        - mixture.compute_psnr(solve_reference_gmm_c(mixture.image, mixture.picks, PRIOR))
        for mixture in mixtures
    ]
    assert np.mean(differences) > -0.5


def test_one_converged_iteration_equals_the_reference_when_no_component_is_skipped(mixtures):
    weights, covariances = PRIOR.weights[:4], PRIOR.covariances[:4]
    prior, image = refsep.Prior(weights / weights.sum(), covariances), mixtures[0].image
    picks = [refsep.candidates(image, row, 16, prior=prior)[1] for row in (8, 12, 30)]
    config = GmmCConfig(outer_iterations=1, cg_iterations=100)
    actual = maximise_epll(Problem.from_sum(image, picks), prior, config)
    np.testing.assert_allclose(actual, solve_reference_gmm_c(image, picks, prior, 1), atol=2e-3)


@pytest.mark.parametrize("kind", ["picks", "large picks", "strokes"])
def test_each_iteration_lowers_the_cost(mixtures, kind):
    config = GmmFConfig() if kind == "strokes" else GmmCConfig()
    for mixture in mixtures:
        is_large = kind == "large picks"
        annotations = simulate_edge_picks(mixture, 16) if is_large else getattr(mixture, kind)
        problem = Problem.from_sum(mixture.image, annotations)
        iterates = [problem.initial_reflection, *iterate_epll(problem, PRIOR, config)]
        costs = [compute_cost(problem, PRIOR, config, iterate) for iterate in iterates]
        assert len(costs) == 7
        assert np.all(np.diff(costs) < 0)


def test_cost_of_one_patch_is_the_papers_formula(mixtures):
    image, reflection = mixtures[0].image[:8, :8], mixtures[0].reflection[:8, :8]
    pick = refsep.candidates(image, 3, 3, prior=PRIOR)[0]
    error = (reflection - pick.reflection).ravel()
    precision = PRIOR.pixel_precisions[list(pick.components)].sum(axis=0)
    log_likelihood = PRIOR.log_likelihood([reflection, image - reflection]).sum()
    problem, config = Problem.from_sum(image, [pick]), GmmCConfig(pick_weight=3)
    actual = compute_cost(problem, PRIOR, config, reflection)
    assert actual == pytest.approx(3 / 2 * error @ precision @ error - log_likelihood, abs=0.05)


@pytest.mark.parametrize("method", PUBLISHED_METHODS)
def test_swapping_the_picks_swaps_the_layers(mixtures, method):
    image, picks = mixtures[0].image, mixtures[0].picks
    swapped = estimate_reflection(image, [pick.swapped() for pick in picks], method)
    assert np.std(image - swapped - estimate_reflection(image, picks, method)) < 0.1 * image.std()


@pytest.mark.parametrize("size", [8, 16, 32])
@pytest.mark.parametrize("changes", [{}, {"prior_hash": "another"}, {"components": (0, 999)}])
def test_gmm_c_honours_a_pick_of_any_size_and_prior(mixtures, size, changes):
    ratios = []
    for mixture in mixtures:
        pick = dataclasses.replace(simulate_edge_picks(mixture, size)[0], **changes)
        error, initial_error = (
            np.std(extract_patch(reflection, pick.row, pick.col, size) - pick.reflection)
            for reflection in (estimate_reflection(mixture.image, [pick]), mixture.image / 2)
        )
        ratios.append(error / initial_error)
    # The term is soft along the directions in which the posterior is broad.
    assert np.median(ratios) < (0.3 if size == 8 or changes else 0.5)


@pytest.mark.parametrize("method", METHODS)
def test_colour_follows_the_grey_result(mixtures, method):
    image, picks = mixtures[0].image, mixtures[0].picks
    colour = estimate_reflection(np.dstack([image] * 3), picks, method)
    assert np.abs(colour - estimate_reflection(image, picks, method)[..., None]).mean() < 0.02


def test_a_clear_annotation_sets_the_level(mixtures):
    annotations = [*mixtures[0].picks, refsep.Clear([(30, 10)], 3)]
    actual = estimate_reflection(mixtures[0].image, annotations, "lw")
    assert np.abs(actual[29:32, 9:12]).max() < 1e-3
