"""The refiner's examples: native-resolution crops, each with an imperfect coarse reflection."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from refsep.training.photos.filters import Sampler, blur_gaussian, decode_srgb
from refsep.training.photos.mixtures import MixtureSimulator
from refsep.training.photos.optics import add_camera_noise, sample_coverage


class RefinerBatch(NamedTuple):
    """The refiner's inputs, and its expected output."""

    image: Tensor
    coarse_difference: Tensor
    mask: Tensor
    difference: Tensor


def compute_difference(image: Tensor, reflection: Tensor) -> Tensor:
    """Return the photo minus the transmission as square roots, given linear light."""
    return image.sqrt() - (image - reflection.clamp(min=0)).clamp(min=0).sqrt()


def sample_stripes(size: int, sampler: Sampler) -> Tensor:
    """Blinds or a grille in [0, 1], with a period of 2.2 to 32 pixels."""
    stripes = []
    for _ in range(2):
        distance = torch.where(
            sampler.bernoulli(0.5),
            sampler.signed_distance(size, 0.0),
            sampler.signed_distance(size, 0.4),
        )
        period = sampler.log_uniform(2.2, 32)
        wave = torch.sin(2 * math.pi * (distance / period + sampler.uniform(0, 1)))
        threshold = sampler.uniform(0, 0.95) * sampler.bernoulli(0.5)
        stripes.append(torch.sigmoid((wave - threshold) * period * sampler.log_uniform(0.4, 4)))
    return torch.maximum(stripes[0], stripes[1] * sampler.bernoulli(0.15))


def sample_lines(size: int, sampler: Sampler) -> Tensor:
    """A few long lines in [0, 1], 1 to 5 pixels wide, at any angle."""
    lines = []
    for probability in (1, 0.4):
        spacing = sampler.log_uniform(14, 90)
        distance = sampler.signed_distance(size, 0.6) + spacing * sampler.uniform(0, 1)
        offset = (distance % spacing - spacing / 2).abs()
        line = torch.sigmoid((sampler.log_uniform(0.5, 2.5) - offset) * sampler.log_uniform(3, 20))
        lines.append(line * sampler.bernoulli(probability))
    return torch.maximum(*lines)


def sample_points(size: int, sampler: Sampler) -> Tensor:
    """Scattered point lights in [0, 1], up to about 7 pixels wide."""
    noise = torch.rand(sampler.batch_size, 1, size, size, device=sampler.device)
    sigma = sampler.uniform(0.6, 2)
    points = blur_gaussian((noise < sampler.log_uniform(3e-4, 4e-3)).float(), sigma)
    points = 2 * math.pi * sigma**2 * points
    return torch.where(sampler.bernoulli(0.5), points, 4 * points - 1).clamp(0, 1)


def sample_fine_pattern(simulator: MixtureSimulator, sampler: Sampler) -> Tensor:
    """Stripes, thin lines, point lights or fine lettering, in linear light."""
    size = simulator.size
    overlay = simulator.pools.overlays.sample_crops(sampler.batch_size, size, (0.15, 0.6), 0.2) ** 2
    lettering = simulator.pools.lettering.sample_crops(sampler.batch_size, size, (0.7, 1), 0.2)
    overlay = torch.where(sampler.bernoulli(0.2), 0.3 * lettering**2, overlay)
    stripes = (
        sample_stripes(size, sampler)
        * sample_coverage(size, sampler)
        * sampler.normal(0.12, 3).exp()
    )
    points = sample_points(size, sampler) * sampler.normal(0.12, 3).exp()
    lines = sample_lines(size, sampler) * sampler.normal(0.12, 3).exp()
    pattern = torch.where(sampler.bernoulli(0.55), points, overlay)
    pattern = torch.where(sampler.bernoulli(0.4), lines, pattern)
    pattern = torch.where(sampler.bernoulli(0.25), stripes, pattern)
    return blur_gaussian(pattern, sampler.uniform(0, 0.8)).clamp(min=0) * sampler.log_uniform(
        0.015, 0.7
    )


