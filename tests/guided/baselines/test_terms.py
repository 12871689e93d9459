"""Each term of the published methods' linear systems against its dense form."""

import numpy as np
import pytest
from scipy.integrate import trapezoid

import refsep
from refsep.guided.annotations import get_patch_slices
from refsep.guided.annotations.grid import Grid
from refsep.guided.baselines.filters import add_filter_terms, apply_filters
from refsep.guided.baselines.patch_terms import add_patch_terms
from refsep.guided.baselines.penalty import Penalty
from refsep.guided.baselines.pick_terms import compute_stencil_entries, make_pick_term
from refsep.numerics.resampling import downsample_image
from refsep.numerics.stencil import Stencil
from refsep.prior.patches import BASIS, get_patch_view, to_coordinates

SHAPE = 11, 13
IMPULSES = np.eye(11 * 13, dtype=np.float32).reshape(-1, *SHAPE)


def assert_stencil_equals(stencil, expected):
    actual = np.array([stencil.multiply(impulse).ravel() for impulse in IMPULSES])
    np.testing.assert_allclose(actual, expected, atol=1e-5 * expected.max())


def test_filter_terms_are_the_normal_equations():
    weights, targets = np.random.default_rng(0).random((2, 4, *SHAPE), np.float32)
    filters = np.array([apply_filters(impulse).ravel() for impulse in IMPULSES])
    stencil, rhs = Stencil.zeros(SHAPE, 2, cross=True), np.zeros(SHAPE)
    add_filter_terms(stencil, rhs, weights, weights * targets)
    assert_stencil_equals(stencil, filters * weights.ravel() @ filters.T)
    np.testing.assert_allclose(rhs.ravel(), filters @ (weights * targets).ravel(), atol=1e-5)


def test_patch_terms_are_the_sum_of_the_patches_precisions():
    prior, stencil = refsep.load_prior(50), Stencil.zeros(SHAPE, 7)
    labels = np.random.default_rng(0).integers(50, size=(3, 4, 6), dtype=np.int32)
    add_patch_terms(stencil, prior, labels[2], 1)
    add_patch_terms(stencil, prior, labels[0], 1, overwrite=True)
    add_patch_terms(stencil, prior, labels[1], 4)

    precisions = BASIS.T @ np.linalg.inv(prior.covariances) @ BASIS
    expected = np.zeros((len(IMPULSES),) * 2)
    patches = get_patch_view(np.arange(len(IMPULSES)).reshape(SHAPE)).reshape(-1, 64)
    for patch, first, second, _ in zip(patches, *labels.reshape(3, -1), strict=True):
        expected[np.ix_(patch, patch)] += precisions[first] + 4 * precisions[second]
    assert_stencil_equals(stencil, expected)


@pytest.mark.parametrize(("size", "factor"), [(8, 1), (16, 2), (16, 1), (64, 2), (16, 4), (8, 4)])
def test_pick_term_is_the_posterior_gaussian_at_every_size(size, factor):
    rng, prior = np.random.default_rng(0), refsep.load_prior(50)
    image, reflection = rng.random((2, 80, 80))
    pick = refsep.candidates(image, 7 + size // 2, 3 + size // 2, size=size, prior=prior)[3]
    grid = Grid.from_factor(image.shape, factor)
    term = make_pick_term(pick, downsample_image(image, factor), grid, prior, 1.0)

    # The cells that both the pick and the grid resolve.
    side = min(8, size // factor)
    averaging = np.kron(*2 * [np.eye(side).repeat(8 // side, axis=1) * side / 8])
    averaging = (averaging - averaging.mean(axis=0)) @ BASIS.T
    covariance = np.linalg.inv(np.linalg.inv(prior.covariances[list(pick.components)]).sum(axis=0))
    square = reflection[get_patch_slices(image.shape, pick.row, pick.col, size)]
    error = averaging @ to_coordinates(downsample_image(square, size // 8) - pick.reflection)[0]
    expected = error @ np.linalg.pinv(averaging @ covariance @ averaging.T, 1e-10) @ error
    actual = term.compute_distance(downsample_image(reflection, factor))
    assert actual == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(("size", "factor"), [(8, 1), (16, 2), (8, 2), (8, 16)])
def test_stencil_entries_of_a_pick_equal_its_operator(size, factor):
    prior = refsep.load_prior(50)
    image = np.random.default_rng(0).random((11 * factor, 13 * factor))
    pick = refsep.candidates(image, 5 * factor, 6 * factor + 1, size=size, prior=prior)[0]
    grid, stencil = Grid.from_factor(image.shape, factor), Stencil.zeros(SHAPE, 7)
    term = make_pick_term(pick, downsample_image(image, factor), grid, prior, 2.0)
    np.add.at(stencil.couplings.ravel(), *compute_stencil_entries([term], stencil))
    expected = np.zeros(IMPULSES.shape)
    for output, impulse in zip(expected, IMPULSES, strict=True):
        term.add_force(output, term.observe(impulse))
    assert_stencil_equals(stencil, expected.reshape(len(IMPULSES), -1))


def test_penalty_fit_recovers_the_parameters_of_its_samples():
    rng = np.random.default_rng(0)
    values = rng.laplace(0, np.where(rng.random(20_000) < 0.7, 0.02, 0.2))
    np.testing.assert_allclose(Penalty.fit(values), (0.7, 0.02, 0.2), rtol=0.08)


def test_penalty_is_a_negative_log_density_with_the_irls_weights_as_its_slope():
    penalty, values = Penalty(), np.linspace(0, 1, 20_001)
    costs = penalty.evaluate(values)
    assert trapezoid(np.exp(-costs), values) == pytest.approx(0.5, rel=1e-3)
    slopes = values * penalty.compute_irls_weights(values, 1e-9)
    np.testing.assert_allclose(slopes[1:], np.gradient(costs, values)[1:], rtol=1e-3)
