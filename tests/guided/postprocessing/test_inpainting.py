import numpy as np
import pytest
from scipy import ndimage

import refsep
from refsep.guided.annotations.grid import Grid
from refsep.guided.annotations.rasteriser import rasterise_strokes
from refsep.guided.photo import Photo
from refsep.guided.postprocessing.inpainting import fill_holes, find_holes
from refsep.numerics.resampling import downsample_image

ROWS, COLS = np.indices((121, 163))
LAMP = np.hypot(ROWS - 60, COLS - 80) < 9
ANNOTATIONS = [refsep.RemovalStrength(0), refsep.Inpaint([(60, 80)], 11)]
SCENES = {
    "gradient": 0.1 + 0.002 * ROWS + 0.001 * COLS,
    "edge": np.where(ROWS < 58, 0.1, 0.4),
    "colour": np.where((COLS < 83)[..., None], [0.1, 0.2, 0.3], [0.4, 0.3, 0.1]),
}


def add_lamp(scene):
    image = scene.astype(np.float32)
    image[LAMP] = 1
    return image


@pytest.mark.parametrize("pixels", [100_000, 6_000])
@pytest.mark.parametrize("name", SCENES)
def test_a_blown_lamp_is_replaced_by_the_scene_around_it(name, pixels):
    image = add_lamp(SCENES[name])
    layers = refsep.separate(Photo(image, pixels), ANNOTATIONS)
    np.testing.assert_allclose(layers.transmission, SCENES[name], atol=0.01)
    np.testing.assert_allclose(layers.transmission + layers.reflection, image, atol=1e-6)
    assert not layers.reflection[np.hypot(ROWS - 60, COLS - 80) > 11].any()


def test_the_fill_has_the_texture_of_its_surroundings():
    scene = np.random.default_rng(0).normal(0.3, 0.02, LAMP.shape)
    actual = refsep.separate(add_lamp(scene), ANNOTATIONS).transmission[LAMP]
    assert actual.mean() == pytest.approx(0.3, abs=0.01)
    assert actual.std() == pytest.approx(0.02, rel=0.3)


@pytest.mark.parametrize(("point", "radius"), [((0, 0), 20), ((120, 162), 60), ((60, 80), 1000)])
def test_a_mark_at_the_border_or_over_everything_gives_a_valid_result(point, radius):
    image = np.full(LAMP.shape, 0.3, np.float32)
    layers = refsep.separate(image, [refsep.RemovalStrength(0), refsep.Inpaint([point], radius)])
    np.testing.assert_allclose(layers.transmission, 0.3, atol=1e-3)


def fill_marks(photo, annotations):
    """Return the photo's working copy and the photo, each with the marks filled."""
    holes = find_holes(photo.working, annotations, photo.working_grid)
    working, image = photo.working.copy(), photo.image.copy()
    fill_holes(working, holes, annotations, photo.working_grid, 1)
    fill_holes(image, holes, annotations, Grid.from_factor(image.shape), photo.factor)
    return working, image


@pytest.mark.parametrize("pixels", [100_000, 6_000])
def test_a_bright_object_on_the_border_does_not_spread_into_the_fill(pixels):
    image = add_lamp(np.random.default_rng(0).normal(0.02, 0.001, LAMP.shape))
    image[62:70, 88:100] = 0.9
    _, actual = fill_marks(Photo(image, pixels), ANNOTATIONS)
    assert np.quantile(actual[LAMP], 0.9) < 0.025


def test_the_full_size_fill_has_grain_and_averages_to_the_preview():
    rng = np.random.default_rng(0)
    texture = ndimage.gaussian_filter(rng.normal(0.3, 0.6, (483, 651)), 6)
    photo = Photo((texture + rng.normal(0, 0.02, texture.shape)).astype(np.float32), 20_000)
    working, image = fill_marks(photo, [refsep.Inpaint([(240, 320)], 50)])
    window = np.s_[208:272, 288:352]
    assert photo.factor == 4
    assert np.diff(image[window]).std() == pytest.approx(0.02 * 2**0.5, rel=0.15)
    assert np.abs(downsample_image(image[window], 4) - working[52:68, 72:88]).mean() < 0.005


def test_a_long_stroke_continues_each_of_the_edges_that_it_crosses():
    expected = np.select([COLS < 50, COLS < 110], [0.1, 0.4], 0.2).astype(np.float32)
    image = np.where(abs(ROWS - 60) < 4, 1, expected)
    _, actual = fill_marks(Photo(image), [refsep.Inpaint([(60, 0), (60, 162)], 5)])
    np.testing.assert_allclose(actual, expected, atol=0.01)


@pytest.mark.parametrize("seed", range(30))
def test_random_marks_change_only_their_own_pixels_and_never_copy_marked_ones(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(20, 150, 2))
    annotations = [
        refsep.Inpaint(rng.random((2, 2)) * np.subtract(shape, 1), rng.uniform(0, min(shape) / 5))
        for _ in range(rng.integers(1, 4))
    ]
    mask = rasterise_strokes(annotations, Grid.from_factor(shape)) > 0
    image = rng.uniform(0.1, 0.12, (*shape, 3)).astype(np.float32)
    image[mask] = 1
    _, actual = fill_marks(Photo(image, 2_000), annotations)
    np.testing.assert_array_equal(actual[~mask], image[~mask])
    np.testing.assert_allclose(actual, 0.11, atol=0.04)
