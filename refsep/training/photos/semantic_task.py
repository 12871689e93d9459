"""The semantic network's training examples, loss and validation."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from refsep.guided.learned.photos.backbones import extract_features
from refsep.training.photos.losses import compute_mean_gains, compute_separation_loss
from refsep.training.photos.mixtures import Batch, MixtureSimulator
from refsep.training.photos.phases import (
    MAX_SPAN,
    PhaseConfig,
    ReplayBuffer,
    load_validation_pairs,
)
from refsep.training.photos.pools import load_pools

USE_COUNT = 2  # The backbones take longer than a training step.
MAX_CLEAN_PSNR = 40


def add_features(pair: Batch) -> list[Tensor]:
    """Return a batch of one as its image, its transmission, then the backbones' features."""
    features = extract_features(pair.image.contiguous().cpu().numpy())
    return [*pair, *map(pair.image.new_tensor, features)]


def predict_transmission(network: nn.Module, example: Sequence[Tensor]) -> Tensor:
    image, _, *features = example
    return image - network(image, *features)


class SemanticTask:
    def __init__(self, config: PhaseConfig, directory: Path, device: torch.device) -> None:
        simulator = MixtureSimulator(load_pools(directory, device), config.crop_size, MAX_SPAN)
        self.examples = ReplayBuffer(
            lambda: add_features(simulator.sample_example(config.real_fraction)), USE_COUNT
        )
        self.batch_size = config.batch_size
        self.pairs = [add_features(pair) for pair in load_validation_pairs(directory, device)]
        self.clean_pairs = [add_features(Batch(pair[1], pair[1])) for pair in self.pairs]

    def compute_loss(self, network: nn.Module) -> Tensor:
        examples = [self.examples.sample_example() for _ in range(self.batch_size)]
        batch = [torch.cat(layers) for layers in zip(*examples, strict=True)]
        return compute_separation_loss(predict_transmission(network, batch) - batch[1])

    def validate(self, network: nn.Module) -> dict[str, float]:
        results = [predict_transmission(network, pair) for pair in self.pairs]
        errors = [(predict_transmission(network, x) - x[0]).clamp(max=0) for x in self.clean_pairs]
        psnrs = -10 * torch.stack([error.square().mean() for error in errors]).log10()
        name = f"PSNR from the input on their photos without glass, each up to {MAX_CLEAN_PSNR} dB"
        gains = compute_mean_gains([Batch(*pair[:2]) for pair in self.pairs], results)
        return gains | {name: psnrs.clamp(max=MAX_CLEAN_PSNR).mean().item()}
