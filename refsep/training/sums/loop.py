"""The passes over a batch, their loss, and the training loop."""

import itertools
import logging
import random
import time
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from refsep.evaluation.metrics import compute_psnr
from refsep.prior.mixture import Prior
from refsep.training.poisson import solve_screened_poisson
from refsep.training.sums.batches import Batch, BatchFactory
from refsep.training.sums.config import SumsConfig
from refsep.training.sums.pick_simulator import PickSimulator
from refsep.training.trainer import Trainer, select_device

PASS_COUNT = 4
INTERLEAVED_BATCH_COUNT = 6
# The probability of each crop size and pick size. The paper's mixtures have 40×40 pixels.
SIZE_PROBABILITIES = {(40, 8): 0.78, (64, 8): 0.1, (112, 8): 0.08, (64, 16): 0.03, (112, 32): 0.01}
VALIDATION_SIZE, VALIDATION_PICK_COUNTS = 40, (3, 11, 25)

logger = logging.getLogger(__name__)


class Checkpoint(NamedTuple):
    network: nn.Module
    scores: dict[int, float]  # The validation PSNR for each number of picks.
    step_count: int
    seconds: float
    device_name: str


def run_passes(network: nn.Module, batch: Batch) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield the reflection's error and the predicted uncertainty for each pass over `batch`.

    Each pass refines the last one's detached result, so a step costs one pass.
    """
    previous = torch.zeros_like(batch.layers[:, :1])
    for index in range(PASS_COUNT):
        inputs = batch.build_inputs()
        *problem, uncertainty = network(*inputs, previous, previous.new_full((1,), index > 0))
        reflection = solve_screened_poisson(*problem)
        yield reflection - batch.layers[:, 1:], uncertainty
        previous = (inputs[0] - reflection.detach()).rot90(1, (2, 3))
        batch = batch.rotate_and_swap()


def compute_loss(error: Tensor, uncertainty: Tensor) -> Tensor:
    """The negative PSNR, plus the cross-entropy of the error's distribution over patches."""
    variance, mean = torch.var_mean(error, (1, 2, 3), keepdim=True)
    centred = (error - mean).detach()
    planes = torch.cat([centred, centred.square(), uncertainty], 1)
    means, squares, logits = functional.avg_pool2d(planes, 8, 1).flatten(2).unbind(1)
    distribution = functional.normalize((squares - means.square()).detach().clamp(min=0), p=1)
    # The mean is not scored, but must not drift from pass to pass.
    loss = (10 * (variance + 1e-5).log10() + 3 * mean.square()).mean()
    return loss + functional.cross_entropy(logits, distribution)


@torch.no_grad()
def compute_mean_psnr(network: nn.Module, batches: list[Batch]) -> float:
    errors = torch.cat([list(run_passes(network, batch))[-1][0] for batch in batches])
    return float(compute_psnr(errors.var((1, 2, 3)).cpu().numpy()).mean())


def generate_losses(
    network: nn.Module, factory: BatchFactory, batch_pixel_count: int
) -> Iterator[Tensor]:
    """Interleave the passes of several batches, so that consecutive steps are less correlated."""

    def generate_passes() -> Iterator[tuple[Tensor, Tensor]]:
        while True:
            sizes, probabilities = zip(*SIZE_PROBABILITIES.items(), strict=True)
            size, pick_size = random.choices(sizes, probabilities)[0]
            batch_size = max(batch_pixel_count // size**2, 1)
            yield from run_passes(network, factory.make_training_batch(batch_size, size, pick_size))

    streams = [generate_passes() for _ in range(INTERLEAVED_BATCH_COUNT)]
    return (compute_loss(*next(random.choice(streams))) for _ in itertools.count())


def train_network(
    network: nn.Module, photos: Tensor, prior: Prior, config: SumsConfig
) -> Iterator[Checkpoint]:
    """Yield the averaged network whenever it beats the initial one and all earlier checkpoints.

    `photos` has shape `(photo_count, rows, cols, 3)`; the last ones are for validation.
    """
    start, device = time.monotonic(), select_device()
    device_config = config.cuda if device.type == "cuda" else config.cpu
    device_name = torch.cuda.get_device_name() if device.type == "cuda" else "a CPU"
    # Autotuning each crop size would take a large part of a short run.
    torch.backends.cudnn.benchmark = False
    random.seed(config.seed)
    torch.manual_seed(config.seed)
    simulator = PickSimulator(prior, device)
    training, validation = (
        BatchFactory(part, simulator)
        for part in photos.to(device).tensor_split([-config.validation_image_count])
    )
    example_count = device_config.validation_example_count
    batch_size = max(device_config.batch_pixel_count // VALIDATION_SIZE**2, 1)
    validation_batches = {
        pick_count: [
            validation.make_validation_batch(len(chunk), VALIDATION_SIZE, pick_count)
            for chunk in torch.arange(example_count).split(batch_size)
        ]
        for pick_count in VALIDATION_PICK_COUNTS
    }
    trainer = Trainer(
        network.to(device),
        learning_rate=device_config.learning_rate,
        max_grad_norm=config.max_grad_norm,
        adam_learning_rates={"head": device_config.learning_rate / 3},
    )

    def validate_average() -> Checkpoint:
        scores = {
            pick_count: compute_mean_psnr(trainer.ema_model, batches)
            for pick_count, batches in validation_batches.items()
        }
        seconds = time.monotonic() - start
        summary = ", ".join(f"{psnr:.2f} dB with {count} picks" for count, psnr in scores.items())
        logger.info("%.0f s, step %d: %s", seconds, trainer.step_count, summary)
        return Checkpoint(trainer.ema_model, scores, trainer.step_count, seconds, device_name)

    best_score = sum(validate_average().scores.values())
    losses = generate_losses(network, training, device_config.batch_pixel_count)
    deadline = time.monotonic() + device_config.seconds
    for _ in trainer.train(losses.__next__, deadline, config.checkpoint_count):
        checkpoint = validate_average()
        if sum(checkpoint.scores.values()) > best_score:
            best_score = sum(checkpoint.scores.values())
            yield checkpoint
