import pytest

torch = pytest.importorskip("torch", reason="training needs the train extra")

from refsep.training import poisson  # noqa: E402


def solve_dense(gradient_targets, gradient_weights, data_targets, data_weights):
    batch_size, channel_count, rows, cols = data_targets.shape
    basis = torch.eye(rows * cols).view(-1, 1, rows, cols)
    differences = poisson.compute_differences(basis).flatten(1)
    matrix = differences * gradient_weights.flatten(1)[:, None] @ differences.T
    targets = gradient_targets.view(batch_size, 2, channel_count, rows, cols).transpose(1, 2)
    rhs = (targets * gradient_weights[:, None]).flatten(2) @ differences.T
    rhs = rhs + (data_targets * data_weights).flatten(2)
    solution = torch.linalg.solve(matrix + torch.diag_embed(data_weights.flatten(1)), rhs.mT)
    return solution.mT.reshape(data_targets.shape)


@pytest.mark.parametrize("solver", [poisson.make_multigrid_solver, poisson.make_direct_solver])
@pytest.mark.parametrize(("channel_count", "shape"), [(1, (2, 3)), (3, (7, 5)), (1, (10, 12))])
def test_solution_and_gradients_match_a_dense_solver(solver, channel_count, shape, monkeypatch):
    monkeypatch.setattr(poisson, "make_multigrid_solver", solver)
    torch.manual_seed(0)
    counts = 2 * channel_count, 2, channel_count, 1
    terms = [(torch.rand(2, count, *shape) + 0.1).requires_grad_() for count in counts]
    actual, expected = poisson.solve_screened_poisson(*terms), solve_dense(*terms)
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)
    gradients = (torch.autograd.grad(x.square().sum(), terms) for x in (actual, expected))
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)
