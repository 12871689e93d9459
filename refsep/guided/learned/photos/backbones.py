"""The semantic network's frozen backbones, whose weights come from their publisher's model hub."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from refsep.guided.learned.session import load_session
from refsep.utils.errors import InputError
from refsep.utils.paths import PRETRAINED_DIRECTORY

DIRECTORY_VARIABLE = "REFSEP_MODELS"
FEATURE_NAMES = ("convnext_4", "convnext_8", "dinov2_16")  # With their strides.


class Backbone(NamedTuple):
    url: str
    sha256: str


BACKBONES = {
    "dinov2.safetensors": Backbone(
        "https://huggingface.co/timm/vit_small_patch14_dinov2.lvd142m/resolve/main/model.safetensors",
        "04d27f3400d059fc0cfd7d17dd1909a75bf3ea8fb3eeb48b97cb99e57ee20081",
    ),
    "convnext.safetensors": Backbone(
        "https://huggingface.co/timm/convnext_tiny.in12k_ft_in1k/resolve/main/model.safetensors",
        "a1aefa409b513cf209b085424eb3efffe4e4a9f511491bc2c12ea35209e6bb95",
    ),
}


def extract_features(image: np.ndarray) -> list[np.ndarray]:
    """Return the features of `(1, 3, rows, cols)` sRGB values, with their channels last."""
    session = load_session(PRETRAINED_DIRECTORY / "photo_backbones.onnx", fetch_backbones)
    return session.run(FEATURE_NAMES, {"image": image})


def fetch_backbones() -> Path:
    """Return the directory of the verified backbone files, downloading any that it lacks.

    The backbones' graph refers to their weights by their offsets in these files.
    """
    import pooch  # Its import takes 0.1 s, which the other methods need not spend.

    directory = Path(os.environ.get(DIRECTORY_VARIABLE) or pooch.os_cache("refsep")).expanduser()
    nearest = next(path for path in (directory, *directory.absolute().parents) if path.exists())
    if not (os.access(nearest, os.W_OK) or all((directory / name).exists() for name in BACKBONES)):
        # With a read-only home, each process downloads its own copy.
        directory = Path(tempfile.mkdtemp(prefix="refsep-"))
        atexit.register(shutil.rmtree, directory, ignore_errors=True)
    for file_name, (url, sha256) in BACKBONES.items():
        try:
            pooch.retrieve(url, sha256, file_name, directory, progressbar=True)
        except (OSError, ValueError) as error:
            raise InputError(
                f"cannot get a pretrained backbone ({type(error).__name__}): save {url} as "
                f"{directory / file_name}, or set {DIRECTORY_VARIABLE} to a directory that has it"
            ) from error
    return directory
