"""The stencil and its solver against dense matrices."""

import numpy as np
import pytest

from refsep.numerics import multigrid
from refsep.numerics.gradients import compute_forward_differences
from refsep.numerics.multigrid import Solver
from refsep.numerics.screened_poisson import ScreenedPoissonProblem, interpolate_harmonic
from refsep.numerics.stencil import Stencil

SHAPES = [(11, 13), (8, 16), (1, 30), (19, 1), (3, 35), (3, 71)]
KINDS = [(1, True), (2, True), (2, False), (7, False)]


def make_random_system(shape, radius, cross, mass=0.01):
    rng = np.random.default_rng(radius)
    stencil, dense = Stencil.zeros(shape, radius, cross=cross), np.zeros((np.prod(shape),) * 2)
    for first, second in zip(*np.triu_indices(len(dense), 1), strict=True):
        (row, other_row), (col, other_col) = np.divmod([first, second], shape[1])
        dy, dx = other_row - row, other_col - col
        if max(dy, abs(dx)) <= radius and not (cross and dy and dx):
            coupling = stencil.get_couplings(dy, dx)[row, col] = rng.uniform(0.1, 1)
            dense[first, second] = dense[second, first] = -coupling
    stencil.mass[:] = mass * rng.random(shape)
    return stencil, dense + np.diag(stencil.mass.ravel() - dense.sum(axis=1))


def convert_to_dense(stencil):
    impulses = np.eye(stencil.mass.size).reshape(-1, *stencil.shape)
    return np.array([stencil.multiply(impulse).ravel() for impulse in impulses])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("radius", "cross"), KINDS)
def test_stencil_multiplies_coarsens_and_solves_like_its_matrix(shape, radius, cross, monkeypatch):
    stencil, dense = make_random_system(shape, radius, cross)
    np.testing.assert_allclose(convert_to_dense(stencil), dense, atol=1e-4)

    blocks = np.kron(*(np.repeat(np.eye((n + 1) // 2), 2, axis=0)[:n] for n in shape))
    actual = convert_to_dense(stencil.coarsen())
    np.testing.assert_allclose(actual, blocks.T @ dense @ blocks, atol=1e-3)

    expected = np.random.default_rng(0).random(shape)
    rhs = (dense @ expected.ravel()).reshape(shape)
    for max_flops in (multigrid.MAX_CHOLESKY_FLOPS, 0):
        monkeypatch.setattr(multigrid, "MAX_CHOLESKY_FLOPS", max_flops)
        actual = Solver(stencil).solve(rhs, np.zeros(shape), 30)
        np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_extra_iterations_keep_the_solution_of_a_singular_system():
    stencil = make_random_system((11, 13), 2, False, mass=0)[0]
    expected = np.random.default_rng(0).random(stencil.shape, np.float32)
    for initial in (np.zeros(stencil.shape), expected + 1):
        actual = Solver(stencil).solve(stencil.multiply(expected), initial, 100)
        assert np.std(actual - expected) < 1e-4


def test_a_zero_matrix_leaves_the_initial_values():
    initial = np.random.default_rng(0).random((9, 9), np.float32)
    actual = Solver(Stencil.zeros((9, 9), 1)).solve(np.zeros((9, 9)), initial, 5)
    np.testing.assert_array_equal(actual, initial)


def test_extra_operator_is_part_of_the_system():
    stencil, dense = make_random_system((11, 13), 2, False)
    vector, expected = np.random.default_rng(0).normal(size=(2, 11, 13))
    rhs = (dense @ expected.ravel()).reshape(11, 13) + vector * np.vdot(vector, expected)
    actual = Solver(stencil).solve(rhs, 0 * rhs, 30, 0, lambda x: vector * np.vdot(vector, x))
    np.testing.assert_allclose(actual, expected, atol=1e-3)


@pytest.mark.parametrize("size", [40, 640])
def test_convergence_rate_is_independent_of_the_size(size):
    stencil = Stencil.zeros((size, size), 1, cross=True)
    stencil.get_couplings(1, 0)[:-1] = stencil.get_couplings(0, 1)[:, :-1] = 1
    expected = np.add.outer(np.linspace(0, 1, size), np.linspace(0, 1, size) ** 2)
    actual = Solver(stencil).solve(stencil.multiply(expected), 0 * expected, 6)
    assert np.std(actual - expected) < 1e-3


def test_screened_poisson_solution_is_the_least_squares_fit():
    rng = np.random.default_rng(0)
    targets, weights = rng.random((2, 2, 11, 13))
    data_targets, data_weights = rng.random((2, 11, 13))
    impulses = np.eye(11 * 13).reshape(-1, 11, 13)
    differences = np.array([compute_forward_differences(impulse).ravel() for impulse in impulses])
    matrix = differences * weights.ravel() @ differences.T + np.diag(data_weights.ravel())
    rhs = differences @ (weights * targets).ravel() + (data_weights * data_targets).ravel()
    problem = ScreenedPoissonProblem(targets[:, None], weights, data_targets[None], data_weights)
    actual = problem.solve(data_targets[None])
    np.testing.assert_allclose(actual.ravel(), np.linalg.solve(matrix, rhs), atol=1e-3)


def test_interpolate_harmonic_fills_a_hole_in_a_ramp():
    ramp = np.add.outer(np.linspace(0, 1, 90), np.linspace(0, 1, 70))[None]
    known = np.pad(np.zeros((70, 50)), 10, constant_values=1)
    actual = interpolate_harmonic(ramp * known, 1000 * known, ramp * known)
    np.testing.assert_allclose(actual, ramp, atol=1e-3)
