"""Levin and Weiss's sparse penalty on filter responses."""

from typing import NamedTuple, Self

import numpy as np


class Penalty(NamedTuple):
    """`ρ`, the negative log density of a mixture of a narrow and a wide Laplacian.

    The defaults are fitted to BSDS300 train.
    """

    narrow_weight: float = 0.53679
    narrow_scale: float = 0.0099387
    wide_scale: float = 0.080659

    @classmethod
    def fit(cls, values: np.ndarray, iterations: int = 100) -> Self:
        """Return the maximum-likelihood penalty for `values`, by expectation-maximisation."""
        magnitudes = np.abs(values).ravel().astype(np.float64)
        penalty = cls(0.5, 0.0086, 0.078)  # Fixed, so that a fit does not depend on the defaults.
        for _ in range(iterations):
            narrow = penalty._compute_narrow_responsibility(magnitudes)
            scales = (float(np.average(magnitudes, weights=r)) for r in (narrow, 1 - narrow))
            penalty = cls(float(narrow.mean()), *scales)
        return penalty

    def evaluate(self, values: np.ndarray) -> np.ndarray:
        """Return `ρ` at each of `values`."""
        weight, narrow, wide = self
        return -np.logaddexp(
            np.log(weight / (2 * narrow)) - np.abs(values) / narrow,
            np.log((1 - weight) / (2 * wide)) - np.abs(values) / wide,
        )

    def compute_irls_weights(
        self, values: np.ndarray, irls_epsilon: float, *, convex: bool = False
    ) -> np.ndarray:
        """Return `ρ'(v) / v`, the curvature of the parabola that majorises `ρ` at each `v`.

        `convex` replaces the mixture by one Laplacian with its mean scale.
        """
        magnitudes = np.maximum(np.abs(values), irls_epsilon)
        weight, narrow, wide = self
        if convex:
            return 1 / (weight * narrow + (1 - weight) * wide) / magnitudes
        responsibility = self._compute_narrow_responsibility(magnitudes)
        return (1 / wide + (1 / narrow - 1 / wide) * responsibility) / magnitudes

    def _compute_narrow_responsibility(self, magnitudes: np.ndarray) -> np.ndarray:
        weight, narrow, wide = self
        odds = np.exp(np.maximum(magnitudes * (1 / wide - 1 / narrow), -30))
        odds *= weight / (1 - weight) * wide / narrow
        return odds / (1 + odds)
