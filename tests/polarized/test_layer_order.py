import numpy as np
import pytest

from refsep import unmix
from tests.polarized.helpers import (
    compute_error,
    simulate_captures,
)


@pytest.mark.parametrize("stops", [-1, -0.67, 1])
def test_exposure_change_does_not_swap_a_weaker_reflection(layers, stops):
    mixing = np.array([[0.3, 0.08], [0.3, 0.16]]) * [[1], [2**stops]]
    assert compute_error(unmix(simulate_captures(mixing, layers)).transmission, layers[0]) < 0.03


@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
def test_exposures_identify_a_transmission_weaker_than_the_reflection(layers, order):
    exposures = np.array([2, 1])
    captures = simulate_captures(np.array([[0.2, 0.25], [0.2, 0.5]]) * exposures[:, None], layers)
    assert compute_error(unmix(captures[order]).transmission, layers[0]) > 0.1
    result = unmix(captures[order], exposures=exposures[order])
    assert result.note is None
    assert compute_error(result.transmission, layers[0]) < 0.03


def test_locked_exposure_identifies_a_transmission_weaker_than_the_reflection(layers):
    captures = simulate_captures(np.array([[0.15, 0.2], [0.15, 0.8]]), layers)
    assert compute_error(unmix(captures).transmission, layers[0]) < 0.03


def test_symmetric_evidence_gives_a_note(layers):
    mirrored = np.array([layers[0], layers[0, ::-1, ::-1]])
    result = unmix(simulate_captures(np.array([[0.6, 0.3], [0.3, 0.6]]), mirrored))
    assert "ambiguous" in result.note and not result.is_fallback
