"""Finite differences over the last two axes of an array."""

import numpy as np


def compute_forward_differences(planes: np.ndarray) -> np.ndarray:
    """Return `(dy, dx)` as float32 `(2, *planes.shape)`, with 0 where there is no next pixel."""
    differences = np.zeros((2, *planes.shape), np.float32)
    np.subtract(planes[..., 1:, :], planes[..., :-1, :], out=differences[0, ..., :-1, :])
    np.subtract(planes[..., 1:], planes[..., :-1], out=differences[1, ..., :-1])
    return differences


def compute_gradient_magnitude(planes: np.ndarray) -> np.ndarray:
    """Return the Euclidean norm of the central-difference gradient."""
    dy, dx = np.gradient(planes, axis=(-2, -1))
    return np.sqrt(dy * dy + dx * dx)
