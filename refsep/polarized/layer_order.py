"""Deciding which of two separated layers is the transmission.

Rotating the polarizer changes the reflection and hardly changes the transmission, but automatic
exposure can reverse that. The evidence is therefore summed as log odds. The weights were chosen on
simulated validation pairs, among those that also order the `renoir` scene correctly.
"""

import numpy as np
from scipy import special

from refsep.numerics.gradients import compute_gradient_magnitude
from refsep.polarized.model import CaptureModel

EDGE_WEIGHT = 3.0
STEADINESS_WEIGHT = 0.9
STEADINESS_SCALE_STOPS = 0.1
EXPOSURE_WEIGHT = 0.7
KNOWN_EXPOSURE_WEIGHT = 40.0  # per stop
# The transmission's change between captures: small if exposure is locked, else up to a limit.
LOCKED_SIGMA_STOPS = 0.2
MAX_AUTOMATIC_STOPS = 1.4
# A layer that is absent from a capture is measured at this fraction of its largest coefficient.
MIN_COEFFICIENT = 0.03


def compute_changes(mixing: np.ndarray) -> np.ndarray:
    """Return the range, in stops, of each layer's coefficients in `(captures, 2)` `mixing`."""
    return np.ptp(np.log2(_floor_coefficients(mixing)), axis=0)


def compute_order_log_odds(
    model: CaptureModel, layers: np.ndarray, exposures: np.ndarray | None
) -> float:
    """Return the log odds that the model's first layer is the transmission.

    `layers` are its `(2, rows, cols, channels)` thumbnails, with NaN where unknown.
    """
    # The geometric mean over the captures makes the layers' ratio independent of exposure.
    strengths = np.exp(np.log(_floor_coefficients(model.mixing)).mean(axis=0))
    magnitudes = compute_gradient_magnitude(layers.mean(axis=3))
    first_edges, second_edges = strengths * np.nansum(magnitudes, axis=(1, 2)) + 1e-30
    log_odds = EDGE_WEIGHT * np.log(first_edges / second_edges)
    if exposures is not None:
        first, second = compute_changes(model.mixing / exposures[:, None])
        return float(log_odds + KNOWN_EXPOSURE_WEIGHT * (second - first))
    first, second = changes = compute_changes(model.mixing)
    log_odds += STEADINESS_WEIGHT * np.tanh((second - first) / STEADINESS_SCALE_STOPS)
    return float(log_odds - EXPOSURE_WEIGHT * np.diff(_compute_log_density(changes))[0])


def _floor_coefficients(mixing: np.ndarray) -> np.ndarray:
    return np.maximum(mixing, MIN_COEFFICIENT * np.abs(mixing).max(axis=0))


def _compute_log_density(stops: np.ndarray) -> np.ndarray:
    """Return the log prior density, up to a constant, of the transmission's change."""
    locked = np.exp(-0.5 * (stops / LOCKED_SIGMA_STOPS) ** 2)
    automatic = 0.2 * special.expit((MAX_AUTOMATIC_STOPS - stops) / 0.12)
    return np.log(locked + automatic + 0.001 * np.exp(-stops))
