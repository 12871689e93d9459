"""Gradient-domain compositing (Pérez et al. 2003) that does not spread outliers from its seam."""

import numpy as np

from refsep.numerics.gradients import compute_forward_differences
from refsep.numerics.screened_poisson import ScreenedPoissonProblem

# The seam starts weak, so that the first solutions follow the majority of it.
SEAM_WEIGHTS = (0.02, 0.15, 1.0)
MIN_RESIDUAL_SCALE = 0.05
OUTSIDE_WEIGHT = 10.0


def integrate_gradients(planes: np.ndarray, gradients: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return `planes`, `(channels, rows, cols)`, with `gradients` in `mask` and across its border.

    A difference across the border has a Cauchy loss. An object that the border cuts therefore
    ends there, where least squares would diffuse it into `mask`.
    """
    is_seam = compute_forward_differences(mask.astype(np.int8)) != 0
    if not is_seam.any():
        return planes
    gradients = np.where((is_seam | mask)[:, None], gradients, compute_forward_differences(planes))
    weights, solution = np.ones(is_seam.shape, np.float32), planes
    data_weights = np.float32(OUTSIDE_WEIGHT) * ~mask
    for seam_weight in SEAM_WEIGHTS:
        errors = np.moveaxis(compute_forward_differences(solution) - gradients, 1, -1)[is_seam]
        squared_errors = np.mean(errors**2, axis=1)
        squared_scale = 2 * np.median(squared_errors) + MIN_RESIDUAL_SCALE**2
        weights[is_seam] = seam_weight / (1 + squared_errors / squared_scale)
        solution = ScreenedPoissonProblem(gradients, weights, planes, data_weights).solve(solution)
    return np.where(mask, solution, planes)


def interpolate_into_mask(planes: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return `planes` with a smooth surface in `mask`, which ignores outliers on its border."""
    if mask.all():
        return planes
    initial = np.where(mask, np.median(planes[:, ~mask], axis=1)[:, None, None], planes)
    return integrate_gradients(initial, np.zeros((2, *planes.shape), np.float32), mask)
