"""What glass and a camera do to a batch of images. Lengths are in pixels."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from refsep.training.photos.filters import Sampler, compute_luminance, get_frequencies

BLUR_MARGIN = 20


def jitter_colours(image: Tensor, sampler: Sampler) -> Tensor:
    """Random saturation, white balance and tone, alike for every group of three channels."""
    saturation = torch.where(sampler.bernoulli(0.04), 0, sampler.uniform(0.65, 1.35))
    gain, exponent = sampler.normal(0.05, 3).exp(), sampler.normal(0.17).exp()
    # Indoor light often leaves a strong warm cast.
    warmth = sampler.bernoulli(0.2) * sampler.uniform(0, 0.55)
    gain = gain * (1 - torch.cat([0 * warmth, sampler.uniform(0, 0.35) * warmth, warmth], 1))
    is_swapped, outputs = sampler.bernoulli(0.08), []
    for rgb in image.split(3, 1):
        rgb = torch.where(is_swapped, rgb.flip(1), rgb)
        rgb = torch.lerp(compute_luminance(rgb), rgb, saturation) * gain
        outputs.append(rgb.clamp(0, 1) ** exponent)
    return torch.cat(outputs, 1)


def apply_glass_optics(reflection: Tensor, sampler: Sampler) -> Tensor:
    """Defocus and the displaced copy from the second surface. Crops `BLUR_MARGIN` on each side."""
    sigma = torch.where(
        sampler.bernoulli(0.45), sampler.uniform(0.1, 1.1), sampler.log_uniform(0.9, 7)
    )
    fy, fx = get_frequencies(reflection)
    radial = 2 * math.pi * sigma * (fy**2 + fx**2).sqrt() + 1e-6
    disc = torch.special.bessel_j1(2 * radial) / radial
    transfer = torch.where(sampler.bernoulli(0.5), disc, torch.exp(-(radial**2) / 2))
    distance, angle = sampler.log_uniform(1.5, 14), sampler.uniform(0, 2 * math.pi)
    ghost = sampler.bernoulli(0.4) * sampler.uniform(0.3, 0.95)
    phase = 2 * math.pi * distance * (fy * angle.sin() + fx * angle.cos())
    transfer = transfer * (1 + ghost * torch.complex(phase.cos(), phase.sin())) / (1 + ghost)
    blurred = torch.fft.irfft2(torch.fft.rfft2(reflection) * transfer, reflection.shape[2:])
    return blurred[..., BLUR_MARGIN:-BLUR_MARGIN, BLUR_MARGIN:-BLUR_MARGIN].clamp(min=0)


def sample_coverage(size: int, sampler: Sampler) -> Tensor:
    """Where the reflection lies: everywhere, in soft regions, or on one side of straight edges."""
    noise = torch.where(
        sampler.bernoulli(0.6), sampler.smooth_noise(3, size), sampler.smooth_noise(5, size)
    )
    regions = torch.sigmoid((noise - sampler.uniform(-0.6, 0.9)) * sampler.log_uniform(1.5, 10))
    coverage = torch.where(
        sampler.bernoulli(0.45), regions, (noise * sampler.uniform(0, 0.45)).exp()
    )
    has_edges = sampler.bernoulli(0.3)
    for _ in range(3):
        inside = torch.sigmoid(
            2 * sampler.signed_distance(size, 0.15) + size * sampler.uniform(-0.1, 0.9)
        )
        edge = inside + (1 - inside) * sampler.uniform(-0.3, 0.3).clamp(min=0)
        coverage = coverage * torch.where(has_edges & sampler.bernoulli(0.7), edge, 1)
    return coverage


class ToneCurve:
    """A random power law per image. A `shoulder` of 1 gives the screen blend."""

    def __init__(self, sampler: Sampler) -> None:
        self.gamma = torch.where(
            sampler.bernoulli(0.65), sampler.uniform(1.7, 2.4), sampler.uniform(1, 1.7)
        )
        self.shoulder = sampler.uniform(-0.5, 1.2).clamp(0, 1)

    def add_light(self, image: Tensor, light: Tensor) -> Tensor:
        linear = image**self.gamma
        return (linear + light * (1 - self.shoulder * linear)).clamp(0, 1) ** (1 / self.gamma)


def add_camera_noise(image: Tensor, sampler: Sampler) -> Tensor:
    """Sensor noise, then 8×8 DCT quantisation as in JPEG, then rounding to 8 bits."""
    noise_std = sampler.log_uniform(0.001, 0.012) * sampler.bernoulli(0.6)
    image = image + torch.randn_like(image) * noise_std
    index = torch.arange(8, device=image.device)
    norms = torch.where(index == 0, 0.125, 0.25).sqrt()[:, None]
    basis = torch.cos(math.pi * (index + 0.5) * index[:, None] / 8) * norms
    basis = torch.kron(basis, basis)
    step = (1 + 0.5 * (index + index[:, None])).view(-1, 1, 1) * sampler.log_uniform(0.002, 0.02)
    luminance = compute_luminance(image)
    coefficients = torch.einsum("kp,bphw->bkhw", basis, functional.pixel_unshuffle(luminance, 8))
    error = torch.einsum(
        "kp,bkhw->bphw", basis, (coefficients / step).round() * step - coefficients
    )
    chroma = functional.avg_pool2d(image - luminance, 2)
    chroma = functional.interpolate(chroma, scale_factor=2.0, mode="bilinear")
    compressed = luminance + functional.pixel_shuffle(error, 8) + chroma
    return (255 * torch.where(sampler.bernoulli(0.4), compressed, image).clamp(0, 1)).round() / 255
