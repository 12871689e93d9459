"""Whether an unmarked photo has a reflection at all."""

import math

import numpy as np

from refsep.numerics.gradients import compute_forward_differences
from refsep.numerics.resampling import downsample_image

CELL_COUNT, BLOCK_SIZE, TOP_FRACTION = 9000, 4, 0.01
MIN_EDGE_STRENGTH = 0.01  # Weaker edges count in proportion, since they are mostly noise.
# The reflection fades in as `measure_edge_removal` crosses this range, chosen on validation photos.
PRESENCE_RANGE = (0.12, 0.24)


def estimate_presence(image: np.ndarray, difference: np.ndarray) -> float:
    """Return the weight of `difference`, from 0 to 1, for a linear `image`.

    Removing a reflection removes its edges. Removing fog or a raised black level, which the
    networks can take for a veil, only increases the contrast.
    """
    return float(np.interp(measure_edge_removal(image, difference), PRESENCE_RANGE, (0, 1)))


def measure_edge_removal(image: np.ndarray, difference: np.ndarray) -> float:
    """Return the fraction of edge strength that `difference` removes where it removes the most."""
    cell_size = max(round(math.sqrt(image.shape[0] * image.shape[1] / CELL_COUNT)), 1)
    photo, removed = (downsample_image(x, cell_size) for x in (np.sqrt(image), difference))
    before, after = _measure_edge_strength(photo), _measure_edge_strength(photo - removed)
    fractions = np.sort((before - after) / (before + MIN_EDGE_STRENGTH), axis=None)
    return float(fractions[-math.ceil(TOP_FRACTION * fractions.size) :].mean())


def _measure_edge_strength(image: np.ndarray) -> np.ndarray:
    differences = compute_forward_differences(np.moveaxis(image, 2, 0))
    return downsample_image(np.sqrt(np.square(differences).mean(axis=(0, 1))), BLOCK_SIZE)
