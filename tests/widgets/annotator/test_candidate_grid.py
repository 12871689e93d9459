import numpy as np
import pytest
import skimage.data
from skimage.color import rgb2gray

from refsep import candidates
from refsep.evaluation.pick_simulator import sample_edge_locations
from refsep.guided.candidates import extract_patch
from refsep.guided.photo import Photo
from refsep.images import encode_for_display
from refsep.widgets.annotator.candidate_grid import build_candidate_grid, get_dominant_layer
from refsep.widgets.annotator.tiles import make_normalised_tiles, make_preview_tiles

TRANSMISSION = rgb2gray(skimage.data.coffee())[::2, :400:2] / 2
REFLECTION = rgb2gray(skimage.data.astronaut())[:400:2, :400:2] / 2


@pytest.fixture(scope="module")
def grid():
    return build_candidate_grid(TRANSMISSION + REFLECTION, (60, 110, 8), linear=True)


def test_every_candidate_is_shown_once_or_folded(grid):
    options = candidates(TRANSMISSION + REFLECTION, 60, 110)
    assert [get_dominant_layer(pick) for pick in grid.picks[:2]] == ["transmission", "reflection"]
    assert set(grid.picks[2:]) == {pick for pick in options if get_dominant_layer(pick) is None}
    assert sum(grid.groups, []) == list(range(2, len(grid.picks)))


def test_mirror_pairs_are_together(grid):
    pairs = [[grid.picks[index] for index in group] for group in grid.groups if len(group) > 1]
    assert len(pairs) > 10
    for first, second in pairs:
        np.testing.assert_allclose(first.transmission, second.reflection, atol=1e-5)


@pytest.mark.parametrize("strength", [1, 0.3])
def test_folding_costs_under_half_a_decibel(strength):
    image = TRANSMISSION + strength * REFLECTION
    losses = []
    for row, col, size in sample_edge_locations(image, 25, np.random.default_rng(0)):
        ground_truth = extract_patch(TRANSMISSION, row, col, size)
        grid_error, full_error = (
            min(np.var(pick.transmission - ground_truth) for pick in picks)
            for picks in (
                build_candidate_grid(image, (row, col, size), linear=True).picks,
                candidates(image, row, col, size=size),
            )
        )
        losses.append(10 * np.log10(grid_error / full_error))
    assert np.mean(losses) < 0.5


def test_tiles_share_one_scale(grid):
    tiles = make_normalised_tiles(grid.picks) - 127.5
    values = np.array([(pick.transmission, pick.reflection) for pick in grid.picks])
    unclipped = np.abs(tiles) < 127
    gain = np.polyfit(values[unclipped], tiles[unclipped], 1)[0]
    np.testing.assert_allclose(tiles[unclipped], gain * values[unclipped], atol=0.6)
    assert 0.97 < unclipped.mean() < 1


def test_the_preview_tile_of_all_scene_is_the_photo_itself():
    image = (skimage.data.coffee()[::4, ::4] / 255).astype(np.float32)
    picks = build_candidate_grid(image, (43, 63, 8), linear=False).picks
    transmission, reflection = make_preview_tiles(picks, Photo(image), None, linear=False)[0]
    np.testing.assert_array_equal(transmission, encode_for_display(image[40:48, 60:68]))
    assert not reflection.any()
