"""Weighted least-squares reconstruction of an image from target gradients and values."""

from typing import NamedTuple

import numpy as np

from refsep.numerics.multigrid import Solver
from refsep.numerics.stencil import Stencil
from refsep.utils.parallel import thread_map

MAX_CG_ITERATIONS = 60
TOLERANCE = 3e-5  # The RMS of an update, where white is 1.


class ScreenedPoissonProblem(NamedTuple):
    """The sum of the weighted squared errors of the forward differences and of the values."""

    gradient_targets: np.ndarray  # (2, channels, rows, cols): dy, dx
    gradient_weights: np.ndarray  # (2, rows, cols)
    data_targets: np.ndarray  # (channels, rows, cols)
    data_weights: np.ndarray  # (rows, cols)

    def solve(self, initial: np.ndarray, tolerance: float = TOLERANCE) -> np.ndarray:
        """Return the `(channels, rows, cols)` minimiser.

        The iteration starts from `initial`, and stops when an update's RMS is below `tolerance`.
        """
        stencil = Stencil.zeros(self.data_weights.shape, 1, cross=True)
        stencil.mass[:] = self.data_weights
        dy_weights, dx_weights = stencil.get_couplings(1, 0), stencil.get_couplings(0, 1)
        dy_weights[:-1] = self.gradient_weights[0, :-1]
        dx_weights[:, :-1] = self.gradient_weights[1, :, :-1]
        solver = Solver(stencil)

        def solve_channel(channel: int) -> np.ndarray:
            dy = self.gradient_targets[0, channel] * dy_weights
            dx = self.gradient_targets[1, channel] * dx_weights
            rhs = self.data_weights * self.data_targets[channel] - dy - dx
            rhs[1:] += dy[:-1]
            rhs[:, 1:] += dx[:, :-1]
            return solver.solve(rhs, initial[channel], MAX_CG_ITERATIONS, tolerance)

        return np.array(thread_map(solve_channel, range(len(initial))))


def interpolate_harmonic(
    data_targets: np.ndarray, data_weights: np.ndarray, initial: np.ndarray
) -> np.ndarray:
    """Return the smoothest `(channels, rows, cols)` image that fits the weighted `data_targets`."""
    gradient_targets = np.zeros((2, *data_targets.shape), np.float32)
    gradient_weights = np.ones((2, *data_weights.shape), np.float32)
    problem = ScreenedPoissonProblem(gradient_targets, gradient_weights, data_targets, data_weights)
    return problem.solve(initial)
