"""The stages that pack the training data, and train each photo network."""

import logging
import random
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

import torch
from pydantic import PositiveInt
from torch import nn

from refsep.evaluation.config import Config, load_config
from refsep.evaluation.photos.pairs import get_pair, list_photo_pairs
from refsep.evaluation.project import BUILD, DATA
from refsep.guided.learned.photos.backbones import FEATURE_NAMES
from refsep.training.model_card import Dataset, get_commit, write_model_card
from refsep.training.onnx_files import export_network, load_weights
from refsep.training.photos.packing import pack_pairs, pack_photos
from refsep.training.photos.phases import PhaseConfig, Task, run_phase
from refsep.training.photos.propagator_network import Propagator
from refsep.training.photos.propagator_task import PropagatorTask
from refsep.training.photos.refiner_network import Refiner
from refsep.training.photos.refiner_task import RefinerTask
from refsep.training.photos.semantic_network import BACKBONE_WIDTHS, SemanticNetwork
from refsep.training.photos.semantic_task import SemanticTask
from refsep.training.trainer import select_device
from refsep.utils.errors import InputError
from refsep.utils.paths import PRETRAINED_DIRECTORY

PACK_DIRECTORY, CHECKPOINT_DIRECTORY = BUILD / "photo_pack", BUILD / "checkpoints"

CHANNELS_LAST_NAMES = (*FEATURE_NAMES, "descriptors")

type NetworkName = Literal["semantic", "propagator", "refiner"]

logger = logging.getLogger(__name__)


class Recipe(NamedTuple):
    create_network: Callable[[], nn.Module]
    create_task: Callable[[PhaseConfig, Path, torch.device], Task]
    input_shapes: dict[str, tuple[int, int, int]]  # For a 64×96 image, without the batch axis.
    output_names: tuple[str, ...]
    summary: str


RECIPES = {
    "semantic": Recipe(
        SemanticNetwork,
        SemanticTask,
        {"image": (3, 64, 96)}
        | {
            name: (64 // stride, 96 // stride, width)
            for name, stride, width in zip(FEATURE_NAMES, (4, 8, 16), BACKBONE_WIDTHS, strict=True)
        },
        ("difference",),
        "Separates a photo without marks, from the features of two frozen backbones: DINOv2-S "
        "(Oquab et al., 2023) and ConvNeXt-T (Liu et al., 2022), both Apache-2.0.",
    ),
    "propagator": Recipe(
        Propagator,
        PropagatorTask,
        {
            "image": (3, 64, 96),
            "automatic": (3, 64, 96),
            "guidance": (12, 64, 96),
            "similarity": (4, 64, 96),
            "share": (1, 1, 1),
            "descriptors": (4, 6, BACKBONE_WIDTHS[-1]),
        },
        ("gradient_targets", "gradient_weights", "data_targets", "data_weights"),
        "Corrects the automatic separation, with or without marks. Its marks were simulated.",
    ),
    "refiner": Recipe(
        Refiner,
        RefinerTask,
        {"image": (3, 64, 96), "difference": (3, 64, 96), "mask": (1, 64, 96)},
        ("refined",),
        "Adds one octave of detail to an upsampled reflection.",
    ),
}


class SourceConfig(Config):
    credit: str
    terms: str


class PhotoSourceConfig(SourceConfig):
    directory: Path
    stride: PositiveInt = 1


class NetworkConfig(Config):
    initial_weights: Path | None
    cuda: PhaseConfig
    cpu: PhaseConfig


class PhotosConfig(Config):
    photos: dict[str, PhotoSourceConfig]
    pairs: dict[str, SourceConfig]
    networks: dict[NetworkName, NetworkConfig]


def main(*steps: str) -> None:
    """Run the named steps, by default all: `pack`, then a network's name to train it."""
    names = ["pack", *RECIPES]
    if unknown := set(steps) - set(names):
        raise InputError(f"the steps are {', '.join(names)}, got {', '.join(unknown)}")
    config = load_config("network.photos", PhotosConfig)
    for step in steps or names:
        if step == "pack":
            pack_data(config)
        else:
            train_network(config, step)  # type: ignore[arg-type]


def pack_data(config: PhotosConfig) -> None:
    """Write everything that the tasks read into `PACK_DIRECTORY`."""
    PACK_DIRECTORY.mkdir(parents=True, exist_ok=True)
    for name, source in config.photos.items():
        paths = [
            p for p in sorted(source.directory.rglob("*")) if p.suffix.lower() in (".jpg", ".jpeg")
        ]
        if not paths:
            raise InputError(f"{source.directory} has no photos: see docs/training.md")
        pack_photos(paths, PACK_DIRECTORY / f"photos-{name}.zip", source.stride)
    scenes = load_config("real_photos.training_scenes", dict[str, list[int]])
    pairs = [get_pair(path) for path in sorted((DATA / "training/pairs").glob("*_m.*"))]
    pairs += list_photo_pairs(DATA / "with-truth", "training", scenes)
    pack_pairs(pairs, PACK_DIRECTORY / "pairs-training.zip")
    pack_pairs(
        list_photo_pairs(DATA / "with-truth", "validation", scenes),
        PACK_DIRECTORY / "pairs-validation.zip",
    )


def train_network(config: PhotosConfig, name: NetworkName) -> None:
    """Train a network, and replace the pretrained one and its card if validation improves."""
    commit, device, recipe = get_commit(), select_device(), RECIPES[name]
    settings, network = config.networks[name], recipe.create_network()
    phase = settings.cuda if device.type == "cuda" else settings.cpu
    if settings.initial_weights:
        load_weights(network, settings.initial_weights)
    random.seed(phase.seed)
    torch.manual_seed(phase.seed)
    task, best = recipe.create_task(phase, PACK_DIRECTORY, device), None
    checkpoint_path = CHECKPOINT_DIRECTORY / f"photo_{name}.onnx"
    for best in run_phase(phase, network.to(device), task):
        export_photo_network(best.network, name, checkpoint_path)
    if best is None:
        logger.warning("no checkpoint beat the initial weights, so the pretrained ones are kept")
        return
    weights_path = PRETRAINED_DIRECTORY / checkpoint_path.name
    export_photo_network(load_weights(network, checkpoint_path), name, weights_path)
    device_name = torch.cuda.get_device_name() if device.type == "cuda" else "a CPU"
    sources = config.photos | config.pairs
    write_model_card(
        [weights_path],
        summary=f"{recipe.summary} See docs/photo-model.md and docs/training.md.",
        parameters=settings.model_dump(mode="json", include={"initial_weights"}) | dict(phase),
        datasets=[Dataset(key, source.credit, source.terms) for key, source in sources.items()],
        training_time=f"{best.seconds:.0f} s, {best.step_count:,} steps, on {device_name}",
        validation_scores={key: f"{score:.2f} dB" for key, score in best.scores.items()},
        commit=commit,
        notes=f"The file holds {best.description}.",
    )


def export_photo_network(network: nn.Module, name: NetworkName, path: Path) -> None:
    """Write `network` for one image of any size."""
    recipe, inputs = RECIPES[name], {}
    for key, shape in recipe.input_shapes.items():
        axes = (1, 2) if key in CHANNELS_LAST_NAMES else (2, 3)
        inputs[key] = torch.rand(1, *shape), {axis: f"{key}_{axis}" for axis in axes}
    export_network(network, inputs, recipe.output_names, path)
