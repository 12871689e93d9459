import dataclasses

import numpy as np
import pytest
from skimage import data

import refsep
from refsep.evaluation.pick_simulator import (
    sample_edge_locations,
    simulate_filter_labels,
    simulate_picks,
)
from refsep.guided.annotations.grid import Grid
from refsep.guided.annotations.rasteriser import rasterise_annotations
from refsep.guided.learned import sums
from refsep.guided.learned.sum_inputs import SumInputs, compute_deviation_maps
from refsep.prior.patches import to_patches

REFLECTION = data.coins()[20:110, 30:147] / np.float32(255)
IMAGE = data.camera()[100:190, 150:267] / np.float32(255) + REFLECTION


def make_exact_picks(image, reflection, spacing=13):
    picks = []
    for top in range(0, image.shape[0] - 7, spacing):
        for left in range(0, image.shape[1] - 7, spacing):
            patches = (x[top : top + 8, left : left + 8] for x in (image - reflection, reflection))
            picks.append(refsep.Pick(top + 3, left + 3, 8, *(x - x.mean() for x in patches)))
    return picks


def build_inputs(pick, factor=1):
    grid = Grid.from_factor(IMAGE.shape, factor)
    return SumInputs.from_guidance(np.ones(grid.shape), rasterise_annotations([pick], grid), 1)


def test_batched_sums_match_single_ones(monkeypatch):
    monkeypatch.setattr(sums, "BATCH_PIXEL_COUNT", 2 * 30 * 21)
    windows = [np.s_[top : top + 30, :21] for top in (0, 30, 60)]
    images = np.stack([IMAGE[window] for window in windows])
    picks = [make_exact_picks(IMAGE[w], REFLECTION[w])[: 2 * i] for i, w in enumerate(windows)]
    actual = sums.separate_sums(images, picks).reflection
    expected = [sums.separate_sums(images[[i]], [picks[i]]).reflection[0] for i in range(3)]
    np.testing.assert_allclose(actual, expected, atol=1e-3)
    np.testing.assert_allclose(actual.mean(axis=(1, 2)), images.mean(axis=(1, 2)) / 2, atol=1e-6)


def test_tiled_sum_is_close_to_the_untiled_one(monkeypatch):
    picks = [make_exact_picks(IMAGE, REFLECTION)]
    expected = sums.separate_sums(IMAGE[None], picks).reflection
    monkeypatch.setattr(sums, "TILE_SIZE", 64)
    actual = sums.separate_sums(IMAGE[None], picks).reflection
    assert 0 < np.std(actual - expected) < 0.5 * np.std(expected - REFLECTION)


def test_result_above_the_training_range_is_independent_of_the_unit():
    image, reflection = IMAGE[:30, :30], REFLECTION[:30, :30]
    actual, expected = (
        sums.separate_sums(k * image[None], [make_exact_picks(k * image, k * reflection)])[0] / k
        for k in (255, 65535)
    )
    np.testing.assert_allclose(actual, expected, atol=1e-3)


@pytest.mark.parametrize(
    ("changes", "has_covariance"),
    [
        ({}, True),
        ({"components": None}, False),
        ({"components": (0, 999)}, False),
        ({"prior_hash": "another"}, False),
    ],
)
def test_only_components_of_the_default_prior_give_deviation_maps(changes, has_covariance):
    pick = make_exact_picks(IMAGE, REFLECTION)[0]
    fields = {"components": (3, 7), "prior_hash": refsep.load_prior().hash} | changes
    expected = compute_deviation_maps(refsep.load_prior())[[3, 7]].reshape(4, 8, 8)
    (actual,) = build_inputs(dataclasses.replace(pick, **fields)).picks
    np.testing.assert_array_equal(actual[3:], has_covariance * expected)


@pytest.mark.parametrize(
    ("row", "size", "factor", "expected_count"),
    [(23, 8, 1, 1), (23, 16, 1, 0), (23, 8, 2, 0), (23, 16, 2, 1), (24, 16, 2, 0)],
)
def test_only_picks_whose_cells_are_grid_pixels_are_encoded(row, size, factor, expected_count):
    inputs = build_inputs(refsep.Pick(row, 23, size, np.eye(8) - 1 / 8, np.zeros((8, 8))), factor)
    assert inputs.picks[:, 0, 0, 0].sum() == expected_count
    assert inputs.guidance[0].any()


def test_deviation_maps_match_samples_of_the_component():
    prior, rng = refsep.load_prior(50), np.random.default_rng(0)
    patches = to_patches(rng.multivariate_normal(np.zeros(63), prior.covariances[5], 20_000))
    values, differences = compute_deviation_maps(prior)[5]
    np.testing.assert_allclose(values, patches.std(axis=0), rtol=0.03)
    corner_differences = patches[:, [0, 1], [1, 0]] - patches[:, :1, 0]
    assert differences[0, 0] == pytest.approx(corner_differences.std(), rel=0.03)


def compute_error(annotations):
    actual = refsep.separate(IMAGE, annotations, reflection_share=0.5).reflection
    return np.var(actual - REFLECTION)


def test_simulated_picks_lower_the_error():
    rng, prior = np.random.default_rng(0), refsep.load_prior(50)
    locations = sample_edge_locations(IMAGE, 160, rng)
    picks = simulate_picks(IMAGE, IMAGE - REFLECTION, locations, rng, prior=prior)
    assert compute_error(picks) < 0.6 * np.var(IMAGE / 2 - REFLECTION)


def test_correct_point_labels_beat_swapped_ones():
    locations = sample_edge_locations(IMAGE, 160, np.random.default_rng(0))
    labels = simulate_filter_labels(IMAGE - REFLECTION, REFLECTION, locations)
    assert compute_error(labels) < 0.6 * compute_error([label.swapped() for label in labels])
