"""Ordering an estimate's layers, and falling back on a capture if the estimate is unreliable."""

from dataclasses import replace

import numpy as np

from refsep.polarized.gradient import MIN_Z_SCORE, STRONG_Z_SCORE, Estimate
from refsep.polarized.layer_order import compute_order_log_odds
from refsep.polarized.model import CaptureModel
from refsep.polarized.pixel_solver import solve_rows
from refsep.polarized.polynomials import make_constant_polynomials
from refsep.polarized.warping import (
    apply_signed_power,
    compute_downsampling_factor,
    downsample_whole_blocks,
)
from refsep.polarized.working_set import WorkingSet

THUMBNAIL_PIXELS = 10_000
MAX_DEPENDENCE = 0.6
MAX_NEGATIVE_FRACTION = 0.06
MAX_NEGATIVE_FRACTION_AT_STRONG_Z_SCORE = 0.2
# Noise and the camera's tone curve make a layer negative by up to this fraction of the capture.
NEGATIVE_TOLERANCE = 0.02
# Automatic exposure can make the least reflective capture this much brighter than the darkest.
EXPOSURE_TOLERANCE = 1.3
MIN_ORDER_LOG_ODDS = 0.7
# Above this ratio of the least to the most reflection, the reflection is too weakly polarized for
# its fine detail to be told from noise.
MAX_REFLECTION_RATIO = 0.75
MIN_POLARIZED_FRACTION = 0.12

TOO_FEW_EDGES = "the shots have too few usable edges to tell two layers apart"
NOT_TWO_LAYERS = (
    "the shots are not a mixture of two layers (a polarized screen, a second pane or "
    "something that moved can cause this)"
)
NO_REFLECTION_EDGES = "no edges of the reflection can be measured in every shot"
AMBIGUOUS_ORDER = (
    "it is ambiguous which layer is the scene, so the transmission and the reflection may be "
    "swapped: lock the exposure between the shots"
)
WEAK_POLARIZATION = (
    "the reflection is only weakly polarized, so much of it may be left in the transmission: "
    "shoot at about 56° to the glass, and turn the polarizer by 90° from the strongest reflection"
)


def select_model(
    working: WorkingSet,
    estimate: Estimate | None,
    gamma: float | None,
    exposures: np.ndarray | None,
) -> CaptureModel:
    """Return the estimate's model, or one that returns a capture and has the reason as its note."""
    if estimate is None:
        return _build_fallback_model(working, gamma, exposures, TOO_FEW_EDGES)
    model = working.build_model(estimate.mixing_polynomials, estimate.gamma, uses_priors=True)
    model = model.normalise()
    log_odds = compute_order_log_odds(model, _solve_thumbnails(model, working)[1], exposures)
    if log_odds < 0:
        model = model.swap_layers()

    is_strong = estimate.z_score >= STRONG_Z_SCORE
    limit = MAX_NEGATIVE_FRACTION_AT_STRONG_Z_SCORE if is_strong else MAX_NEGATIVE_FRACTION
    if estimate.dependence > MAX_DEPENDENCE or _compute_negative_fraction(model, working) > limit:
        if estimate.finer:
            return select_model(working, estimate.finer, gamma, exposures)
        return _build_fallback_model(working, gamma, exposures, NOT_TWO_LAYERS)
    if estimate.z_score >= MIN_Z_SCORE:
        notes = [AMBIGUOUS_ORDER] if abs(log_odds) < MIN_ORDER_LOG_ODDS else []
        if _is_weakly_polarized(model, working, is_strong):
            notes.append(WEAK_POLARIZATION)
        return replace(model, note="; ".join(notes) or None)

    index = model.min_reflection_index
    # With edges from one layer only, a much brighter reference means that they are reflected.
    brightness = _compute_brightness(working, exposures)
    if brightness[index] > EXPOSURE_TOLERANCE * brightness.min():
        return _build_fallback_model(working, gamma, exposures, TOO_FEW_EDGES)
    polynomials = model.mixing_polynomials.copy()
    polynomials[index] = make_constant_polynomials(np.array([1.0, 0.0]))
    return _mark_fallback(replace(model, mixing_polynomials=polynomials), NO_REFLECTION_EDGES)


def _solve_thumbnails(model: CaptureModel, working: WorkingSet) -> tuple[np.ndarray, np.ndarray]:
    """Return thumbnails of the linear captures and of the unclipped layers."""
    factor = compute_downsampling_factor(working.images.shape[1:], THUMBNAIL_PIXELS)
    thumbnails = [downsample_whole_blocks(image, factor) for image in working.images]
    identities = np.array([np.eye(3)] * len(thumbnails))
    return solve_rows(replace(model, uses_priors=False, homographies=identities), thumbnails)


def _compute_negative_fraction(model: CaptureModel, working: WorkingSet) -> float:
    """Return the larger of the two layers' fractions that lie below zero."""
    linear_values, layers = _solve_thumbnails(model, working)
    tolerance = NEGATIVE_TOLERANCE * np.abs(linear_values[model.min_reflection_index])
    return max(
        np.fmax(-layer - tolerance, 0).sum() / (np.nansum(np.abs(layer)) + 1e-30)
        for layer in layers
    )


def _is_weakly_polarized(model: CaptureModel, working: WorkingSet, is_strong: bool) -> bool:
    """Whether the reflection changes too little between the captures to be removed fully."""
    ratios = model.mixing[:, 1] / np.maximum(model.mixing[:, 0], 1e-6)
    if ratios.min() > MAX_REFLECTION_RATIO * ratios.max():
        return True
    # An uncertain estimate may have missed most of the reflection, but not the part that changes.
    transmitted, reflected = np.nanmean(_solve_thumbnails(model, working)[1], axis=(1, 2, 3))
    return not is_strong and np.ptp(ratios) * reflected < MIN_POLARIZED_FRACTION * transmitted


def _compute_brightness(working: WorkingSet, exposures: np.ndarray | None) -> np.ndarray:
    """Return each capture's mean, over its exposure, at the pixels that are usable in all."""
    known = np.isfinite(working.images).all(axis=0)
    means = np.abs(working.images[:, known].mean(axis=1, dtype=float))
    return means if exposures is None else means / exposures


def _build_fallback_model(
    working: WorkingSet, gamma: float | None, exposures: np.ndarray | None, reason: str
) -> CaptureModel:
    """The darkest capture is the transmission, and what the others add is the reflection."""
    gamma = float(gamma or 1)
    index = 0 if exposures is None else _compute_brightness(working, exposures).argmin()
    gains = np.ones(len(working.images)) if exposures is None else exposures / exposures[index]
    linear_values = apply_signed_power(working.images, gamma)
    excess = np.array(
        [
            np.fmax(values - gain * linear_values[index], 0).mean(dtype=float) + 1e-12
            for values, gain in zip(linear_values, gains, strict=True)
        ]
    )
    excess[index] = 0
    polynomials = make_constant_polynomials(np.column_stack([gains, excess / excess.max()]))
    return _mark_fallback(working.build_model(polynomials, gamma, uses_priors=True), reason)


def _mark_fallback(model: CaptureModel, reason: str) -> CaptureModel:
    note = f"{reason}, so the least reflective shot is returned as it is"
    return replace(model, is_fallback=True, note=note)
