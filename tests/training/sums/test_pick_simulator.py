import numpy as np
import torch
from skimage import data
from skimage.feature import canny

import refsep
from refsep.guided.learned.sum_inputs import compute_deviation_maps
from refsep.training.sums.pick_simulator import detect_edges

LAYERS = np.stack([data.camera()[100:140, 200:240], data.coins()[30:70, 30:70]]) / np.float32(255)


def test_choose_picks_returns_the_library_candidate_with_each_rank(factory, small_prior):
    for rank, corner in enumerate([0, 8, 16, 24]):
        patches = LAYERS[:, corner : corner + 8, corner : corner + 8]
        candidates = refsep.candidates(patches.sum(axis=0), 3, 3, prior=small_prior)
        expected = sorted(candidates, key=lambda pick: np.var(pick.transmission - patches[0]))[rank]
        inputs = torch.tensor(patches)[None], torch.tensor([rank])
        (actual,) = factory.simulator.choose_picks(*inputs).numpy()
        expected_layers = [expected.transmission, expected.reflection]
        np.testing.assert_allclose(actual[:2], expected_layers, atol=1e-4)
        # All pairs of two equal components give the same layers, so their order is arbitrary.
        ties = [pick for pick in candidates if np.allclose(pick.reflection, actual[1], atol=1e-4)]
        maps = compute_deviation_maps(small_prior)[[pick.components for pick in ties]]
        assert (maps.reshape(-1, 4, 8, 8) == actual[2:]).all(axis=(1, 2, 3)).any()


def test_detect_edges_mostly_agrees_with_scikit_image():
    image = LAYERS.sum(axis=0)
    expected = canny(image, 2**0.5, 0.4, 0.7, use_quantiles=True, mode="nearest")
    actual = detect_edges(torch.tensor(image)[None, None])[0][0, 0].numpy() > 0
    assert (actual & expected).sum() > 0.6 * (actual | expected).sum()
