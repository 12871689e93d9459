from itertools import pairwise

import numpy as np
import pytest

from refsep.guided.annotations import Clear, Haze, Inpaint, Stroke
from refsep.guided.annotations.grid import Grid
from refsep.guided.annotations.rasteriser import (
    CLEAR,
    INPAINT,
    REFLECTION,
    TRANSMISSION,
    rasterise_annotations,
    rasterise_strokes,
)
from refsep.guided.candidates import make_single_layer_pick
from refsep.numerics.gradients import compute_forward_differences
from refsep.numerics.resampling import downsample_image

IMAGE = np.random.default_rng(0).random((48, 64))


def compute_polyline_distance(points, centres):
    distances = []
    for start, end in pairwise([points[0], *points]):
        direction = end - start
        positions = ((centres - start) @ direction / (direction @ direction + 1e-30)).clip(0, 1)
        distances.append(np.linalg.norm(centres - start - positions[..., None] * direction, axis=2))
    return np.min(distances, axis=0)


@pytest.mark.parametrize("seed", range(40))
def test_a_stroke_covers_the_pixels_within_its_radius(seed):
    rng = np.random.default_rng(seed)
    grid = Grid.from_shape(IMAGE.shape, rng.integers(20, 90, size=2))
    points, radius = rng.uniform(0, 47, (rng.integers(1, 5), 2)), rng.uniform(2.5, 15)
    if seed % 3 < 2:
        points[:, seed % 3] = points[0, seed % 3]
    centres = (np.moveaxis(np.indices(grid.shape), 0, 2) + 0.5) * grid.pixel_size - 0.5
    expected = REFLECTION * (compute_polyline_distance(points, centres) <= radius)
    actual = rasterise_strokes([Stroke(points, "reflection", radius)], grid)
    np.testing.assert_array_equal(actual, expected)


def test_the_last_stroke_over_a_pixel_sets_its_label():
    annotations = [
        Clear([(0, 0)], 1e6),
        Inpaint([(0, 1), (0, 3)], 0),
        Haze(0.1),
        Stroke([(0, 2)], "transmission"),
    ]
    actual = rasterise_strokes(annotations, Grid.from_factor((8, 8)))[0, :5]
    assert actual.tolist() == [CLEAR, INPAINT, TRANSMISSION, INPAINT, CLEAR]


@pytest.mark.parametrize(("size", "factor"), [(8, 1), (8, 2), (16, 2), (16, 4)])
def test_a_pick_gives_the_gradients_inside_its_square(size, factor):
    pick = make_single_layer_pick(IMAGE, 7 + size // 2, 15 + size // 2, size, "reflection")
    guidance = rasterise_annotations([pick, pick], Grid.from_factor(IMAGE.shape, factor))
    covered = guidance.coverage > 0
    assert covered.sum() == 2 * (size // factor) * (size // factor - 1)
    expected = compute_forward_differences(downsample_image(IMAGE, factor))[covered]
    np.testing.assert_allclose(guidance.gradients[1][covered], expected, atol=1e-5)


@pytest.mark.parametrize("shape", [(17, 23), (35, 41), (70, 90)])
def test_a_pick_on_a_ramp_gives_its_slope_at_any_scale(shape):
    ramp = np.add.outer(np.arange(48.0), 3 * np.arange(64))
    grid = Grid.from_shape(ramp.shape, shape)
    guidance = rasterise_annotations([make_single_layer_pick(ramp, 20, 30, 32, "reflection")], grid)
    for direction, slope in enumerate(np.multiply((1, 3), grid.pixel_size)):
        gradients = guidance.gradients[1, direction][guidance.coverage[direction] > 0]
        assert gradients.mean() == pytest.approx(slope, rel=0.12)


@pytest.mark.parametrize("seed", range(10))
def test_a_cropped_grid_gives_the_crop_of_the_whole_guidance(seed):
    rng = np.random.default_rng(seed)
    annotations = [
        make_single_layer_pick(IMAGE, *rng.integers(48, size=2), size, "reflection")
        for size in (8, 8, 16, 32)
    ] + [Stroke(rng.uniform(0, 47, (3, 2)), "reflection", 3)]
    grid = Grid.from_shape(IMAGE.shape, rng.integers(30, 60, size=2))
    window = tuple(slice(start, start + 12) for start in rng.integers(18, size=2))
    expected = rasterise_annotations(annotations, grid).stack_planes()[:, *window]
    actual = rasterise_annotations(annotations, grid.crop(window)).stack_planes()
    np.testing.assert_allclose(actual, expected, atol=1e-6)
