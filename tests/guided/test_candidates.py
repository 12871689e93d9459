import numpy as np
import pytest
from scipy.special import softmax
from skimage import data

import refsep
from refsep.guided.candidates import get_rejection_reason, make_single_layer_pick
from refsep.prior.patches import BASIS, get_patch_view, to_coordinates
from refsep.prior.posterior import get_pair_posterior
from refsep.utils.arrays import compute_luminance

IMAGE = (data.camera()[100:164, 200:280] / 255) + (data.astronaut()[60:124, 180:260, 0] / 255)


@pytest.mark.parametrize(("row", "col"), [(10, 12), (30, 41), (50, 70)])
@pytest.mark.parametrize("gain", [0.01, 1, 8])
def test_candidates_are_the_exact_top_of_the_posterior(row, col, gain):
    prior, image = refsep.load_prior(50), gain * IMAGE
    y = BASIS @ image[row - 3 : row + 5, col - 3 : col + 5].ravel()
    totals = prior.covariances[:, None] + prior.covariances
    solved = np.linalg.solve(totals, y)
    log_weights = np.log(np.outer(prior.weights, prior.weights))
    weights = softmax(log_weights - (np.linalg.slogdet(totals)[1] + solved @ y) / 2)

    picks = refsep.candidates(image, row, col, prior=prior)
    assert len({pick.components for pick in picks}) == 100
    heaviest = np.sort(weights.ravel())[::-1][:100]
    np.testing.assert_allclose([weights[pick.components] for pick in picks], heaviest, rtol=1e-6)
    np.testing.assert_allclose([pick.weight for pick in picks], heaviest, rtol=1e-3, atol=1e-20)
    for pick in picks:
        mean = BASIS.T @ prior.covariances[pick.components[0]] @ solved[pick.components]
        np.testing.assert_allclose(pick.transmission.ravel(), mean, atol=1e-5)


@pytest.mark.parametrize(
    ("row", "col", "size", "top", "left"),
    [(20, 30, 8, 17, 27), (0, 79, 8, 0, 72), (20, 30, 32, 5, 15), (63, 0, 64, 0, 0)],
)
def test_the_layers_of_a_pick_sum_to_its_square(row, col, size, top, left):
    colour = IMAGE[..., None] * [0.5, 0.3, 0.9]
    pixels = compute_luminance(colour)[top : top + size, left : left + size]
    patch = pixels.reshape(8, size // 8, 8, size // 8).mean(axis=(1, 3))
    picks = refsep.candidates(colour, row, col, size=size, n=5, prior=refsep.load_prior(50))
    for pick in [*picks, make_single_layer_pick(colour, row, col, size, "reflection")]:
        np.testing.assert_allclose(
            pick.transmission + pick.reflection, patch - patch.mean(), atol=1e-9
        )
        assert abs(pick.reflection.mean()) < 1e-9


def test_there_are_no_more_candidates_than_pairs():
    prior = refsep.train_prior([IMAGE], 3, batches=3, batch_size=1000)
    picks = refsep.candidates(IMAGE, 9, 9, prior=prior)
    assert len(picks) == 9
    assert sum(pick.weight for pick in picks) == pytest.approx(1, abs=1e-4)


def test_a_batch_gives_the_modes_of_each_patch_alone():
    posterior = get_pair_posterior(refsep.load_prior(50))
    coordinates = to_coordinates(get_patch_view(IMAGE, 3))
    batch = posterior.find_modes(coordinates, 100)
    for index in range(0, len(coordinates), 37):
        single = posterior.find_modes(coordinates[index : index + 1], 100)
        for actual, expected in zip(batch, single, strict=True):
            np.testing.assert_allclose(actual[index], expected[0], rtol=1e-6)


def test_flat_and_clipped_patches_offer_nothing():
    assert get_rejection_reason(np.full((8, 8), 0.4), 3, 3, 8) == "flat"
    assert get_rejection_reason(np.ones((8, 8)), 3, 3, 8) == "clipped"
    assert get_rejection_reason(IMAGE / 2, 30, 41, 8) is None


@pytest.mark.parametrize(
    ("image", "row", "size", "cause"),
    [
        (IMAGE, 64, 8, "outside"),
        (IMAGE, -1, 8, "outside"),
        (IMAGE, 5, 24, "power of two"),
        (IMAGE, 5, 128, "does not fit"),
        (IMAGE * np.nan, 5, 8, "NaN"),
        (IMAGE * 1e30, 5, 8, "too large"),
        (IMAGE[:7], 5, 8, "too small"),
        (data.camera(), 5, 8, "floats"),
    ],
)
def test_invalid_locations_are_refused(image, row, size, cause):
    with pytest.raises(refsep.InputError, match=cause):
        refsep.candidates(image, row, 5, size=size)
