"""Levin and Weiss's derivative filters, and annotations as constraints on their responses.

Maps of shape `(4, rows, cols)` hold the responses of `dy`, `dx`, `dyy` and `dxx`.
"""

from typing import NamedTuple

import numpy as np

from refsep.guided.annotations.rasteriser import REFLECTION, Guidance
from refsep.guided.baselines.config import GmmFConfig, LevinWeissConfig
from refsep.numerics.stencil import MARGIN, Stencil, get_offset_index
from refsep.utils.kernels import compile_kernel

_TAPS = np.array([[-1, 1, 0], [1, -2, 1]], np.float32)  # The first and the second difference.


class FilterConstraints(NamedTuple):
    """The annotated filters, as flat indices, and the reflection's target responses there."""

    indices: np.ndarray
    targets: np.ndarray
    confidence: np.ndarray

    def add_weights(
        self,
        weights: np.ndarray,
        weighted_targets: np.ndarray,
        responses: np.ndarray,
        config: LevinWeissConfig | GmmFConfig,
        scale: float,
        convex: bool = False,
    ) -> None:
        """Add the IRLS form of `scale · λ Σ ρ(response − target)` at the map `responses`."""
        errors = responses.ravel()[self.indices] - self.targets
        values = config.penalty.compute_irls_weights(errors, config.irls_epsilon, convex=convex)
        values *= scale * config.label_weight * self.confidence
        weights.ravel()[self.indices] += values
        weighted_targets.ravel()[self.indices] += values * self.targets

    def compute_cost(self, responses: np.ndarray, config: LevinWeissConfig | GmmFConfig) -> float:
        """Return `λ Σ ρ(response − target)` at the map `responses`."""
        errors = responses.ravel()[self.indices].astype(np.float64) - self.targets
        return float(config.label_weight * self.confidence @ config.penalty.evaluate(errors))


def make_filter_constraints(
    grey: np.ndarray, guidance: Guidance, *, use_picks: bool = True
) -> FilterConstraints:
    """A stroke sets the other layer's responses to 0; a pick gives those inside its square."""
    observed = apply_filters(grey)
    targets, confidence = np.zeros((2, *observed.shape), np.float32)
    if use_picks and guidance.picks:
        # Detail finer than a large pick's cells is divided in proportion to its contrasts.
        fraction = guidance.contrasts[1] / (guidance.contrasts.sum(axis=0) + np.float32(1e-12))
        residual = observed[:2] - guidance.gradients.sum(axis=0)
        targets[:2] = guidance.gradients[1] + fraction * residual
        confidence[:2] = np.sqrt(np.minimum(guidance.coverage, 1))
        targets[2, 1:], targets[3, :, 1:] = np.diff(targets[0], axis=0), np.diff(targets[1])
        confidence[2, 1:] = np.minimum(confidence[0, 1:], confidence[0, :-1])
        confidence[3, :, 1:] = np.minimum(confidence[1, :, 1:], confidence[1, :, :-1])
    # A pick resolves crossing edges more exactly than a stroke over them does.
    rows, cols = np.nonzero(guidance.get_stroke_mask())
    stroked = np.s_[:, rows, cols]
    stroke_targets = observed[stroked] * (guidance.label_map[rows, cols] == REFLECTION)
    is_picked = confidence[stroked] > 0
    targets[stroked] = np.where(is_picked, targets[stroked], stroke_targets)
    confidence[stroked] = np.where(is_picked, confidence[stroked], 1)
    indices = np.flatnonzero(confidence)
    return FilterConstraints(indices, targets.ravel()[indices], confidence.ravel()[indices])


def apply_filters(image: np.ndarray) -> np.ndarray:
    """Return every filter's response; 0 where a filter extends outside the image."""
    responses = np.zeros((4, *image.shape), np.float32)
    fill_responses(np.ascontiguousarray(image, np.float32), responses)
    return responses


@compile_kernel
def fill_responses(image: np.ndarray, responses: np.ndarray) -> None:
    """Write the responses of the filters that lie inside `image`."""
    row_count, col_count = image.shape
    for row in range(row_count):
        for col in range(col_count - 1):
            responses[1, row, col] = image[row, col + 1] - image[row, col]
        for col in range(col_count - 2):
            responses[3, row, col + 1] = responses[1, row, col + 1] - responses[1, row, col]
    for row in range(row_count - 1):
        for col in range(col_count):
            responses[0, row, col] = image[row + 1, col] - image[row, col]
        for col in range(col_count if row else 0):
            responses[2, row, col] = responses[0, row, col] - responses[0, row - 1, col]


@compile_kernel
def add_filter_terms(
    stencil: Stencil, rhs: np.ndarray, weights: np.ndarray, weighted_targets: np.ndarray
) -> None:
    """Add `Σ weight·(response − target)²` to the system, given `weights · targets` as well."""
    couplings, _, _, radius, diagonal_radius = stencil
    row_count, col_count = rhs.shape
    for row in range(row_count):
        for plane in range(4):
            order, dy, dx = plane // 2 + 1, 1 - plane % 2, plane % 2
            if row + order * dy >= row_count:
                continue
            # The filters whose first tap is in `row`. Unsigned indices let the loops vectorise.
            cols = range(np.uint64(max(col_count - order * dx, 0)))
            source_row, source = row + (order - 1) * dy, np.uint64((order - 1) * dx)
            for first in range(order + 1):
                tap, target_row = _TAPS[order - 1, first], row + first * dy
                target = np.uint64(first * dx)
                for col in cols:
                    value = weighted_targets[plane, source_row, source + col]
                    rhs[target_row, target + col] += tap * value
                target += np.uint64(MARGIN)
                # The taps sum to 0, so the squared response is −Σ tᵢ tⱼ (xᵢ − xⱼ)² over i < j.
                for distance in range(1, order + 1 - first):
                    offset = get_offset_index(radius, diagonal_radius, distance * dy, distance * dx)
                    coefficient = -tap * _TAPS[order - 1, first + distance]
                    for col in cols:
                        value = weights[plane, source_row, source + col]
                        couplings[target_row, offset, target + col] += coefficient * value
