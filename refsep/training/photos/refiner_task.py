"""The refiner's loss, and its validation on a fixed simulated batch."""

import threading
from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor, nn

from refsep.training.photos.filters import blur_box
from refsep.training.photos.losses import compute_detail_loss
from refsep.training.photos.mixtures import MixtureSimulator
from refsep.training.photos.phases import PhaseConfig
from refsep.training.photos.pools import load_pools
from refsep.training.photos.refiner_batches import RefinerBatch, sample_refiner_batch
from refsep.training.photos.refiner_network import Refiner
from refsep.training.trainer import use_mixed_precision

BATCHES_PER_SYNTHESIS = 4  # Synthesis is many small operations, which a larger batch amortises.
VALIDATION_BATCH_COUNT = 24


def generate_batches(simulator: MixtureSimulator, batch_size: int) -> Iterator[RefinerBatch]:
    """Use each example transposed too, since the network is cheaper than synthesis."""
    while True:
        batch = sample_refiner_batch(simulator, BATCHES_PER_SYNTHESIS * batch_size)
        for view in (batch, [layer.mT for layer in batch]):
            for layers in zip(*(layer.split(batch_size) for layer in view), strict=True):
                yield RefinerBatch(*(layer.contiguous() for layer in layers))


def compute_error(network: nn.Module, batch: RefinerBatch) -> Tensor:
    with use_mixed_precision(batch.image.device):
        prediction = network(batch.image, batch.coarse_difference, batch.mask)
    return prediction - batch.difference


class RefinerTask:
    def __init__(self, config: PhaseConfig, directory: Path, device: torch.device) -> None:
        simulator = MixtureSimulator(load_pools(directory, device), config.crop_size, max_span=0.38)
        self.batches, self.lock = generate_batches(simulator, config.batch_size), threading.Lock()
        self.validation_batch = sample_refiner_batch(
            simulator, VALIDATION_BATCH_COUNT * config.batch_size
        )

    def compute_loss(self, network: nn.Module) -> Tensor:
        with self.lock:
            batch = next(self.batches)
        # Thin lines and points under a stroke are too few pixels to be learned unweighted.
        missing = (batch.difference - batch.coarse_difference).mean(1, keepdim=True)
        excess = (missing - blur_box(missing, 11)).clamp(0, 0.02) / 0.02
        return compute_detail_loss(compute_error(network, batch) * (1 + 5 * batch.mask * excess))

    def validate(self, network: nn.Module) -> dict[str, float]:
        batch = self.validation_batch
        # An untrained refiner returns the upsampled reflection unchanged.
        before, after = (
            compute_error(each, batch).square().mean()
            for each in (Refiner().to(batch.image.device), network)
        )
        name = "PSNR gain over upsampling, on new mixtures of the same photos"
        return {name: 10 * (before / after).log10().item()}
