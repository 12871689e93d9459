"""The training user's strokes: on what stands out in the photo, or on the result's errors."""

import torch
from torch import Tensor
from torch.nn import functional

from refsep.training.photos.filters import (
    Sampler,
    blur_gaussian,
    compute_gradients,
    compute_luminance,
    decode_srgb,
)
from refsep.training.photos.mixtures import Batch

MAX_STROKE_COUNT, SCORE_STRIDE = 12, 8
LABEL_THRESHOLDS = (0.58, 0.82)  # Cumulative probabilities of reflection, transmission and clear.
# Cumulative probabilities of marking by the photo, by the error's edges and by its level.
PHOTO_STYLE_THRESHOLD, EDGE_STYLE_THRESHOLD = 0.27, 0.5


def compute_stroke_scores(
    batch: Batch, estimate: Tensor, radius: Tensor, sampler: Sampler
) -> tuple[Tensor, Tensor]:
    """Return each label's score for a dab at each cell, and how much reflection each cell shows.

    That is in the photo or, for users who correct the result, in `estimate`.
    """
    grey = functional.avg_pool2d(
        torch.cat([compute_luminance(x) for x in (*batch, estimate)], 1), 2
    )
    sigma = sampler.uniform(0.4, 1.2)
    photo, truth, result = blur_gaussian(decode_srgb(grey), sigma).split(1, 1)
    # Layers add in linear light. A difference of sRGB values would have the scene's edges too.
    slope = 0.44 * photo.clamp(min=0.003) ** -0.583
    reflection, scene, error = (
        slope * compute_gradients(layer) for layer in (photo - truth, truth, result - truth)
    )
    maps = [
        reflection.square().sum(1, keepdim=True).sqrt(),
        scene.square().sum(1, keepdim=True).sqrt(),
        (error * reflection).sum(1, keepdim=True),
        -(error * scene).sum(1, keepdim=True),
        grey[:, 2:] - grey[:, 1:2],
        (grey[:, :1] - grey[:, 1:2]).clamp(min=0),
    ]
    cells = functional.avg_pool2d(torch.cat(maps, 1), SCORE_STRIDE // 2)
    cells = blur_gaussian(cells, 0.55 * radius / SCORE_STRIDE)
    reflection, scene, remaining, lost, bias, veil = cells.split(1, 1)
    # A careful user paints only where the reflection's edges dominate; others wherever they see it.
    min_edge_ratio = sampler.uniform(-1.1, 1.6).clamp(min=0)
    clearness = sampler.uniform(0.008, 0.025) - veil - reflection
    by_photo = [
        (reflection - min_edge_ratio * scene) * (reflection > 0.001),
        scene.clamp(max=0.06) - sampler.uniform(1.5, 4) * reflection,
        clearness,
    ]
    is_scene = scene > 1.4 * reflection
    by_edge_error = [
        remaining * (reflection > 0.6 * min_edge_ratio * scene) * (reflection > 0.001),
        lost * is_scene,
        (clearness > 0) * -bias,
    ]
    by_level_error = [bias * (veil > 0.008), -bias * is_scene, (clearness > 0) * -bias]
    style = sampler.uniform(0, 1)
    scores = torch.where(
        style < EDGE_STYLE_THRESHOLD, torch.cat(by_edge_error, 1), torch.cat(by_level_error, 1)
    )
    scores = torch.where(style < PHOTO_STYLE_THRESHOLD, torch.cat(by_photo, 1), scores).clamp(min=0)
    leftover = remaining.clamp(min=0).sqrt() + 0.05 * bias.clamp(min=0)
    visibility = torch.where(style < PHOTO_STYLE_THRESHOLD, reflection + 0.05 * veil, leftover)
    return scores / (scores.amax((2, 3), keepdim=True) + 1e-12), visibility


def choose_stroke_starts(scores: Tensor, cells: Tensor, radius: Tensor) -> tuple[Tensor, Tensor]:
    """Greedily return each stroke's best cell away from earlier strokes, and whether one exists."""
    available, starts, is_valid = torch.ones_like(scores[:, 0]), [], []
    for stroke_scores in scores.unbind(1):
        best, index = (stroke_scores * available).max(1)
        starts.append(cells[index])
        is_valid.append(best > 0)
        available = available * ((cells - starts[-1][:, None]).norm(dim=2) > 1.7 * radius + 6)
    return torch.stack(starts, 1), torch.stack(is_valid, 1)


def make_pixel_centres(shape: torch.Size, stride: int, device: torch.device) -> Tensor:
    return (torch.cartesian_prod(*(torch.arange(n, device=device) for n in shape)) + 0.5) * stride


def add_strokes(
    batch: Batch, estimate: Tensor, masks: Tensor, max_count: int = MAX_STROKE_COUNT
) -> Tensor:
    """Paint over `masks`, the reflection, transmission and clear masks at half resolution."""
    device, sampler = masks.device, Sampler(len(masks), masks.device)
    radius = torch.where(sampler.bernoulli(0.5), sampler.uniform(6, 20), sampler.log_uniform(4, 60))
    # Some users trace the scene's edges inside their own reflection strokes, lost ones first.
    is_tracing = sampler.bernoulli(0.4) & (masks[:, :1].amax((2, 3), keepdim=True) > 0)
    radius = torch.where(is_tracing, sampler.log_uniform(1, 7), radius)
    scores, visibility = compute_stroke_scores(batch, estimate, radius, sampler)
    is_marked = functional.avg_pool2d(masks, SCORE_STRIDE // 2) > 0.5
    expected, actual = (
        compute_gradients(compute_luminance(layer)).abs().mean(1, keepdim=True)
        for layer in (batch.transmission, estimate)
    )
    scene_edges = 0.3 * expected + 2 * (expected - actual).clamp(min=0)
    scene_edges = (functional.avg_pool2d(scene_edges, SCORE_STRIDE) + 0.001) * is_marked[:, :1]
    scores = torch.where(is_tracing, 20 * scene_edges, scores * ~is_marked)
    cells = make_pixel_centres(scores.shape[2:], SCORE_STRIDE, device)
    draws = sampler.uniform(0, 1, max_count).flatten(1)
    labels = (draws > LABEL_THRESHOLDS[0]).long() + (draws > LABEL_THRESHOLDS[1])
    labels = torch.where(is_tracing.flatten(1), 1, labels)
    scores = scores.flatten(2).gather(1, labels[..., None].expand(-1, -1, len(cells)))
    scores = (
        scores * (1 + sampler.uniform(0, 2)[..., 0] * torch.rand_like(scores)) * (scores > 0.02)
    )
    radius = radius.view(-1, 1)
    starts, is_valid = choose_stroke_starts(scores, cells, radius)
    numbers = torch.arange(1, max_count + 1, device=device)
    stroke_count = torch.where(
        is_tracing, sampler.uniform(1, 4), sampler.log_uniform(1, 2.5 * max_count)
    ) * sampler.bernoulli(0.93)
    is_valid &= numbers <= stroke_count.view(-1, 1)

    distances = (cells - starts[:, :, None]).norm(dim=3)
    max_length = (3 * radius + 50) * torch.rand_like(draws) * torch.where(labels == 0, 1.3, 0.8)
    max_length = max_length * sampler.bernoulli(0.7).view(-1, 1)
    ends = cells[
        ((scores + 1e-6) * (distances + 4) * (distances <= max_length[..., None])).argmax(2)
    ]
    jitter = torch.randn_like(starts) * (0.15 * radius[..., None] + 1)
    radii = radius * (0.25 * torch.randn_like(draws)).exp()
    radii = torch.where(torch.rand_like(draws) < 0.06, 1.5, radii.clamp(min=1.5))

    pixels = make_pixel_centres(masks.shape[2:], 2, device)
    dy, dx = (pixels[:, axis] - (starts + jitter)[..., axis, None] for axis in (0, 1))
    step_y, step_x = (ends - starts)[..., None].unbind(2)
    along = ((dy * step_y + dx * step_x) / (step_y**2 + step_x**2 + 1e-3)).clamp(0, 1)
    is_covered = (
        torch.hypot(dy - along * step_y, dx - along * step_x) < (radii * is_valid)[..., None]
    )

    # Some users paint over all of the reflection that they can see.
    visibility = visibility / (visibility.amax((2, 3), keepdim=True) + 2e-3)
    region = functional.interpolate(visibility, masks.shape[2:], mode="bicubic") > sampler.uniform(
        0.2, 0.7
    )
    region = region & sampler.bernoulli(0.2) & (masks.amax(1, keepdim=True) == 0)
    masks = torch.cat([masks[:, :1] + region, masks[:, 1:]], 1)

    # As in the annotator, a later stroke replaces an earlier one.
    last = (is_covered * numbers[:, None].byte()).amax(1).long()
    label_map = functional.pad(labels, (1, 0), value=-1).gather(1, last).view_as(masks[:, :1])
    painted = label_map == torch.arange(3, device=device).view(1, 3, 1, 1)
    return torch.where(label_map >= 0, painted.float(), masks)
