"""Errors of estimated matrices and layers, with ICA's free scales removed."""

import numpy as np


def normalise_mixing_pair(
    estimate: np.ndarray, ground_truth: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Both matrices, with columns scaled so that rows sum to 1 if the truth's do, as in the paper.

    Otherwise, and if the estimate is singular, both get columns of unit length.
    """
    if np.allclose(ground_truth.sum(axis=1), 1) and np.linalg.matrix_rank(estimate) == 2:
        return estimate * np.linalg.solve(estimate, np.ones(2)), ground_truth
    return estimate / np.linalg.norm(estimate, axis=0), ground_truth / np.linalg.norm(
        ground_truth, axis=0
    )


def compute_matrix_error(estimate: np.ndarray, ground_truth: np.ndarray) -> float:
    """The largest difference of two entries, after `normalise_mixing_pair`."""
    return float(np.abs(np.subtract(*normalise_mixing_pair(estimate, ground_truth))).max())


def fit_affine(layer: np.ndarray, ground_truth: np.ndarray) -> np.ndarray:
    """The layer with the gain and offset that bring it closest to the truth."""
    centred = layer - layer.mean(dtype=float)
    return ground_truth.mean() + centred * np.vdot(centred, ground_truth) / (
        np.vdot(centred, centred) + 1e-30
    )


def fit_gain(layer: np.ndarray, ground_truth: np.ndarray) -> np.ndarray:
    """The layer with the gain that brings it closest to the truth."""
    layer = layer.astype(float)
    return layer * np.vdot(layer, ground_truth) / (np.vdot(layer, layer) + 1e-30)


def compute_rms(difference: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(difference))))


def compute_amari_error(estimate: np.ndarray, ground_truth: np.ndarray) -> float:
    """Amari's distance as Bach and Jordan scale it: 0 for a match, at most 1 for two sources."""
    mixed = np.abs(np.linalg.solve(estimate, ground_truth))
    excess = [(mixed.sum(axis) / mixed.max(axis) - 1).sum() for axis in (0, 1)]
    return float(sum(excess) / (2 * len(mixed)))
