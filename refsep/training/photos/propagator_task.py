"""The propagator's batches, loss and validation."""

import random
from collections.abc import Iterable, Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from refsep.guided.learned.photos.propagation import make_inputs
from refsep.training.photos.episodes import (
    Episode,
    EpisodeSampler,
    Kind,
    rasterise_episode,
    start_episode,
)
from refsep.training.photos.filters import compute_gradients, encode_srgb
from refsep.training.photos.losses import compute_correction_loss, compute_mean_gains
from refsep.training.photos.mixtures import Batch, MixtureSimulator
from refsep.training.photos.phases import MAX_SPAN, PhaseConfig, load_validation_pairs
from refsep.training.photos.pools import load_pools
from refsep.training.photos.propagator_examples import analyse_pair
from refsep.training.poisson import solve_screened_poisson

KIND_PROBABILITIES: dict[Kind, float] = {
    "unmarked": 0.18,
    "ordinary": 0.13,
    "perturbed": 0.33,
    "ambiguous": 0.1,
    "sign": 0.04,
    "highlight": 0.07,
    "continued": 0.15,
}
SHARE_PROBABILITY = 0.1


def sample_share(pair: Batch) -> float | None:
    """Return the reflection's fraction of the contrast, as rarely and roughly as users give it."""
    if random.random() >= SHARE_PROBABILITY:
        return None
    reflection, transmission = (
        compute_gradients(layer[..., ::2, ::2]).square().mean().sqrt().item()
        for layer in (pair.image - pair.transmission, pair.transmission)
    )
    reflection *= (0.4 * torch.randn(())).exp().item()
    return reflection / (reflection + transmission + 1e-6)


def make_row(episode: Episode, share: float | None = None) -> list[Tensor]:
    """Return the network's inputs, as a batch of one."""
    inputs = make_inputs(episode.example.analysis, rasterise_episode(episode), share)
    return [episode.estimate.new_tensor(planes[None]) for planes in inputs.values()]


def concatenate_rows(rows: Iterable[Sequence[Tensor]]) -> list[Tensor]:
    return [torch.cat(column).contiguous() for column in zip(*rows, strict=True)]


def predict_transmission(network: nn.Module, inputs: list[Tensor]) -> Tensor:
    return encode_srgb(inputs[0] - solve_screened_poisson(*network(*inputs)))


class PropagatorTask:
    def __init__(self, config: PhaseConfig, directory: Path, device: torch.device) -> None:
        simulator = MixtureSimulator(load_pools(directory, device), config.crop_size, MAX_SPAN)
        self.sampler = EpisodeSampler(simulator, config.real_fraction)
        self.batch_size = config.batch_size
        self.pairs = load_validation_pairs(directory, device)
        episodes = [start_episode(analyse_pair(pair)) for pair in self.pairs]
        with torch.random.fork_rng():
            torch.manual_seed(0)  # Every run validates with the same marks.
            self.validation_rows = {
                "no marks": [make_row(episode) for episode in episodes],
                "marks": [make_row(self.sampler.add_first_marks(episode)) for episode in episodes],
            }

    def compute_loss(self, network: nn.Module) -> Tensor:
        kinds = random.choices(
            list(KIND_PROBABILITIES), list(KIND_PROBABILITIES.values()), k=self.batch_size
        )
        episodes = [self.sampler.sample_episode(kind) for kind in kinds]
        inputs = concatenate_rows(make_row(x, sample_share(x.example.pair)) for x in episodes)
        image, transmission, previous, masks = concatenate_rows(
            (*x.example.pair, x.estimate, x.masks) for x in episodes
        )
        result = predict_transmission(network, inputs)
        estimates = result.detach().nan_to_num().clamp(min=0).minimum(image).split(1)
        for episode, estimate in zip(episodes, estimates, strict=True):
            self.sampler.pending.append(episode._replace(estimate=estimate))
        return compute_correction_loss(result - transmission, previous - transmission, masks)

    def validate(self, network: nn.Module) -> dict[str, float]:
        scores: dict[str, float] = {}
        for condition, rows in self.validation_rows.items():
            results = [predict_transmission(network, row) for row in rows]
            gains = compute_mean_gains(self.pairs, results)
            scores |= {f"{name}, {condition}": gain for name, gain in gains.items()}
        return scores
