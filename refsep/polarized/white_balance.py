"""Estimating changes of white balance between captures.

A capture's gain in one channel turns both layers' directions in that channel by the same factor.
So each channel is fitted alone, with the mixing of all channels and one free gain.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy import optimize

from refsep.polarized.gradient import MIN_PATCH_COUNT, Estimate
from refsep.polarized.patches import Moments, Patches, compute_dependence
from refsep.polarized.polynomials import evaluate_polynomial_basis
from refsep.polarized.warping import (
    apply_signed_power,
    compute_downsampling_factor,
    downsample_whole_blocks,
)

# At this size, JPEG's subsampled colour no longer biases the gains towards 1.
THUMBNAIL_PIXELS = 40_000
MAX_LOG_GAIN = 0.7
MIN_Z_SCORE = 4.5


class _ChannelTerms(NamedTuple):
    """One channel's patches, with the crosstalk that the estimate predicts for each."""

    moments: Moments
    first: np.ndarray
    second: np.ndarray
    log_levels: np.ndarray

    @classmethod
    def from_patches(cls, patches: Patches, estimate: Estimate, pair: tuple[int, int]) -> Self:
        basis = evaluate_polynomial_basis(*patches.positions.T)
        first, second = np.maximum(estimate.mixing_polynomials[list(pair)] @ basis, 0)
        ratio = np.divide(*patches.mean_levels) ** estimate.gamma
        return cls(
            patches.compute_moments(estimate.gamma),
            second[0] / first[0] * ratio,
            first[1] / second[1] / ratio,
            estimate.gamma * np.log(patches.colours[0, 0]),
        )


def estimate_channel_gains(
    images: np.ndarray, pair: tuple[int, int], estimate: Estimate
) -> np.ndarray | None:
    """Return `(captures, 3)` gains of aligned linear images, or None if none is significant.

    The gains are relative to green, and to the first capture of `pair`.
    """
    if images.shape[3] == 1:
        return None
    factor = compute_downsampling_factor(images.shape[1:], THUMBNAIL_PIXELS)
    linear_values = apply_signed_power(images, estimate.gamma)
    linear_values = np.array([downsample_whole_blocks(image, factor) for image in linear_values])
    thumbnails = apply_signed_power(linear_values[list(pair)], 1 / estimate.gamma)
    channels = [Patches(thumbnails[..., [channel]], (0, 1), estimate.gamma) for channel in range(3)]
    if min(map(len, channels)) < MIN_PATCH_COUNT:
        return None

    terms = [_ChannelTerms.from_patches(patches, estimate, pair) for patches in channels]
    centre = np.mean(np.concatenate([term.log_levels for term in terms]))

    def compute_costs(parameters: np.ndarray) -> np.ndarray:
        """`parameters` are a polynomial in the log level, then red's and blue's log gains."""
        costs = []
        for term, log_gain in zip(terms, (parameters[3], 0, parameters[4]), strict=True):
            gains = np.exp(
                log_gain + np.polyval(parameters[:3], term.log_levels - centre).clip(-1, 1)
            )
            costs.append(compute_dependence(term.moments, term.first * gains, term.second / gains))
        return np.concatenate(costs)

    def fit_parameters(start: np.ndarray, max_log_gain: float) -> np.ndarray:
        bounds = [(-0.1, 0.1), *2 * [(-0.5, 0.5)], *2 * [(-max_log_gain, max_log_gain)]]
        return optimize.minimize(
            lambda point: compute_costs(point).mean(), start, bounds=bounds, tol=1e-5
        ).x

    # The polynomial absorbs the tone curve's error, which would pass for a gain in a dark channel.
    without_gains = fit_parameters(np.zeros(5), 0)
    with_gains = fit_parameters(without_gains, MAX_LOG_GAIN)
    improvements = compute_costs(without_gains) - compute_costs(with_gains)
    z_score = improvements.mean() * np.sqrt(len(improvements)) / (improvements.std() + 1e-12)
    if not z_score > MIN_Z_SCORE:
        return None
    return _regress_gains(linear_values, pair, np.exp([with_gains[3], 0, with_gains[4]]))


def _regress_gains(
    linear_values: np.ndarray, pair: tuple[int, int], pair_gains: np.ndarray
) -> np.ndarray:
    """Each capture is a combination of the pair. Green fixes it, and the rest are gains."""
    values = linear_values[:, np.isfinite(linear_values).all(axis=(0, 3))].astype(float)
    predictors = np.array([values[pair[0]], values[pair[1]] / pair_gains])
    weights = np.linalg.lstsq(predictors[..., 1].T, values[..., 1].T)[0]
    gains = values.sum(axis=1) / (weights.T @ predictors.sum(axis=1))
    return gains / gains[:, [1]]
