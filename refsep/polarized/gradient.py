"""The default estimator: the mixing and exponent that make the layers' edges independent."""

from typing import NamedTuple

import numpy as np
from scipy import optimize

from refsep.polarized.patches import Patches, compute_dependence, search_crosstalk_grid
from refsep.polarized.polynomials import TERM_COUNT, evaluate_polynomial_basis
from refsep.polarized.warping import apply_signed_power, downsample_whole_blocks

GAMMA_RANGE = (0.35, 5.0)
GAMMA_GRID = (0.45, 0.67, 1.0, 1.5, 2.2, 3.3)
MAX_CROSSTALK = 0.999
CROSSTALK_GRID = 1 - np.linspace(0.05, 1, 20) ** 2
MIN_PATCH_COUNT = 12
MIN_Z_SCORE = 2.5
STRONG_Z_SCORE = 10.0
SCALE_FACTOR = 2
MIN_IMAGE_SIZE = 64
MAX_GAP_RATIO = 0.93
# Weak regularisation towards gamma = 1 and uniform mixing, for when the edges do not decide.
GAMMA_REGULARISATION = 8.0  # against the sum over patches
VARIATION_REGULARISATION = 0.015  # against their mean
# The fractions of the dependence that a low gamma, and a varying mixing, must explain to be kept.
MIN_GAMMA_GAIN = 0.06
MIN_VARIATION_GAIN = 0.08


class PairFit(NamedTuple):
    gamma: float
    crosstalk: np.ndarray  # (2, terms): each term's polynomial, or only its constant
    cost: float


class Estimate(NamedTuple):
    mixing_polynomials: np.ndarray  # (captures, 2, TERM_COUNT), with the layers in either order
    gamma: float
    dependence: float  # the minimised mean of `patches.compute_dependence`
    z_score: float  # for both layers' edges being present in both captures
    gap: float  # 1 minus the product of the crosstalk terms; 0 if the layers are inseparable
    finer: Estimate | None = None  # the estimate to use if this one removes too much


def estimate_mixing(
    images: np.ndarray, pair: tuple[int, int], gamma: float | None
) -> Estimate | None:
    """Fit aligned `(captures, rows, cols, channels)` images; None if they have too few edges."""
    best = _estimate_at_one_scale(images, pair, gamma)
    while best and min(images.shape[1:3]) >= SCALE_FACTOR * MIN_IMAGE_SIZE:
        linear_values = apply_signed_power(images, best.gamma)
        small = [downsample_whole_blocks(image, SCALE_FACTOR) for image in linear_values]
        images = apply_signed_power(np.array(small), 1 / best.gamma)
        coarser = _estimate_at_one_scale(images, pair, gamma)
        if coarser and best.z_score < min(coarser.z_score, STRONG_Z_SCORE):
            # A defocused reflection has edges only at a coarser scale.
            best = coarser
        elif coarser and coarser.z_score >= MIN_Z_SCORE and coarser.gap < MAX_GAP_RATIO * best.gap:
            # Noise and JPEG error pass for a layer, which widens the gap at a finer scale.
            best = coarser._replace(finer=best)
        elif best.z_score >= STRONG_Z_SCORE:
            break
    return best


def _estimate_at_one_scale(
    images: np.ndarray, pair: tuple[int, int], gamma: float | None
) -> Estimate | None:
    patches = Patches(images, pair, gamma or 1.0)
    if len(patches) < MIN_PATCH_COUNT:
        return None
    guesses = [_fit_on_grid(patches, guess) for guess in ([gamma] if gamma else GAMMA_GRID)]
    fit = min(guesses, key=lambda guess: guess.cost)
    if fit.gamma != (gamma or 1.0):
        patches = Patches(images, pair, fit.gamma)
    fit = _refine_fit(patches, fit, free_gamma=gamma is None)
    start = fit._replace(crosstalk=np.pad(fit.crosstalk, ((0, 0), (0, TERM_COUNT - 1))))
    spatially_varying = _refine_fit(patches, start, free_gamma=gamma is None)
    if _is_significant(spatially_varying, fit, len(patches)):
        fit = spatially_varying
    # JPEG error and other mismatch lower the estimate, so it must fit clearly better than 1.
    if gamma is None and fit.gamma < 1.1:
        linear = _refine_fit(patches, fit._replace(gamma=1.0), free_gamma=False)
        if fit.cost > (1 - MIN_GAMMA_GAIN) * linear.cost:
            fit = linear
    polynomials = _regress_all_captures(patches, fit)
    gap = 1 - fit.crosstalk[:, 0].prod()
    return Estimate(polynomials, fit.gamma, fit.cost, _compute_z_score(patches, fit), gap)


def _evaluate_crosstalk(positions: np.ndarray, crosstalk: np.ndarray) -> np.ndarray:
    """Return both crosstalk terms, `(2, n)`, at `(n, 2)` positions."""
    basis = evaluate_polynomial_basis(*positions.T)[: crosstalk.shape[1]]
    return np.clip(crosstalk @ basis, 0, MAX_CROSSTALK)


def _fit_on_grid(patches: Patches, gamma: float) -> PairFit:
    moments = patches.compute_moments(gamma)
    crosstalk = search_crosstalk_grid(moments, CROSSTALK_GRID)
    penalty = GAMMA_REGULARISATION / len(patches) * np.log(gamma) ** 2
    cost = compute_dependence(moments, *crosstalk).mean() + penalty
    return PairFit(gamma, np.array(crosstalk)[:, None], cost)


