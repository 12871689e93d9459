"""How far a guess at the mixing leaves two layers' edges dependent, patch by patch.

Within a small patch each layer's gradients are taken as Gaussian, with a variance of their own
and both captures add noise. A patch in which one layer is flat then fixes
the other's direction almost exactly, but only at the right exponent.

The pair's mixing is `[[1, second_crosstalk], [first_crosstalk, 1]]`: one layer dominates each
capture, and a crosstalk term is that layer's coefficient in the other capture.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from refsep.polarized.warping import apply_signed_power

PATCH_SIZE = 4
MAX_PATCH_COUNT = 2_500
# Smoothing, then taking every other pixel, leaves little of noise, JPEG blocks and aliasing.
SMOOTHING_SIGMA = 0.8
NOISE_PERCENTILE = 15
# A patch's variance floor is this fraction of the noise plus this fraction of its own energy.
NOISE_FLOOR = 0.3
RELATIVE_FLOOR = 1e-4


class Moments(NamedTuple):
    """Each patch's gradient covariance in linear light, scaled to equal noise in both captures."""

    first: np.ndarray
    cross: np.ndarray
    second: np.ndarray
    noise: np.ndarray
    stretch: np.ndarray  # by how much that scaling shrank the second capture against the first


class Patches:
    """Patches with edges from aligned `(captures, rows, cols, channels)` images; NaN is masked.

    `pair` names the two captures to compare. Smoothing is done at the exponent `gamma`, since only
    in linear light does it keep the layers additive.
    """

    def __init__(self, images: np.ndarray, pair: tuple[int, int], gamma: float) -> None:
        values, positions = _extract_patches(images, gamma)
        self.noise, kept = _estimate_noise_and_select_edges(values[list(pair)])
        values = values[..., kept]
        self.pair = pair
        self.positions = positions[kept]  # (patches, 2), from -1 to 1 over the frame
        self.colours = values.mean(axis=(1, 2), dtype=float)  # (captures, channels, patches)
        self._levels = self.colours[list(pair)].mean(axis=1)
        relative = values[list(pair)] / self._levels[:, None, None, None].astype(np.float32)
        self._log_values = np.log(relative, order="C")
        # Crosstalk is relative to these mean levels, which keeps it below 1 at any exponent.
        self.mean_levels = self._levels.sum(axis=1) / max(len(kept), 1)

    def __len__(self) -> int:
        return len(self.positions)

    def compute_moments(self, gamma: float) -> Moments:
        """The covariances if `images ** gamma` is linear."""
        linear = np.exp(np.float32(gamma) * self._log_values)
        first, cross, second = _compute_gradient_covariance(linear) / gamma**2
        one, other = self._levels
        first, cross, second = first * one**2, cross * one * other, second * other**2
        floor = NOISE_FLOOR * self.noise + RELATIVE_FLOOR * (first + second)
        first, second = first + floor, second + floor
        noise = np.minimum(_compute_eigenvalues(first, cross, second)[1], self.noise + floor)
        stretch = (other / one) ** (gamma - 1) * np.divide(*self.mean_levels) ** gamma
        return Moments(first, cross, second, noise, stretch)


def compute_dependence(
    moments: Moments, first_crosstalk: np.ndarray | float, second_crosstalk: np.ndarray | float
) -> np.ndarray:
    """Twice each patch's divergence from two independent layers plus noise.

    Without noise it is −log(1 − ρ²), where ρ correlates the two layers' gradients.
    """
    first, cross, second, noise, stretch = moments
    # Each layer is what remains when the other is cancelled: `u − p·v`, and `v − q·u`.
    p, q = second_crosstalk * stretch, first_crosstalk / stretch
    one = first - 2 * p * cross + p * p * second
    other = second - 2 * q * cross + q * q * first
    shared = (1 + p * q) * cross - q * first - p * second
    shared_noise = -(p + q) * noise
    model = one * other - shared_noise**2
    observed = (1 - p * q) ** 2 * (first * second - cross**2)
    return np.log(model / observed) + 2 * shared_noise * (shared_noise - shared) / model


