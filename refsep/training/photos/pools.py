"""The training images, held on the training device."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from refsep.training.photos.filters import Sampler, blur_gaussian
from refsep.training.photos.overlays import LIGHT_PAINTERS, draw_text, render_overlay
from refsep.training.photos.packing import PHOTO_SHORT_SIDE, decode_image, read_archive

CANVAS_SIZE, MAX_OVERLAY_COUNT = 640, 1000


class ImagePool:
    """Images on square canvases, so that a batch of random crops is one `grid_sample` call."""

    def __init__(self, groups: Sequence[Sequence[np.ndarray]], device: torch.device) -> None:
        """Each group is sampled in proportion to the square root of its size."""
        images = [image[:CANVAS_SIZE, :CANVAS_SIZE] for group in groups for image in group]
        shape = len(images), CANVAS_SIZE, CANVAS_SIZE, images[0].shape[2]
        self.canvases = torch.zeros(shape, dtype=torch.uint8, device=device)
        for canvas, image in zip(self.canvases, images, strict=True):
            canvas[: image.shape[0], : image.shape[1]] = torch.tensor(image)
        self.extents = torch.tensor([image.shape[1::-1] for image in images], device=device) - 4.0
        weights = [len(group) ** -0.5 for group in groups for _ in group]
        self.weights = torch.tensor(weights, device=device)

    def sample_crops(
        self, count: int, size: int, spans: tuple[float, float], max_angle: float
    ) -> Tensor:
        """Random crops, whose side is between the `spans` times their image's shorter side."""
        indices = torch.multinomial(self.weights, count, replacement=True)
        sampler, extents = Sampler(count, indices.device), self.extents[indices]
        angle = (sampler.uniform(-max_angle, max_angle) * sampler.bernoulli(0.5)).flatten()
        angle = angle + math.pi / 2 * sampler.bernoulli(0.04).flatten()
        span = extents.amin(1) * sampler.uniform(*spans).flatten().clamp(max=1)
        half_side = span / (angle.cos().abs() + angle.sin().abs()) / CANVAS_SIZE
        centre = 2 + span[:, None] / 2 + torch.rand_like(extents) * (extents - span[:, None])
        centre = 2 * centre / CANVAS_SIZE - 1
        mirror = 1 - 2.0 * sampler.bernoulli(0.5).flatten()
        cos, sin = half_side * angle.cos(), half_side * angle.sin()
        matrix = torch.stack([mirror * cos, -sin, centre[:, 0], mirror * sin, cos, centre[:, 1]], 1)
        # Not `affine_grid`: its matrix product has too few bits under TensorFloat-32.
        matrix = matrix.view(-1, 1, 1, 2, 3)
        axis = torch.linspace(-1, 1, size, device=indices.device)
        grid = (
            matrix[..., 0] * axis[:, None] + matrix[..., 1] * axis[:, None, None] + matrix[..., 2]
        )
        canvases = self.canvases[indices].permute(0, 3, 1, 2).float()
        crops = functional.grid_sample(canvases, grid, "bicubic", align_corners=False)
        return (crops / 255).clamp(0, 1)


class Pools(NamedTuple):
    photos: ImagePool
    overlays: ImagePool  # Lamps, panes, lines and a little lettering.
    lettering: ImagePool
    pairs: ImagePool  # Six channels: the photo through glass, then its ground truth.
    reflections: ImagePool  # The pairs' differences.


def decode_pair(mixture: bytes, ground_truth: bytes) -> np.ndarray:
    """The exposures differ, so the ground truth is dimmed by up to 12% to lie under the mixture."""
    image, transmission = (decode_image(data, PHOTO_SHORT_SIDE) for data in (mixture, ground_truth))
    coarse = [
        np.asarray(Image.fromarray(layer).convert("L").reduce(16), float) + 8
        for layer in (image, transmission)
    ]
    gain = np.clip(np.quantile(coarse[0] / coarse[1], 0.1), 0.88, 1)
    return np.dstack([image, (gain * transmission).round().astype(np.uint8)])


def extract_reflection(pair: np.ndarray) -> np.ndarray:
    linear = blur_gaussian(torch.tensor(pair).permute(2, 0, 1)[None].div(255) ** 2.2, 1.2)[0]
    reflection = (linear[:3] - linear[3:]).clamp(min=0)
    reflection = reflection / reflection.flatten()[::7].quantile(0.999).clamp(min=0.02)
    return (255 * reflection.clamp(max=1) ** (1 / 2.2)).round().byte().permute(1, 2, 0).numpy()


def load_pools(directory: Path, device: torch.device) -> Pools:
    """Decode `photos-*.zip` and `pairs-training.zip`, and render the overlays."""
    with ThreadPoolExecutor() as executor:
        photos = [
            list(executor.map(decode_image, members, [PHOTO_SHORT_SIDE] * len(members)))
            for path in sorted(directory.glob("photos-*.zip"))
            if (members := list(read_archive(path).values()))
        ]
        archive = read_archive(directory / "pairs-training.zip")
        members = list(archive.values())
        pairs = list(executor.map(decode_pair, members[::2], members[1::2]))
        reflections = list(executor.map(extract_reflection, pairs))
        seeds = range(min(sum(map(len, photos)), MAX_OVERLAY_COUNT))
        overlays, lettering = (
            list(executor.map(partial(render_overlay, painters, PHOTO_SHORT_SIDE), seeds[::step]))
            for painters, step in ((LIGHT_PAINTERS, 1), ([draw_text], 3))
        )
    pairs_by_source: dict[str, list[np.ndarray]] = {}
    for name, pair in zip(list(archive)[::2], pairs, strict=True):
        pairs_by_source.setdefault(name.partition("/")[0], []).append(pair)
    groups = photos, [overlays], [lettering], list(pairs_by_source.values()), [reflections]
    return Pools(*(ImagePool(group, device) for group in groups))