def _refine_fit(patches: Patches, start: PairFit, *, free_gamma: bool) -> PairFit:
    """Descend from `start` to the nearest minimum of the mean dependence."""
    term_count = start.crosstalk.shape[1]
    basis = evaluate_polynomial_basis(*patches.positions.T)[:term_count]
    # The more alike the two layers' directions, the more a small change of crosstalk matters.
    gap = 1 - start.crosstalk[:, 0].prod()
    variation_weights = [0, *[VARIATION_REGULARISATION / gap**2] * (term_count - 1)]
    weights = np.array([GAMMA_REGULARISATION / len(patches), *2 * variation_weights])
    units = np.array([0.2, *[0.05 * gap] * (2 * term_count)])

    def compute_cost_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        values = point * units
        gamma = float(np.exp(values[0]))
        raw = values[1:].reshape(2, term_count) @ basis
        first, second = crosstalk = np.clip(raw, 0, MAX_CROSSTALK)
        moments = patches.compute_moments(gamma)
        costs = compute_dependence(moments, first, second)
        # A patch depends on its own crosstalk alone, so one perturbation gives all slopes.
        perturbed_costs = [
            compute_dependence(moments, first + 1e-7, second),
            compute_dependence(moments, first, second + 1e-7),
        ]
        slopes = np.where(np.isclose(raw, crosstalk), (perturbed_costs - costs) / 1e-7, 0)
        gradient = np.append(0.0, slopes @ basis.T / len(costs))
        if free_gamma:
            steeper = patches.compute_moments(gamma * np.exp(3e-4))
            gradient[0] = (compute_dependence(steeper, first, second) - costs).mean() / 3e-4
        cost = costs.mean() + weights @ values**2
        return cost, (gradient + 2 * weights * values) * units

    gammas = GAMMA_RANGE if free_gamma else (start.gamma, start.gamma)
    limits = [np.log(gammas), *2 * [(0, MAX_CROSSTALK), *[(-1, 1)] * (term_count - 1)]]
    result = optimize.minimize(
        compute_cost_and_gradient,
        np.append(np.log(start.gamma), start.crosstalk) / units,
        jac=True,
        method="L-BFGS-B",
        bounds=np.array(limits) / units[:, None],
        options={"ftol": 1e-6, "maxfun": 60},
    )
    values = result.x * units
    gamma = float(np.exp(values[0])) if free_gamma else start.gamma
    return PairFit(gamma, values[1:].reshape(2, term_count), result.fun)


def _compute_z_score(patches: Patches, fit: PairFit) -> float:
    """The z-score by which the less certain crosstalk term fits better than zero crosstalk."""
    moments = patches.compute_moments(fit.gamma)
    first, second = _evaluate_crosstalk(patches.positions, fit.crosstalk)
    without = [compute_dependence(moments, 0, second), compute_dependence(moments, first, 0)]
    gains = without - compute_dependence(moments, first, second)
    # Without the floor, a negligible gain would count as certain just by being consistent.
    return float((gains.mean(axis=1) / (gains.std(axis=1) + 0.005)).min() * np.sqrt(len(patches)))


def _is_significant(spatially_varying: PairFit, uniform: PairFit, patch_count: int) -> bool:
    """Whether the varying mixing fits clearly better and is well conditioned everywhere."""
    chance_gain = 4 * spatially_varying.crosstalk.size / patch_count
    frame = np.mgrid[-1:1:9j, -1:1:9j].reshape(2, -1).T
    gaps = 1 - _evaluate_crosstalk(frame, spatially_varying.crosstalk).prod(axis=0)
    better = spatially_varying.cost < (1 - MIN_VARIATION_GAIN - chance_gain) * uniform.cost
    return bool(better and gaps.min() > 0.2 * np.median(gaps))


def _regress_all_captures(patches: Patches, fit: PairFit) -> np.ndarray:
    """The pair's two rows as fitted, and every other capture's by regression on the two layers."""
    term_count = fit.crosstalk.shape[1]
    pair, gains = list(patches.pair), patches.mean_levels**fit.gamma
    linear_values = patches.colours**fit.gamma
    first, second = _evaluate_crosstalk(patches.positions, fit.crosstalk)
    u, v = linear_values[pair] / gains[:, None, None]
    layers = np.array([u - second * v, v - first * u]) / (1 - first * second)
    terms = evaluate_polynomial_basis(*patches.positions.T)[:term_count]
    design = (layers[:, None] * terms[:, None]).reshape(2 * term_count, -1)
    normal = design @ design.T
    normal += np.diag(normal.diagonal() * np.tile([0, *[1e-3] * (term_count - 1)], 2))
    rows = np.linalg.lstsq(normal, design @ linear_values.reshape(len(linear_values), -1).T)[0]

    mixing = np.zeros((len(linear_values), 2, TERM_COUNT))
    mixing[..., :term_count] = rows.T.reshape(-1, 2, term_count)
    constant = np.eye(term_count)[0]
    mixing[pair[0], :, :term_count] = gains[0] * np.array([constant, fit.crosstalk[1]])
    mixing[pair[1], :, :term_count] = gains[1] * np.array([fit.crosstalk[0], constant])
    return mixing