def search_crosstalk_grid(moments: Moments, crosstalk: np.ndarray) -> tuple[float, float]:
    """The two `crosstalk` values of least dependence. Ignoring noise makes the cost separable."""
    first, cross, second, _, stretch = (field[::3] for field in moments)
    p, q = crosstalk[:, None] * stretch, crosstalk[:, None] / stretch
    by_second = np.log(first - 2 * p * cross + p * p * second).mean(axis=1)
    by_first = np.log(second - 2 * q * cross + q * q * first).mean(axis=1)
    costs = by_first[:, None] + by_second - 2 * np.log1p(-np.outer(crosstalk, crosstalk))
    row, col = np.unravel_index(costs.argmin(), costs.shape)
    return crosstalk[row], crosstalk[col]


def _extract_patches(images: np.ndarray, gamma: float) -> tuple[np.ndarray, np.ndarray]:
    """Usable patches `(captures, size, size, channels, patches)` and their positions."""
    smooth = apply_signed_power(images, gamma)
    if min(images.shape[1:3]) >= 16 * PATCH_SIZE:
        smooth = ndimage.gaussian_filter1d(smooth, SMOOTHING_SIGMA, axis=1, radius=2)[:, ::2]
        smooth = ndimage.gaussian_filter1d(smooth, SMOOTHING_SIGMA, axis=2, radius=2)[:, :, ::2]
    smooth = apply_signed_power(smooth, 1 / gamma)
    smooth = np.maximum(smooth, 1e-4 * np.nan_to_num(smooth).max() + 1e-12)
    windows = np.lib.stride_tricks.sliding_window_view(
        smooth, (PATCH_SIZE, PATCH_SIZE), axis=(1, 2)
    )
    windows = windows[:, :: PATCH_SIZE - 1, :: PATCH_SIZE - 1].transpose(0, 4, 5, 3, 1, 2)
    values = np.ascontiguousarray(windows).reshape(*windows.shape[:4], -1)
    centres = np.indices(windows.shape[4:]).reshape(2, -1).T * (PATCH_SIZE - 1) + PATCH_SIZE / 2
    usable = np.isfinite(values).all(axis=(0, 1, 2, 3))
    return values.compress(usable, axis=-1), 2 * centres[usable] / smooth.shape[1:3] - 1


def _estimate_noise_and_select_edges(pair: np.ndarray) -> tuple[float, np.ndarray]:
    """The variance of the gradients' noise, and a fair sample of the patches well above it."""
    larger, smaller = _compute_eigenvalues(*_compute_gradient_covariance(pair))
    if not larger.any():
        return 0.0, np.empty(0, int)
    noise = np.percentile(smaller[larger > 0], NOISE_PERCENTILE)
    noise = max(float(noise), 1e-7 * float(larger.mean()))
    edges = np.flatnonzero(larger > min(20 * noise, np.median(larger)))
    return noise, np.random.default_rng(0).permutation(edges)[:MAX_PATCH_COUNT]


def _compute_gradient_covariance(pair: np.ndarray) -> np.ndarray:
    """The two variances with the covariance between them, `(3, patches)`."""
    count = (PATCH_SIZE - 1) * PATCH_SIZE * pair.shape[3]
    sums = np.zeros((3, pair.shape[-1]))
    for axis in (1, 2):
        u, v = np.diff(pair, axis=axis).reshape(2, count, pair.shape[-1])
        sums += [np.einsum("gp,gp->p", *product) for product in ((u, u), (u, v), (v, v))]
    return sums / (2 * count)


def _compute_eigenvalues(
    first: np.ndarray, cross: np.ndarray, second: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    middle, gap = (first + second) / 2, np.sqrt((first - second) ** 2 / 4 + cross**2)
    return middle + gap, middle - gap