def sample_refiner_batch(simulator: MixtureSimulator, count: int) -> RefinerBatch:
    size, sampler = simulator.size, Sampler(count, simulator.device)
    transmission, light, curve = simulator.sample_layers(sampler)
    # A sharp lamp on a dark scene shows every error at its edge as a black or bright outline.
    has_lamp = sampler.bernoulli(0.3)
    room = decode_srgb(simulator.pools.photos.sample_crops(count, size, (0.1, 0.35), 0.2))
    room = room * sampler.log_uniform(0.02, 0.5)
    light = light + has_lamp * torch.where(
        sampler.bernoulli(0.5), room, simulator.sample_lights(size, sampler)
    )
    transmission = transmission * torch.where(has_lamp, sampler.uniform(0.1, 1.2).clamp(max=1), 1)
    is_stroked = sampler.bernoulli(0.6)
    region = (sampler.smooth_noise(3, size) > sampler.uniform(-2.5, 0.5)) & is_stroked
    # Scenes have fine patterns too, though seldom where a user paints reflection.
    scene_pattern = sample_fine_pattern(simulator, sampler)
    scene_pattern = scene_pattern * torch.where(
        is_stroked, sampler.bernoulli(0.04), sampler.bernoulli(0.3)
    )
    transmission = curve.add_light(transmission, scene_pattern)
    # Lettering that the coarser octave resolves was judged there, and must survive a stroke.
    lettering = simulator.pools.lettering.sample_crops(count, size, (0.06, 0.3), 0.2) ** 2
    lettering = lettering * sampler.log_uniform(0.08, 0.8) * sampler.bernoulli(0.35)
    transmission = curve.add_light(transmission, lettering)
    pattern = sample_fine_pattern(simulator, sampler)
    pattern = pattern * torch.where(is_stroked, sampler.bernoulli(0.75), sampler.bernoulli(0.25))
    mixture = curve.add_light(transmission, light + pattern)
    encoded = add_camera_noise(mixture, sampler)
    image = decode_srgb(encoded)
    with_pattern, clean = (
        decode_srgb((encoded - mixture + layer).clamp(0, 1))
        for layer in (curve.add_light(transmission, pattern), transmission)
    )

    # The coarse estimate finds only a part of each; the refiner keeps that part, except under a
    # stroke, where it must remove all of the pattern and the outline of the rest.
    full_base, weights = image - with_pattern, blur_gaussian(region.float(), 2.0)
    base = full_base * (0.95 + 0.15 * sampler.smooth_noise(4, size)).clamp(0, 1)
    ghost = compute_difference(image, full_base) - compute_difference(image, base)
    outline = weights * (ghost - blur_gaussian(ghost, 4.0))
    found = (sampler.uniform(-0.2, 1.6) - 0.4 * is_stroked).clamp(0, 1)
    target = base + (with_pattern - clean) * (found + (1 - found) * weights)
    found_blur = sampler.log_uniform(0.5, 7) * sampler.bernoulli(0.6)
    coarse = base + found * blur_gaussian(with_pattern - clean, found_blur)
    leak = (
        (clean - blur_gaussian(clean, 3.0))
        * sampler.smooth_noise(6, size)
        * sampler.uniform(0, 0.4)
    )
    coarse = coarse + leak * (base / (image + 0.01)).clamp(0, 0.5)
    halved = compute_difference(*(functional.avg_pool2d(layer, 2) for layer in (image, coarse)))
    # A tile that was only upsampled at the last octave is smoother than one that was refined.
    halved = blur_gaussian(halved, sampler.uniform(-0.8, 0.9).clamp(min=0))
    # The propagator's edges are too soft in some places and overshoot in others.
    edge_error = sampler.uniform(-0.3, 0.6).clamp(min=0) * sampler.smooth_noise(8, size // 2)
    halved = halved + edge_error * (halved - blur_gaussian(halved, 1.2))
    doubled = functional.interpolate(halved, scale_factor=2.0, mode="bicubic")
    return RefinerBatch(
        image.sqrt(), doubled, region.float(), compute_difference(image, target) + outline
    )
