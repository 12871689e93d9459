"""A simulated user's rounds of marks on one example, each made on the previous result."""

import collections
import random
from collections.abc import Callable
from typing import Literal, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from refsep.guided.annotations import Pick
from refsep.guided.annotations.rasteriser import (
    CLEAR,
    REFLECTION,
    TRANSMISSION,
    Guidance,
    rasterise_annotations,
)
from refsep.guided.learned.photos.pyramid import to_network_input
from refsep.prior.storage import load_prior
from refsep.training.photos.filters import (
    blur_gaussian,
    compute_gradients,
    compute_luminance,
    encode_srgb,
)
from refsep.training.photos.mixtures import Batch, MixtureSimulator
from refsep.training.photos.phases import ReplayBuffer
from refsep.training.photos.picks import PickSimulator
from refsep.training.photos.propagator_examples import (
    Example,
    analyse_pair,
    perturb_example,
    reorient_example,
)
from refsep.training.photos.strokes import MAX_STROKE_COUNT, add_strokes

USE_COUNT = 3  # Each use of an example has another orientation and other marks.
STROKE_ROUND_WEIGHTS = (0.1, 0.65, 0.25)  # The probabilities of 0, 1 and 2 rounds of strokes.
PICK_PROBABILITY, CORRECTIVE_PICK_PROBABILITY = 0.4, 0.25
MAX_CORRECTION_COUNT, MAX_PENDING_COUNT = 4, 60
CANDIDATE_COUNT, MIN_STROKE_AREA = 4, 125  # The area is at half resolution.

type Kind = Literal[
    "unmarked", "ordinary", "perturbed", "ambiguous", "sign", "highlight", "continued"
]


class Episode(NamedTuple):
    example: Example
    estimate: Tensor  # The transmission that the user saw before the latest marks, in sRGB.
    masks: Tensor  # Of reflection, transmission and clear strokes, at half resolution.
    picks: list[Pick]


def start_episode(example: Example) -> Episode:
    """Return an episode without marks, whose estimate is the semantic network's."""
    (image, _), analysis = example
    linear = image.new_tensor(to_network_input(analysis.image - analysis.reflection))
    return Episode(example, encode_srgb(linear), torch.zeros_like(image[..., ::2, ::2]), [])


def rasterise_episode(episode: Episode) -> Guidance:
    guidance = rasterise_annotations(episode.picks, episode.example.analysis.grid)
    masks = functional.interpolate(episode.masks, scale_factor=2.0, mode="bilinear")[0] > 0.5
    for mask, label in zip(masks.cpu().numpy(), (REFLECTION, TRANSMISSION, CLEAR), strict=True):
        guidance.label_map[mask] = label
    return guidance


def add_stroke_round(episode: Episode, max_count: int = MAX_STROKE_COUNT) -> Episode:
    masks = add_strokes(episode.example.pair, episode.estimate, episode.masks, max_count)
    return episode._replace(masks=masks)


def add_first_strokes(episode: Episode) -> Episode:
    for _ in range(int(torch.multinomial(torch.tensor(STROKE_ROUND_WEIGHTS), 1))):
        episode = add_stroke_round(episode)
    return episode


def add_crossing_strokes(episode: Episode, layer: Tensor) -> Episode:
    """Of several sets of strokes, add the one whose reflection mask best covers `layer`'s edges."""
    edges = functional.avg_pool2d(compute_gradients(layer).abs(), 2).mean((0, 1))

    def compute_score(candidate: Episode) -> float:
        mask = candidate.masks[0, 0]
        return float((edges * mask).sum() / (mask.sum() + MIN_STROKE_AREA))

    return max((add_first_strokes(episode) for _ in range(CANDIDATE_COUNT)), key=compute_score)


def add_highlight_strokes(episode: Episode) -> Episode:
    """Paint reflection on the scene's brightest patches, as for a faint veil over them."""
    image, transmission = episode.example.pair
    grey = blur_gaussian(compute_luminance(transmission), 1.5)
    highlights = (grey - blur_gaussian(grey, 14)).clamp(min=0) * grey.square()
    highlights = 0.4 * highlights / (highlights.max() + 0.01)
    pair = Batch(image, (transmission - highlights).clamp(min=0))
    masks = add_strokes(pair, episode.estimate, episode.masks, MAX_CORRECTION_COUNT)
    return episode._replace(masks=masks)


class EpisodeSampler:
    """Threads may share it. Append episodes to `pending`, with the network's result as estimate."""

    def __init__(self, simulator: MixtureSimulator, real_fraction: float) -> None:
        def make_buffer(sample_pair: Callable[[], Batch]) -> ReplayBuffer[Example]:
            return ReplayBuffer(lambda: analyse_pair(sample_pair()), USE_COUNT)

        self.ordinary = make_buffer(lambda: simulator.sample_example(real_fraction))
        self.hard_cases = {
            "ambiguous": make_buffer(lambda: simulator.sample_ambiguous(1)),
            "sign": make_buffer(lambda: simulator.sample_sign(1)),
        }
        self.pending: collections.deque[Episode] = collections.deque(maxlen=MAX_PENDING_COUNT)
        self.pick_simulator = PickSimulator(load_prior(50), simulator.device)

    def add_picks(self, episode: Episode, probability: float) -> Episode:
        """Add picks with `probability`, or always if the episode has no marks."""
        if torch.rand(()) >= probability and (episode.picks or episode.masks.any()):
            return episode
        picks = self.pick_simulator.simulate_picks(episode.example.pair, episode.estimate)
        return episode._replace(picks=episode.picks + picks)

    def add_first_marks(self, episode: Episode) -> Episode:
        return self.add_picks(add_first_strokes(episode), PICK_PROBABILITY)

    def sample_episode(self, kind: Kind) -> Episode:
        if kind == "continued" and self.pending:
            episode = add_stroke_round(random.choice(self.pending), MAX_CORRECTION_COUNT)
            return self.add_picks(episode, CORRECTIVE_PICK_PROBABILITY)
        example = reorient_example(self.hard_cases.get(kind, self.ordinary).sample_example())
        episode = start_episode(perturb_example(example) if kind == "perturbed" else example)
        if kind == "unmarked":
            return episode
        if kind == "highlight":
            return add_highlight_strokes(episode)
        if kind not in self.hard_cases:
            return self.add_first_marks(episode)
        image, transmission = example.pair
        layer = transmission if kind == "sign" else image - transmission
        episode = add_crossing_strokes(episode, layer)
        if not episode.masks[:, 0].any():
            # Without a stroke on it, an ambiguous reflection would teach it to erase scenes.
            return self.sample_episode(kind)
        return self.add_picks(episode, CORRECTIVE_PICK_PROBABILITY)
