"""The levels above which a capture's values are clipped, or are outliers."""

import numpy as np
from scipy import ndimage

from refsep.polarized.warping import compute_downsampling_factor

SAMPLE_PIXELS = 300_000
# JPEG ringing and the sensor's shoulder spoil values somewhat below the clipping level too.
SATURATION_FRACTION = 0.95
OUTLIER_PERCENTILE = 99
OUTLIER_FACTOR = 6.0
MIN_OUTLIER_LEVEL = 2.0  # so that an image within the usual range has no outliers


def sample_values(capture: np.ndarray) -> np.ndarray:
    """Return the values of a regular grid of pixels."""
    step = compute_downsampling_factor(capture.shape, SAMPLE_PIXELS)
    return capture[::step, ::step].ravel()


def compute_outlier_level(capture: np.ndarray) -> float:
    """Return the magnitude above which a value is far outside the rest of `capture`."""
    level = float(np.percentile(np.abs(sample_values(capture)), OUTLIER_PERCENTILE))
    return max(OUTLIER_FACTOR * level, MIN_OUTLIER_LEVEL)


def suppress_outliers(image: np.ndarray, outlier_level: float) -> np.ndarray:
    """Return `image` with each outlier replaced by a nearby value, or `image` if it has none.

    Masking them instead would change which of the other pixels the estimators sample.
    """
    is_outlier = np.abs(image) > outlier_level
    if not is_outlier.any():
        return image
    indices = ndimage.distance_transform_edt(
        is_outlier.any(axis=2), return_distances=False, return_indices=True
    )
    return image[tuple(indices)]


def detect_saturation_level(capture: np.ndarray, outlier_level: float) -> float:
    """Return a level just below white or the maximum if values pile up there, else infinity."""
    values = sample_values(capture)
    maximum = float(values.max(where=values <= outlier_level, initial=0))
    # Colour conversion can leave values a little above white; far above it, white is no limit.
    for level in (1.0, maximum) if maximum < 1.5 else (maximum,):
        if np.count_nonzero(np.abs(values - level) < 0.002 * level) > max(12, 2e-4 * values.size):
            return SATURATION_FRACTION * level
    return np.inf
