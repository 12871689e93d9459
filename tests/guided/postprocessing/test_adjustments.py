import numpy as np
import pytest

import refsep
from refsep.guided.annotations.grid import Grid
from refsep.guided.postprocessing.adjustments import Adjuster

ROWS, COLS = np.indices((200, 300))
LAMP = np.hypot(ROWS - 100, COLS - 150) < 12
IMAGE, GRID = np.full(LAMP.shape, 0.6, np.float32), Grid.from_factor(LAMP.shape)


def adjust_reflection(estimate, annotations, *, is_bounded=True):
    adjuster = Adjuster(annotations, estimate, GRID, is_bounded=is_bounded)
    return adjuster.adjust_reflection(IMAGE, estimate, GRID)


@pytest.mark.parametrize(("level", "expected_veil"), [(-0.01, 0.02), (-0.1, 0), (-1, 0)])
def test_negative_haze_returns_the_veil_and_no_edge(level, expected_veil):
    actual = adjust_reflection(0.03 + 0.2 * LAMP, [refsep.Haze(level)])
    np.testing.assert_allclose(actual, expected_veil + 0.2 * LAMP, atol=1e-5)


def test_haze_fades_out_towards_a_clear_mark():
    actual = adjust_reflection(0.0 * LAMP, [refsep.Haze(0.1), refsep.Clear([(100, 150)], 12)])
    assert not actual[LAMP].any()
    assert np.abs(np.diff(actual[100])).max() < 0.01
    assert actual[100, 0] == pytest.approx(0.1)


def test_the_symmetric_model_is_not_clipped():
    actual = adjust_reflection(0.9 * LAMP, [refsep.Haze(-0.1)], is_bounded=False)
    np.testing.assert_allclose(actual, 0.9 * LAMP - 0.1, atol=1e-5)
