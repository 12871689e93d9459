import numpy as np
import pytest

import refsep

RAMP = np.linspace(0, 1, 256, dtype=np.float32).reshape(16, 16)
LAYERS = refsep.Layers(RAMP, np.zeros_like(RAMP))


def test_without_exposure_the_picture_is_the_transmission():
    np.testing.assert_array_equal(refsep.render_transmission(LAYERS, []), RAMP)


@pytest.mark.parametrize("stops", [0.01, 1, 4])
def test_the_last_exposure_brightens_shadows_exactly_and_rolls_off_highlights(stops):
    actual = refsep.render_transmission(LAYERS, [refsep.Exposure(2), refsep.Exposure(stops)])
    is_shadow = RAMP * 2**stops <= 0.5
    np.testing.assert_allclose(actual[is_shadow], RAMP[is_shadow] * 2**stops, rtol=1e-6)
    assert (np.diff(actual.ravel()) > 0).all()
    assert actual.max() == pytest.approx(1)


def test_negative_exposure_scales_every_value():
    np.testing.assert_allclose(refsep.render_transmission(LAYERS, [refsep.Exposure(-1)]), RAMP / 2)
