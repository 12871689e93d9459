from typing import NamedTuple

import numpy as np
import pytest
from skimage import data

import refsep
from refsep.evaluation.pick_simulator import (
    sample_edge_locations,
    simulate_filter_labels,
    simulate_picks,
)


class Mixture(NamedTuple):
    image: np.ndarray
    reflection: np.ndarray
    picks: list
    strokes: list

    def compute_psnr(self, reflection):
        return -10 * np.log10(np.var(reflection - self.reflection))


@pytest.fixture(scope="session")
def mixtures():
    """Eight 40×32 sums of two grey crops, each with 20 simulated picks and filter labels."""
    rng, prior, mixtures = np.random.default_rng(0), refsep.load_prior(50), []
    photos = data.camera()[60:260, 150:350], data.astronaut()[:200, 120:320, 1]
    for _ in range(8):
        corners = rng.integers(160, size=(2, 2))
        transmission, reflection = (
            photo[top : top + 40, left : left + 32] / 255
            for photo, (top, left) in zip(photos, corners, strict=True)
        )
        image = transmission + reflection
        locations = sample_edge_locations(image, 20, rng)
        picks = simulate_picks(image, transmission, locations, rng, prior=prior)
        strokes = simulate_filter_labels(transmission, reflection, locations)
        mixtures.append(Mixture(image, reflection, picks, strokes))
    return mixtures
