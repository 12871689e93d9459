import json
from pathlib import Path

import pytest
import torch
from PIL import Image

import refsep
from refsep.evaluation.config import load_config
from refsep.experiments.network.train import main
from refsep.training.sums import loop, train
from refsep.training.sums.config import SumsConfig
from refsep.training.sums.export import load_network
from refsep.training.sums.model import SumsNetwork
from refsep.training.trainer import Trainer

PARAMS_PATH = Path(__file__).parents[3] / "params.yaml"


@pytest.fixture
def write_params(tmp_path, monkeypatch, photos, small_prior):
    """Enter a project with four photos, and return a function that writes its parameters."""
    config = load_config("network.sums", SumsConfig, PARAMS_PATH).model_dump(mode="json")
    device = {"seconds": 0.01, "batch_pixel_count": 1600, "validation_example_count": 1}
    config |= {name: config[name] | device for name in ("cpu", "cuda")}
    config |= {"initial_weights": None, "validation_image_count": 2, "checkpoint_count": 2}
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(train, "WEIGHTS_PATH", tmp_path / "sums.onnx")
    monkeypatch.setattr(train, "load_prior", lambda components: small_prior)
    directory = tmp_path / "data" / "bsds300" / "train"
    directory.mkdir(parents=True)
    for index, photo in enumerate(photos.numpy()):
        Image.fromarray(photo.swapaxes(0, index % 2)).save(directory / f"{index}.jpg")

    def write_changes(**changes):
        Path("params.yaml").write_text(json.dumps({"network": {"sums": config | changes}}))

    return write_changes


def set_checkpoint_scores(monkeypatch, scores):
    values = (score for score in scores for _ in loop.VALIDATION_PICK_COUNTS)
    monkeypatch.setattr(loop, "compute_mean_psnr", lambda *_: next(values))


def test_run_writes_the_best_checkpoint_and_its_model_card(write_params, monkeypatch):
    write_params()
    set_checkpoint_scores(monkeypatch, [20.0, 22.0, 21.0])
    main("sums")
    assert all(weight.isfinite().all() for weight in load_network(Path("sums.onnx")).parameters())
    card = Path("sums.md").read_text(encoding="utf-8")
    assert "| 25 picks | 22.00 |" in card
    assert "| checkpoint_count | `2` |" in card


def test_run_without_improvement_writes_no_weights(write_params, monkeypatch):
    write_params()
    set_checkpoint_scores(monkeypatch, [20.0, float("nan"), 19.0])
    main("sums")
    assert not list(Path().rglob("sums.*"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"validation_image_count": 3}, "validation_image_count must be at most 2"),
        ({"initial_weights": "absent.onnx"}, "absent.onnx does not exist"),
        ({"learners": 2}, "network.sums.learners"),
    ],
)
def test_invalid_parameters_are_named(write_params, changes, message):
    write_params(**changes)
    with pytest.raises(refsep.InputError, match=message):
        main("sums")


def test_steps_from_random_weights_lower_the_loss_and_change_every_parameter(factory):
    network, batch = SumsNetwork(), factory.make_validation_batch(2, 24, 6)
    initial = [parameter.detach().clone() for parameter in network.parameters()]
    trainer, losses = Trainer(network, learning_rate=0.01, max_grad_norm=10), []
    for _ in range(4):
        losses.append(loop.compute_loss(*next(loop.run_passes(network, batch))))
        losses[-1].backward()
        trainer.apply_gradients()
    assert losses[-1] < losses[0] - 0.05
    assert not any(map(torch.equal, initial, network.parameters(), strict=True))
