import functools

import numpy as np
import pytest
import skimage.data
from PIL import Image

from refsep import load_prior, train_prior


@pytest.fixture
def photo_directory(tmp_path):
    (directory := tmp_path / "photos").mkdir()
    Image.fromarray(skimage.data.camera()[:200, :200]).save(directory / "A.PNG")
    (directory / "._A.PNG").write_text("a resource fork")
    (directory / "notes.txt").write_text("not a photo")
    return directory


def test_prior_is_trained_on_encoded_values(run_command, photo_directory, monkeypatch):
    train_briefly = functools.partial(train_prior, batches=3, batch_size=2000)
    monkeypatch.setattr("refsep.workflows.training.train_prior", train_briefly)
    command = "train-prior", photo_directory, "-o", "priors/own.npz", "--components", 3
    assert run_command(*command).status == 0
    assert run_command(*command, "--seed", 5).status == 0
    expected = train_briefly([skimage.data.camera()[:200, :200] / np.float32(255)], 3, seed=5)
    np.testing.assert_allclose(
        load_prior("priors/own.npz").covariances, expected.covariances, atol=1e-6
    )


def test_invalid_arguments_are_rejected(run_failing, photo_directory):
    assert "no such file" in run_failing("train-prior", "missing", "-o", "own.npz")
    assert "no photos" in run_failing("train-prior", ".", "-o", "own.npz")
    assert "components" in run_failing(
        "train-prior", photo_directory, "-o", "own.npz", "--components", 0
    )
    assert "will not overwrite" in run_failing(
        "train-prior", photo_directory, "-o", photo_directory / "A.PNG"
    )
    Image.new("L", (4, 4)).save(photo_directory / "icon.png")
    assert "icon.png: the image is too small" in run_failing(
        "train-prior", photo_directory, "-o", "own.npz"
    )
