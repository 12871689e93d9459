"""What `separate` guarantees whatever the weights are, on synthetic photos in linear light."""

import numpy as np
import pytest
from scipy import ndimage

import refsep
from refsep.guided import preview, preview_terms, separate_region
from refsep.guided.candidates import make_single_layer_pick
from refsep.guided.methods import METHODS, PUBLISHED_METHODS
from refsep.guided.photo import Photo
from refsep.numerics.resampling import downsample_image

ROWS, COLS = np.indices((72, 96))
TRANSMISSION = np.where((COLS > 70)[..., None], [0.5, 0.45, 0.3], [0.1, 0.12, 0.15])
LAMP = np.hypot(ROWS - 36, COLS - 28) < 12
REFLECTION = ndimage.gaussian_filter(LAMP[..., None] * np.array([0.25, 0.1, 0.02]), (1, 1, 0))
IMAGE = (TRANSMISSION + REFLECTION).astype(np.float32)
STROKE = refsep.Stroke([(36, 28)], "reflection", 18)
MARKS = [STROKE, refsep.Stroke([(5, 70), (66, 70)], "transmission", 4), refsep.Clear([(8, 55)], 5)]
PHOTO = Photo(IMAGE)


def separate_and_check(image, annotations, **options):
    layers = refsep.separate(image, annotations, **options)
    pixels = image.image if isinstance(image, Photo) else image
    assert layers.transmission.shape == layers.reflection.shape == pixels.shape
    assert min(layers.transmission.min(), layers.reflection.min()) >= 0
    np.testing.assert_allclose(layers.transmission + layers.reflection, pixels, atol=1e-6)
    return layers


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(8, 8), (9, 41, 3), (33, 8)])
def test_any_small_shape_is_separated(method, shape):
    image = np.random.default_rng(0).random(shape)
    annotations = [
        make_single_layer_pick(image, 4, 4, 8, "reflection"),
        refsep.Stroke([(0, 7)], "transmission"),
    ]
    assert separate_and_check(image, annotations, method=method).reflection.std() > 0


def test_annotations_are_optional_for_the_default_method():
    np.testing.assert_array_equal(refsep.separate(IMAGE), separate_and_check(IMAGE, []))


@pytest.mark.parametrize(
    "options", [{"reflection_share": 0.5}, *({"method": m} for m in PUBLISHED_METHODS)]
)
@pytest.mark.parametrize("annotations", [[], [refsep.Exposure(1)]])
def test_the_published_models_need_annotations(options, annotations):
    with pytest.raises(refsep.InputError, match="no annotations"):
        refsep.separate(IMAGE, annotations, **options)


def test_clear_keeps_the_pixels_of_the_photo():
    annotations = [refsep.Clear([(36, 28)], 6), refsep.Haze(0.05), refsep.RemovalStrength(1.5)]
    actual = separate_and_check(PHOTO, annotations).transmission
    is_clear = np.hypot(ROWS - 36, COLS - 28) <= 6
    np.testing.assert_array_equal(actual[is_clear], IMAGE[is_clear])


@pytest.mark.parametrize("factor", [0, 0.4, 1.5])
def test_the_last_removal_strength_scales_the_reflection(factor):
    expected = np.minimum(factor * refsep.separate(PHOTO, MARKS).reflection, IMAGE)
    annotations = [refsep.RemovalStrength(0.7), *MARKS, refsep.RemovalStrength(factor)]
    np.testing.assert_allclose(
        separate_and_check(PHOTO, annotations).reflection, expected, atol=1e-6
    )


def test_exposure_does_not_change_the_layers():
    actual = refsep.separate(PHOTO, [*MARKS, refsep.Exposure(1)])
    np.testing.assert_array_equal(actual, refsep.separate(PHOTO, MARKS))


def test_positive_haze_is_removed_except_on_highlights():
    image = IMAGE.copy()
    image[50:60, 80:90] = 1
    plain, hazy = (refsep.separate(image, MARKS + extra) for extra in ([], [refsep.Haze(0.03)]))
    difference = hazy.reflection - plain.reflection
    np.testing.assert_allclose(difference[30:40, 76:90], 0.03, atol=1e-3)
    assert not difference[50:60, 80:90].any()


@pytest.mark.parametrize(("strength", "haze"), [(1, 0), (0.5, 0.02), (1.4, -0.01)])
def test_preview_terms_reproduce_the_preview(strength, haze):
    reflection, veil, weights = preview_terms(PHOTO, MARKS)
    expected = strength * reflection + weights[..., None] * np.maximum(haze, -strength * veil)
    actual = preview(PHOTO, [*MARKS, refsep.RemovalStrength(strength), refsep.Haze(haze)])
    np.testing.assert_allclose(actual.reflection, expected.clip(0, IMAGE), atol=1e-6)


def test_a_preview_is_the_downsampled_result():
    photo = Photo(np.kron(IMAGE, np.ones((2, 2, 1), np.float32)), pixels=8000)
    annotations = [refsep.Stroke([(72, 56)], "reflection", 36)]
    expected = downsample_image(refsep.separate(photo, annotations).reflection, 2)
    assert np.abs(preview(photo, annotations).reflection - expected).mean() < 0.002


def test_a_region_equals_that_part_of_the_whole_result():
    image = np.kron(IMAGE, np.ones((13, 11, 1), np.float32))
    image += np.random.default_rng(0).uniform(0, 0.02, image.shape).astype(np.float32)
    photo = Photo(image)
    annotations = [
        refsep.Stroke([(468, 300)], "reflection", 150),
        refsep.Inpaint([(800, 900)], 30),
        refsep.Clear([(850, 1000)], 20),
        refsep.Haze(0.01),
    ]
    expected = refsep.separate(photo, annotations)
    for window in np.s_[0:40, 3:90], np.s_[400:520, 330:420], np.s_[810:, 905:]:
        actual = separate_region(photo, annotations, window)
        np.testing.assert_allclose(actual.transmission, expected.transmission[window], atol=1e-5)


def test_the_cached_estimate_follows_the_annotations():
    photo = Photo(IMAGE)
    for annotations in (MARKS, [], MARKS[:1], MARKS[:1]):
        actual = refsep.separate(photo, annotations)
        np.testing.assert_array_equal(actual, refsep.separate(IMAGE, annotations))
        actual.reflection[:] = 1


def test_progress_increases_from_0_to_1():
    values = []
    refsep.separate(Photo(IMAGE, pixels=2000), MARKS, progress=values.append)
    assert values == sorted(values)
    assert (values[0], values[-1]) == (0, pytest.approx(1))


@pytest.mark.parametrize(
    ("image", "annotations", "options", "cause"),
    [
        (IMAGE[:30], MARKS, {}, "outside"),
        (IMAGE, [(3, 4)], {}, "tuple"),
        (np.where(LAMP, np.nan, 0.5), MARKS, {}, "NaN"),
        (np.pad([[np.inf]], 400), MARKS, {}, "infinite"),
        (IMAGE[..., :2], MARKS, {}, "shape"),
        (IMAGE, MARKS, {"method": "magic"}, "gmm-c"),
        (IMAGE, MARKS, {"reflection_share": 1.5}, "between 0 and 1"),
        (IMAGE, MARKS, {"prior": refsep.load_prior(50)}, "does not use a prior"),
    ],
)
def test_invalid_input_names_its_cause(image, annotations, options, cause):
    with pytest.raises(refsep.InputError, match=cause):
        refsep.separate(image, annotations, **options)
