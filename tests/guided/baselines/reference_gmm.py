"""GMM-C in plain NumPy and SciPy, with exact scoring and a banded Cholesky solve."""

import numpy as np
from scipy.linalg import solveh_banded

from refsep.guided.annotations import Pick, get_patch_slices
from refsep.prior.mixture import Prior
from refsep.prior.patches import BASIS, get_patch_view


def solve_reference_gmm_c(
    image: np.ndarray,
    picks: list[Pick],
    prior: Prior,
    outer_iterations: int = 6,
    pick_weight: float = 1000,
) -> np.ndarray:
    """Return the reflection for 8×8 picks. The solve is fastest for a tall image."""
    y = image.astype(np.float64).ravel()
    indices = np.arange(y.size).reshape(image.shape)
    patches = get_patch_view(indices).reshape(-1, 64)
    precisions = BASIS.T @ prior.precisions @ BASIS
    first, second = np.triu_indices(64)
    x = y / 2
    for _ in range(outer_iterations):
        labels = (_find_best_components(layer[patches], prior) for layer in (y - x, x))
        band, rhs = np.zeros((7 * image.shape[1] + 8, y.size), order="F"), np.zeros(y.size)
        for patch, i, j in zip(patches, *labels, strict=True):
            precision = precisions[i] + precisions[j]
            band[patch[second] - patch[first], patch[first]] += precision[first, second]
            rhs[patch] += precisions[i] @ y[patch]
        for pick in picks:
            patch = indices[get_patch_slices(image.shape, pick.row, pick.col, 8)].ravel()
            precision = pick_weight * precisions[list(pick.components)].sum(axis=0)
            band[patch[second] - patch[first], patch[first]] += precision[first, second]
            rhs[patch] += precision @ pick.reflection.ravel()
        band[0, 0] *= 2  # Anchoring one pixel fixes the mean.
        x = solveh_banded(band, rhs, lower=True, overwrite_ab=True, check_finite=False)
    return (x - x.mean() + y.mean() / 2).reshape(image.shape)


def _find_best_components(patches: np.ndarray, prior: Prior) -> np.ndarray:
    coordinates = patches @ BASIS.T
    distances = [np.square(coordinates @ whitener.T).sum(axis=1) for whitener in prior.whiteners]
    return np.argmax(prior.log_peaks[:, None] - np.array(distances) / 2, axis=0)
