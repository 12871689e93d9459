"""The training user's picks: among the patch prior's candidates, one near the ground truth."""

import torch
from torch import Tensor
from torch.nn import functional

from refsep.guided.annotations import Pick
from refsep.prior.mixture import Prior
from refsep.prior.patches import BASIS, PATCH_SIZE
from refsep.training.candidates import CandidateSelector
from refsep.training.photos.filters import (
    compute_gradients,
    compute_luminance,
    decode_srgb,
)
from refsep.training.photos.mixtures import Batch

MAX_PICK_COUNT, SCORE_STRIDE = 14, 8
CARELESS_PROBABILITY, SWAP_RATE = 0.25, 0.2  # A careless user exchanges some picks' layers.
SIZE_PROBABILITIES = (0.07, 0.13, 0.48, 0.32)  # Of 8, 16, 32 and 64 pixels.


class PickSimulator:
    def __init__(self, prior: Prior, device: torch.device) -> None:
        covariances = BASIS.T @ prior.covariances @ BASIS
        self.selector = CandidateSelector(prior.weights, covariances, device)

    def choose_reflections(self, mixtures: Tensor, transmissions: Tensor, ranks: Tensor) -> Tensor:
        """For rows of 64 linear luminances, the candidate whose distance has the given rank."""
        slope = (0.44 * mixtures.mean(1, keepdim=True).clamp(min=0.01) ** -0.583).clamp(min=1)
        mixtures, transmissions = (
            slope * (patches - patches.mean(1, keepdim=True))
            for patches in (mixtures, transmissions)
        )
        layers = torch.stack([transmissions, mixtures - transmissions], 1)
        return (mixtures - self.selector.select_candidates(layers, ranks)[0]) / slope

    def simulate_picks(self, example: Batch, estimate: Tensor) -> list[Pick]:
        """Return picks for one example, on the edges of `estimate`'s error or reflection."""
        draws = torch.rand(4).tolist()
        reference = example.transmission if draws[0] < 0.6 else example.image
        error = functional.avg_pool2d(compute_luminance(reference - estimate), 2)
        edges = compute_gradients(error).abs().sum(1, keepdim=True)
        scores = functional.avg_pool2d(edges, SCORE_STRIDE // 2)[0, 0]
        pick_count = min(int((4 * MAX_PICK_COUNT) ** draws[1]), MAX_PICK_COUNT)
        cells = torch.multinomial((scores.flatten() + 1e-4) ** 2, pick_count)
        size = PATCH_SIZE << int(torch.multinomial(torch.tensor(SIZE_PROBABILITIES), 1))
        tops, lefts = (
            (SCORE_STRIDE * index + (SCORE_STRIDE - size) // 2).clamp(0, length - size).tolist()
            for index, length in zip(
                torch.unravel_index(cells, scores.shape), estimate.shape[2:], strict=True
            )
        )
        corners = list(zip(tops, lefts, strict=True))
        grey = compute_luminance(decode_srgb(torch.cat(example)))[:, 0]
        squares = torch.stack([grey[:, y : y + size, x : x + size] for y, x in corners])
        patches = functional.avg_pool2d(squares, size // PATCH_SIZE)
        mixtures, transmissions = patches.flatten(2).unbind(1)
        ranks = torch.randint(2 if draws[2] < 0.8 else 15, (pick_count,), device=grey.device)
        reflections = self.choose_reflections(mixtures, transmissions, ranks)
        layers = torch.stack(
            [mixtures - mixtures.mean(1, keepdim=True) - reflections, reflections], 1
        )
        is_swapped = torch.rand_like(layers[:, :1, :1]) < SWAP_RATE * (
            draws[3] < CARELESS_PROBABILITY
        )
        layers = torch.where(is_swapped, layers.flip(1), layers)
        return [
            Pick(y + size // 2 - 1, x + size // 2 - 1, size, *pair)
            for (y, x), pair in zip(
                corners, layers.view(-1, 2, PATCH_SIZE, PATCH_SIZE).cpu().numpy(), strict=True
            )
        ]
