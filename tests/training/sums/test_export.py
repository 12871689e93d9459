import numpy as np
import onnx
import pytest
import torch

import refsep
from refsep.guided.learned import sum_inputs, sums
from refsep.training.sums.batches import Batch
from refsep.training.sums.export import export_network, load_network
from refsep.training.sums.loop import run_passes


@pytest.fixture(scope="module")
def network():
    return load_network(sums.WEIGHTS_PATH)


@pytest.fixture(scope="module")
def exported_path(network, tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "sums.onnx"
    export_network(network, path)
    return path


def test_load_network_restores_the_exported_weights(network, exported_path):
    torch.testing.assert_close(load_network(exported_path).state_dict(), network.state_dict())


def test_load_network_names_the_key_to_change_for_another_architecture(exported_path, tmp_path):
    model = onnx.load(exported_path)
    model.graph.initializer.pop()
    onnx.save(model, tmp_path / "other.onnx")
    with pytest.raises(refsep.InputError, match="initial_weights"):
        load_network(tmp_path / "other.onnx")


@pytest.mark.parametrize("pass_count", [1, 2, 3, 4])
def test_inference_matches_the_training_passes(
    network, exported_path, factory, small_prior, pass_count, monkeypatch
):
    monkeypatch.setattr(sums, "WEIGHTS_PATH", exported_path)
    monkeypatch.setattr(sums, "PASS_COUNT_RANGE", (pass_count, pass_count))
    monkeypatch.setattr(sums, "SOLVER_TOLERANCE", 3e-5)  # Training solves exactly.
    monkeypatch.setattr(sum_inputs, "load_prior", lambda: small_prior)
    layers = factory.make_validation_batch(1, 29, 1).layers
    image = layers[0].sum(0).numpy()
    locations = [(3, 3), (6, 5), (7, 8), (20, 11), (24, 24)]
    picks = [refsep.candidates(image, *location, prior=small_prior)[2] for location in locations]
    deviations = sum_inputs.compute_deviation_maps(small_prior)
    planes = [
        [np.ones((8, 8)), pick.transmission, pick.reflection, *deviations[i], *deviations[j]]
        for pick in picks
        for i, j in [pick.components]
    ]
    planes, corners = torch.tensor(np.array([planes], np.float32)), torch.tensor([locations]) - 3
    with torch.no_grad():
        passes = list(run_passes(network, Batch(layers, 0 * layers, planes, corners, 8)))
    error, uncertainty = (np.rot90(x[0, 0].numpy(), 1 - pass_count) for x in passes[pass_count - 1])

    actual = sums.separate_sums(image[None], [picks])
    expected = layers[0, 1].numpy() + (error if pass_count % 2 else -error)
    assert np.std(actual.reflection[0] - expected) < 3e-4
    np.testing.assert_allclose(actual.uncertainty[0], uncertainty, atol=0.1)
