"""Batches of annotated sums, generated on the training device."""

import dataclasses
import math
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from refsep.guided.learned.sum_inputs import SWAPPED_PICK_PLANES
from refsep.training.poisson import compute_differences
from refsep.training.sums.pick_simulator import PickSimulator, detect_edges

GREY_WEIGHTS = (0.299, 0.587, 0.114)  # Pillow's, which the evaluation uses.
MIN_PIXELS_PER_PICK = 50
# The probability of each kind of example.
CHANNEL_MIXING, LAYER_GAIN, HALVED_SUM = 0.4, 0.2, 0.04
INACCURATE_USER, STRONGEST_EDGES, UNKNOWN_COMPONENTS, STROKES = 0.1, 0.15, 0.12, 0.08
# An inaccurate user picks among this many closest candidates, and sometimes swaps the layers.
INACCURATE_RANK_COUNT, INACCURATE_SWAP_RATE = 20, 0.1


@dataclasses.dataclass(frozen=True)
class Batch:
    """Square sums with their annotations."""

    layers: Tensor  # (n, 2, size, size): transmission and reflection
    labels: Tensor  # (n, 2, size, size): each layer's stroke mask
    picks: Tensor  # (n, pick_count, 7, 8, 8), as `SumsNetwork` takes them
    corners: Tensor  # (n, pick_count, 2): each pick's first row and column
    pick_size: int

    def rotate_and_swap(self) -> Self:
        """Rotate by 90° anticlockwise and exchange the layers, as between inference passes."""
        tops, lefts = self.corners.unbind(2)
        return dataclasses.replace(
            self,
            layers=self.layers.flip(1).rot90(1, (2, 3)),
            labels=self.labels.flip(1).rot90(1, (2, 3)),
            picks=self.picks[:, :, SWAPPED_PICK_PLANES].rot90(1, (3, 4)),
            corners=torch.stack([self.layers.shape[3] - self.pick_size - lefts, tops], 2),
        )

    def build_inputs(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Return the network's `image`, `guidance`, `picks` and `pick_indices`."""
        indices = _compute_patch_indices(self.corners, 8, self.layers.shape[3])
        picks = self.picks * (self.pick_size == 8)
        return self.layers.sum(1, keepdim=True), self._rasterise_annotations(), picks, indices

    def _rasterise_annotations(self) -> Tensor:
        """The batched equivalent of the library's rasteriser."""
        batch_size, _, size, _ = self.layers.shape
        zoom = self.pick_size // 8
        mask, layers = self.picks.flatten(0, 1)[:, :3].split([1, 2], 1)
        contrasts = torch.hypot(*torch.gradient(layers, dim=(2, 3))) / zoom
        planes = torch.cat([mask / zoom**2, layers, contrasts], 1)
        if zoom > 1:
            planes = functional.interpolate(planes, scale_factor=zoom, mode="bilinear")
        weight, transmission, reflection, contrasts = planes.split([1, 1, 1, 2], 1)
        ramp = torch.arange(self.pick_size, device=mask.device).float()
        cover = compute_differences((ramp[:, None] + ramp).expand_as(weight))
        terms = [cover, compute_differences(transmission), compute_differences(reflection)]
        values = weight * torch.cat([*terms, contrasts, torch.ones_like(weight)], 1)
        values = values.unflatten(0, (batch_size, -1)).transpose(1, 2).flatten(2)
        indices = _compute_patch_indices(self.corners, self.pick_size, size).flatten(1)
        sums = values.new_zeros(batch_size, 9, size * size)
        sums = sums.scatter_add_(2, indices[:, None].expand_as(values), values)
        cover, gradients, contrasts, total = sums.view(-1, 9, size, size).split([2, 4, 2, 1], 1)
        maps = [
            cover,
            gradients / (cover.repeat(1, 2, 1, 1) + 1e-12),
            contrasts / (total + 1e-12),
            math.log2(zoom) * (total > 0),
            self.labels,
            torch.zeros_like(total),
        ]
        return torch.cat(maps, 1)


class BatchFactory:
    """Makes batches from `(photo_count, rows, cols, 3)` 8-bit photos."""

    def __init__(self, photos: Tensor, simulator: PickSimulator) -> None:
        self.photos, self.simulator = photos, simulator

    def make_validation_batch(self, batch_size: int, size: int, pick_count: int) -> Batch:
        """Follow the paper's protocol, without augmentation."""
        layers = self._crop_layers(batch_size, size, augment=False)
        edges, _ = detect_edges(layers.sum(1, keepdim=True))
        corners = _find_corners(_sample_locations(edges, pick_count), 8, size)
        ranks = (2 * self._sample_uniform(batch_size, pick_count)).long()
        picks = self._simulate_picks(layers, corners, 8, ranks, ranks >= 0)
        return Batch(layers, torch.zeros_like(layers), picks, corners, 8)

    def make_training_batch(self, batch_size: int, size: int, pick_size: int) -> Batch:
        """Vary the layers, the number of picks and the user."""

        def sample_bernoulli(probability: float, count: int = 1) -> Tensor:
            return self._sample_uniform(batch_size, count) < probability

        layers = self._crop_layers(batch_size, size, augment=True)
        layers = layers * torch.where(sample_bernoulli(HALVED_SUM), 0.5, 1.0)[..., None, None]
        edges, magnitude = detect_edges(layers.sum(1, keepdim=True))
        # Suggested picks lie on strong edges, where the protocol's lie on any edge.
        strength = magnitude / (magnitude.amax((2, 3), keepdim=True) + 1e-6)
        scores = torch.where(sample_bernoulli(STRONGEST_EDGES)[..., None, None], strength, edges)
        max_count = math.ceil(size**2 / MIN_PIXELS_PER_PICK * (8 / pick_size) ** 2)
        locations = _sample_locations(scores, 2 * max_count)
        corners = _find_corners(locations[:, ::2], pick_size, size)
        # Most users of a larger image annotate it more sparsely.
        counts = max_count * self._sample_uniform(batch_size, 1) ** math.log2(size / 15)
        has_strokes = sample_bernoulli(STROKES)
        counts = counts * ~(has_strokes & sample_bernoulli(0.6))
        is_used = torch.arange(max_count, device=layers.device) + 0.2 < counts
        is_inaccurate = sample_bernoulli(INACCURATE_USER)
        rank_counts = torch.where(is_inaccurate, INACCURATE_RANK_COUNT, 2)
        ranks = (rank_counts * self._sample_uniform(batch_size, max_count)).long()
        picks = self._simulate_picks(layers, corners, pick_size, ranks, is_used)
        is_swapped = is_inaccurate & sample_bernoulli(INACCURATE_SWAP_RATE, max_count)
        swapped = picks[:, :, SWAPPED_PICK_PLANES]
        picks = torch.where(is_swapped[..., None, None, None], swapped, picks)
        picks[:, :, 3:] *= ~sample_bernoulli(UNKNOWN_COMPONENTS)[..., None, None, None]
        labels = self._simulate_strokes(layers, locations[:, 1::2]) * has_strokes[..., None, None]
        return Batch(layers, labels, picks, corners, pick_size)

    def _sample_uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, device=self.photos.device)

    def _crop_layers(self, batch_size: int, size: int, *, augment: bool) -> Tensor:
        count, (photo_count, row_count, col_count, _) = 2 * batch_size, self.photos.shape
        device = self.photos.device
        first = torch.randint(photo_count, (batch_size,), device=device)
        second = (first + torch.randint_like(first, 1, photo_count)) % photo_count
        offsets = torch.arange(size, device=device)
        rows, cols = (
            torch.randint(length - size + 1, (count, 1), device=device)
            + torch.where(self._sample_uniform(count, 1) < 0.5, offsets, offsets.flip(0))
            for length in (row_count, col_count)
        )
        indices = torch.stack([first, second], 1).view(count, 1, 1)
        crops = self.photos[indices, rows[:, :, None], cols[:, None]].float()
        weights = torch.tensor(GREY_WEIGHTS, device=device)
        if augment:
            is_transposed, is_mixed, is_scaled, gains = self._sample_uniform(4, count, 1, 1, 1)
            crops = torch.where(is_transposed < 0.5, crops.transpose(1, 2), crops)
            mixing = (4 * self._sample_uniform(count, 1, 1, 3)).softmax(3)
            weights = torch.where(is_mixed < CHANNEL_MIXING, mixing, weights)
            weights = weights * torch.where(is_scaled < LAYER_GAIN, 0.55 + 0.6 * gains, 1.0)
        return (crops * weights).sum(3).round().reshape(batch_size, 2, size, size) / 255

    def _simulate_picks(
        self, layers: Tensor, corners: Tensor, pick_size: int, ranks: Tensor, is_used: Tensor
    ) -> Tensor:
        examples, slots = is_used.nonzero().T
        indices = _compute_patch_indices(corners[examples, slots], pick_size, layers.shape[3])
        patches = layers.flatten(2).mT[examples[:, None, None], indices].permute(0, 3, 1, 2)
        patches = functional.avg_pool2d(patches, pick_size // 8)
        picks = layers.new_zeros(*is_used.shape, 7, 8, 8)
        chosen = self.simulator.choose_picks(patches, ranks[examples, slots])
        picks[examples, slots] = functional.pad(chosen, (0, 0, 0, 0, 1, 0), value=1)
        return picks

    def _simulate_strokes(self, layers: Tensor, locations: Tensor) -> Tensor:
        """Label points or discs with the layer that has the stronger edges under them."""
        batch_size, count, _ = locations.shape
        offsets = torch.arange(layers.shape[3], device=layers.device) - locations[..., None]
        dy, dx = offsets.float().square().unbind(2)
        radii = (10 * self._sample_uniform(batch_size, 1, 1, 1) - 5).clamp(min=0)
        discs = (dy[..., None] + dx[:, :, None] <= radii**2).flatten(2).float()
        magnitudes = torch.hypot(*torch.gradient(layers, dim=(2, 3))).flatten(2)
        strengths = magnitudes @ discs.mT
        is_dominant = strengths > (1 + 0.2 * radii[..., 0]) * strengths.flip(1)
        counts = count * self._sample_uniform(batch_size, 1, 1) / (1 + radii[..., 0] / 2)
        is_used = torch.arange(count, device=layers.device) < counts
        masks = (is_dominant & is_used).float() @ discs > 0
        return (masks & ~masks.flip(1)).float().view(layers.shape)


def _sample_locations(scores: Tensor, count: int) -> Tensor:
    """Return `(n, count, 2)` distinct pixels, by descending score plus uniform noise."""
    indices = (scores + torch.rand_like(scores)).flatten(1).topk(count).indices
    return torch.stack([indices // scores.shape[3], indices % scores.shape[3]], 2)


def _find_corners(locations: Tensor, pick_size: int, image_size: int) -> Tensor:
    return (locations - pick_size // 2 + 1).clamp(0, image_size - pick_size)


def _compute_patch_indices(corners: Tensor, pick_size: int, col_count: int) -> Tensor:
    rows, cols = (corners[..., None] + torch.arange(pick_size, device=corners.device)).unbind(-2)
    return rows[..., None] * col_count + cols[..., None, :]
