"""A training run, from `params.yaml` to the pretrained network and its model card."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from refsep.evaluation.bsds import list_photo_paths
from refsep.evaluation.config import load_config
from refsep.evaluation.project import BUILD
from refsep.guided.learned.sums import WEIGHTS_PATH
from refsep.prior.storage import load_prior
from refsep.training.model_card import BSDS300_TRAIN, get_commit, write_model_card
from refsep.training.sums.config import SumsConfig
from refsep.training.sums.export import export_network, load_network
from refsep.training.sums.loop import train_network
from refsep.training.sums.model import SumsNetwork
from refsep.utils.errors import InputError

CHECKPOINT_PATH = BUILD / "checkpoints" / "sums.onnx"
SUMMARY = (
    "Separates a grey sum of two equally strong layers, given picks or strokes. It is trained on "
    "sums of two crops with simulated annotations. Scores are mean PSNRs in dB, on 40×40 sums of "
    "the validation photos."
)

logger = logging.getLogger(__name__)


def main() -> None:
    config, commit = load_config("network.sums", SumsConfig), get_commit()
    paths = list_photo_paths("train")
    if config.validation_image_count > len(paths) - 2:
        raise InputError(
            f"network.sums.validation_image_count must be at most {len(paths) - 2}, "
            f"got {config.validation_image_count}"
        )
    torch.manual_seed(config.seed)
    network = load_network(config.initial_weights) if config.initial_weights else SumsNetwork()
    best = None
    for best in train_network(network, load_photos(paths), load_prior(config.components), config):
        export_network(best.network, CHECKPOINT_PATH)
    if best is None:
        logger.warning("No checkpoint beat the initial weights; %s is unchanged.", WEIGHTS_PATH)
        return
    export_network(load_network(CHECKPOINT_PATH), WEIGHTS_PATH)
    write_model_card(
        [WEIGHTS_PATH],
        summary=SUMMARY,
        parameters=config.model_dump(mode="json"),
        datasets=[BSDS300_TRAIN],
        training_time=f"{best.seconds:.0f} s, {best.step_count:,} steps, on {best.device_name}",
        validation_scores={f"{count} picks": f"{psnr:.2f}" for count, psnr in best.scores.items()},
        commit=commit,
    )


def load_photos(paths: Sequence[Path]) -> torch.Tensor:
    """Return `(photo_count, rows, cols, 3)` 8-bit values, with portrait photos transposed."""
    photos = []
    for path in paths:
        with Image.open(path) as image:
            photo = np.asarray(image.convert("RGB"))
        photos.append(photo.swapaxes(0, 1) if image.height > image.width else photo)
    return torch.from_numpy(np.stack(photos))
