"""The published methods on synthetic colour photos in linear light."""

import dataclasses

import numpy as np
import pytest
from scipy import ndimage

import refsep
from refsep.guided.candidates import make_single_layer_pick
from refsep.guided.methods import METHODS_WITH_PRIOR, PUBLISHED_METHODS
from refsep.guided.photo import Photo
from refsep.guided.separation import preview

PRIOR = refsep.load_prior(50)
ROWS, COLS = np.indices((72, 96))
TRANSMISSION = np.where((COLS > 70)[..., None], [0.5, 0.45, 0.3], [0.1, 0.12, 0.15])
DISC_MASK = np.hypot(ROWS - 36, COLS - 28) < 12
REFLECTION = ndimage.gaussian_filter(DISC_MASK[..., None] * np.array([0.25, 0.1, 0.02]), (1, 1, 0))
IMAGE = (TRANSMISSION + REFLECTION).astype(np.float32)
STROKES = [
    refsep.Stroke([(36, 28)], "reflection", 18),
    refsep.Stroke([(5, 70), (66, 70)], "transmission", 4),
    refsep.Clear([(8, 55)], 5),
]


def separate_and_check(image, annotations, method="lw"):
    prior = PRIOR if method in METHODS_WITH_PRIOR else None
    layers = refsep.separate(image, annotations, method=method, prior=prior)
    assert min(layers.transmission.min(), layers.reflection.min()) >= 0
    np.testing.assert_allclose(layers.transmission + layers.reflection, image, atol=1e-6)
    return layers


@pytest.mark.parametrize("method", PUBLISHED_METHODS)
def test_a_coloured_reflection_is_removed_from_every_channel(method):
    error = separate_and_check(IMAGE, STROKES, method).transmission - TRANSMISSION
    assert np.abs(error[DISC_MASK].mean(axis=0)).max() < 0.04
    assert np.abs(error[:, 60:]).mean() < 0.02


@pytest.mark.parametrize("method", PUBLISHED_METHODS)
@pytest.mark.parametrize("shape", [(8, 8), (9, 41, 3), (33, 8)])
def test_any_small_shape_is_separated(method, shape):
    image = np.random.default_rng(0).random(shape)
    pick = make_single_layer_pick(image, 4, 4, 8, "reflection")
    annotations = [pick, refsep.Stroke([(0, 7)], "transmission")]
    assert separate_and_check(image, annotations, method).reflection.std() > 0


@pytest.mark.parametrize("method", PUBLISHED_METHODS)
@pytest.mark.parametrize("value", [0.0, 1.0])
def test_a_constant_photo_has_no_reflection(method, value):
    assert not separate_and_check(np.full_like(IMAGE, value), STROKES, method).reflection.any()


def test_a_photo_with_only_transmission_strokes_is_unchanged():
    np.testing.assert_array_equal(separate_and_check(IMAGE, STROKES[1:]).transmission, IMAGE)


@pytest.mark.parametrize(("size", "factor"), [(32, 1), (32, 2), (8, 2)])
def test_gmm_c_uses_the_covariance_of_a_pick_of_any_size(size, factor):
    image = IMAGE + np.random.default_rng(0).uniform(0, 0.02, IMAGE.shape)
    pick = refsep.candidates(image, 36, 16, size=size, prior=PRIOR)[0]
    pick = max(pick, pick.swapped(), key=lambda each: each.reflection.std())
    photo = Photo(image, ROWS.size // factor**2)
    with_covariance, isotropic = (
        preview(photo, [annotation], method="gmm-c", prior=PRIOR).reflection
        for annotation in (pick, dataclasses.replace(pick, components=None))
    )
    assert np.abs(with_covariance - isotropic).max() > 1e-3


@pytest.mark.parametrize("separate", [refsep.separate, preview])
def test_a_clipped_highlight_of_the_transmission_stays_white(separate):
    image = np.minimum(IMAGE + 0.2 * (np.hypot(ROWS - 36, COLS - 28) < 30)[..., None], 1)
    image[34:38, 26:30] = 1
    angles = np.linspace(0, 2 * np.pi, 30)
    ring = np.column_stack([36 + 30 * np.sin(angles), (28 + 30 * np.cos(angles)).clip(0)])
    layers = separate(image, [refsep.Stroke(ring, "reflection", 3)], method="lw")
    assert layers.reflection[36, 22].min() > 0.05
    assert layers.transmission[34:38, 26:30].min() > 0.99


def test_a_stroked_clipped_reflection_is_filled_from_its_surroundings():
    actual = separate_and_check(np.minimum(TRANSMISSION + 60 * REFLECTION, 1), STROKES).transmission
    assert np.abs(actual[DISC_MASK].mean(axis=0) - TRANSMISSION[36, 28]).max() < 0.08


def test_picks_on_a_dark_border_do_not_darken_the_photo():
    framed = IMAGE.copy()
    framed[:, -2:] = framed[:1] = 0.01
    picks = [make_single_layer_pick(framed, row, 92, 8, "reflection") for row in (20, 40, 60)]
    actual = separate_and_check(framed, [*STROKES, *picks]).transmission
    assert np.abs(actual - separate_and_check(IMAGE, STROKES).transmission)[1:, :-2].max() < 0.01
