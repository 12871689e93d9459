"""Quadratic polynomials over the frame, which describe a spatially varying mixing matrix."""

import numpy as np

TERM_COUNT = 6


def evaluate_polynomial_basis(y: np.ndarray, x: np.ndarray) -> np.ndarray:
    """`(TERM_COUNT, ...)` at positions from -1 to 1. All terms but the first have zero mean."""
    return np.stack(np.broadcast_arrays(np.ones_like(y), y, x, y * y - 1 / 3, x * y, x * x - 1 / 3))


def make_constant_polynomials(values: np.ndarray) -> np.ndarray:
    """The coefficients, along a new last axis, of surfaces that are `values` everywhere."""
    return values[..., None] * np.eye(TERM_COUNT)[0]
