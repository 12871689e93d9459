import numpy as np
import pytest
import torch

import refsep
from refsep.guided.annotations.grid import Grid
from refsep.guided.annotations.rasteriser import rasterise_annotations
from refsep.training.sums import batches
from refsep.training.sums.loop import SIZE_PROBABILITIES


@pytest.mark.parametrize(("size", "pick_size"), SIZE_PROBABILITIES)
def test_guidance_matches_the_library_rasteriser(factory, size, pick_size):
    batch = factory.make_training_batch(4, size, pick_size).rotate_and_swap()
    index = batch.picks[:, :, 0].sum((1, 2, 3)).argmax()
    locations = (batch.corners[index] + pick_size // 2 - 1).tolist()
    picks = [
        refsep.Pick(*location, pick_size, planes[1], planes[2])
        for location, planes in zip(locations, batch.picks[index].numpy(), strict=True)
        if planes[0].all()
    ]
    assert picks
    expected = rasterise_annotations(picks, Grid.from_factor((size, size))).stack_planes()
    np.testing.assert_allclose(batch.build_inputs()[1][index, :9], expected[:9], atol=1e-5)


def test_picks_sum_to_their_patch_in_every_orientation(factory):
    batch = factory.make_validation_batch(3, 40, 5)
    for _ in range(4):
        batch = batch.rotate_and_swap()
        image, _, picks, indices = batch.build_inputs()
        patches = image.flatten(1).gather(1, indices.flatten(1)).view(indices.shape)
        expected = patches - patches.mean((2, 3), keepdim=True)
        torch.testing.assert_close(picks[:, :, 1] + picks[:, :, 2], expected)


def test_strokes_label_the_layer_with_the_stronger_edges(factory, monkeypatch):
    monkeypatch.setattr(batches, "STROKES", 1)
    batch = factory.make_training_batch(16, 40, 8)
    magnitudes = torch.hypot(*torch.gradient(batch.layers, dim=(2, 3)))
    assert (magnitudes * batch.labels).sum() > 2 * (magnitudes.flip(1) * batch.labels).sum()
