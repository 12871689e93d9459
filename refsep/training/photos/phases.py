"""One phase of training, for any of the photo networks."""

import collections
import copy
import itertools
import logging
import random
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple, Protocol

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn

from refsep.evaluation.config import Config
from refsep.training.photos.mixtures import Batch
from refsep.training.photos.packing import decode_image, read_archive
from refsep.training.trainer import Trainer

VALIDATION_SHORT_SIDE = 336
MAX_SPAN = 0.95  # The largest crop, as a fraction of a photo's shorter side.
REPLAY_BUFFER_SIZE = 200

logger = logging.getLogger(__name__)


class PhaseConfig(Config):
    seconds: PositiveFloat
    batch_size: PositiveInt
    crop_size: PositiveInt
    learning_rate: PositiveFloat
    thread_count: PositiveInt = 1
    real_fraction: float = 0.0
    checkpoint_count: PositiveInt = 4
    ema_decay: float = 0.995
    seed: int = 0


class Task(Protocol):
    def compute_loss(self, network: nn.Module) -> Tensor:
        """Return the loss of the next training batch. Several threads may call this at once."""

    def validate(self, network: nn.Module) -> dict[str, float]:
        """Return named scores in dB. A checkpoint is better if their sum is higher."""


class Checkpoint(NamedTuple):
    network: nn.Module
    description: str
    scores: dict[str, float]
    step_count: int
    seconds: float


def run_phase(config: PhaseConfig, network: nn.Module, task: Task) -> Iterator[Checkpoint]:
    """Yield a network whenever it beats the initial one and all earlier checkpoints."""
    start = time.monotonic()
    trainer = Trainer(
        network.to(memory_format=torch.channels_last),  # type: ignore[call-overload]
        learning_rate=config.learning_rate,
        max_grad_norm=2.0,
        ema_decay=config.ema_decay,
        adam_learning_rates={"head": config.learning_rate / 2},
        thread_count=config.thread_count,
    )
    initial = copy.deepcopy(trainer.ema_model)

    def validate_network(candidate: nn.Module, name: str) -> Checkpoint:
        with torch.no_grad(), torch.random.fork_rng():
            torch.manual_seed(0)
            scores = task.validate(candidate)
        seconds = time.monotonic() - start
        summary = "; ".join(f"{key}: {score:.2f} dB" for key, score in scores.items())
        logger.info("%.0f s, step %d, %s: %s", seconds, trainer.step_count, name, summary)
        return Checkpoint(candidate, name, scores, trainer.step_count, seconds)

    best_score = sum(validate_network(initial, "the initial weights").scores.values())
    deadline = start + config.seconds
    for _ in trainer.train(lambda: task.compute_loss(network), deadline, config.checkpoint_count):
        candidates = {
            "the moving average": trainer.ema_model,
            # Further training fits the simulator; halfway back is often better on real glass.
            "the mean of the initial weights and the moving average": average_networks(
                initial, trainer.ema_model
            ),
        }
        for name, candidate in candidates.items():
            checkpoint = validate_network(candidate, name)
            if sum(checkpoint.scores.values()) > best_score:
                best_score = sum(checkpoint.scores.values())
                yield checkpoint


def average_networks(first: nn.Module, second: nn.Module) -> nn.Module:
    mean, weights = copy.deepcopy(first), second.state_dict()
    mean.load_state_dict({key: (x + weights[key]) / 2 for key, x in first.state_dict().items()})
    return mean


class ReplayBuffer[T]:
    """Creates one example in `use_count`; the others are recent ones. Threads may share it."""

    def __init__(self, create_example: Callable[[], T], use_count: int) -> None:
        self.create_example, self.use_count = create_example, use_count
        self.recent: collections.deque[T] = collections.deque(maxlen=REPLAY_BUFFER_SIZE)
        self.counter = itertools.count()

    def sample_example(self) -> T:
        if next(self.counter) % self.use_count and self.recent:
            return random.choice(self.recent)
        example = self.create_example()
        self.recent.append(example)
        return example


def load_validation_pairs(directory: Path, device: torch.device) -> list[Batch]:
    images = []
    for data in read_archive(directory / "pairs-validation.zip").values():
        image = torch.tensor(decode_image(data, VALIDATION_SHORT_SIDE), device=device) / 255
        images.append(
            image[: len(image) // 16 * 16, : image.shape[1] // 16 * 16].permute(2, 0, 1)[None]
        )
    return [Batch(*pair) for pair in zip(images[::2], images[1::2], strict=True)]
