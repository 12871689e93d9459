"""Training mixtures, synthesised on the training device from photos, overlays and real pairs."""

from typing import NamedTuple

import torch
from torch import Tensor

from refsep.training.photos.filters import Sampler, blur_gaussian, decode_srgb
from refsep.training.photos.optics import (
    BLUR_MARGIN,
    ToneCurve,
    add_camera_noise,
    apply_glass_optics,
    jitter_colours,
    sample_coverage,
)
from refsep.training.photos.pools import ImagePool, Pools

CLEAN_PROBABILITY, REAL_REFLECTION_PROBABILITY = 0.1, 0.15
# Lettering must be more common in scenes than in reflections, or a stroke erases signs and titles.
LETTERING_PROBABILITY = 0.25


class Batch(NamedTuple):
    """sRGB-encoded values, shaped `(batch, 3, size, size)`."""

    image: Tensor
    transmission: Tensor


def _sample_strip(
    size: int,
    sampler: Sampler,
    angle_std: float,
    max_offset: float,
    half_widths: tuple[float, float],
) -> Tensor:
    """The mask of a straight strip. `max_offset` and `half_widths` are fractions of `size`."""
    distance = sampler.signed_distance(size, angle_std)
    distance = distance + size * sampler.uniform(-max_offset, max_offset)
    return torch.sigmoid(2 * (size * sampler.uniform(*half_widths) - distance.abs()))


def _photograph_layers(
    transmission: Tensor, reflection: Tensor, curve: ToneCurve, sampler: Sampler
) -> Batch:
    mixture = curve.add_light(transmission, reflection)
    image = add_camera_noise(mixture, sampler).nan_to_num()
    # Noise belongs to the transmission, so that a photo without glass is left as it is.
    return Batch(image, (image - (mixture - transmission)).clamp(0, 1).nan_to_num())


class MixtureSimulator:
    """`max_span` is the largest crop, as a fraction of a photo's shorter side."""

    def __init__(self, pools: Pools, size: int, max_span: float = 1.15) -> None:
        self.pools, self.size, self.max_span = pools, size, max_span
        self.device = pools.photos.canvases.device

    def _get_spans(self, min_fraction: float) -> tuple[float, float]:
        return min_fraction * self.max_span, self.max_span

    def sample_lights(self, size: int, sampler: Sampler) -> Tensor:
        """Lamps, panes or lines in linear light, from faint to saturating.

        Both layers get them from this one distribution, so that often only a mark can tell whose
        they are, and the corrector has to obey it.
        """
        overlay = self.pools.overlays.sample_crops(
            sampler.batch_size, size, self._get_spans(0.5), 0.2
        )
        shading = (sampler.uniform(0, 0.6) * sampler.smooth_noise(7, size)).exp()
        # A lampshade or a screen has detail of its own.
        texture = self.pools.photos.sample_crops(sampler.batch_size, size, (0.15, 0.6), 0.2)
        texture = texture / (texture.mean((2, 3), keepdim=True) + 0.05)
        shading = shading * (texture + 0.1) ** sampler.uniform(-0.8, 1.2).clamp(min=0)
        lights = blur_gaussian(overlay**2 * shading, sampler.log_uniform(0.3, 2))
        glow = blur_gaussian(lights, sampler.log_uniform(2, 9)) * sampler.uniform(-0.3, 0.5).clamp(
            min=0
        )
        return (lights + glow).clamp(min=0) * sampler.log_uniform(0.04, 2.5)

    def add_print(
        self, image: Tensor, pool: ImagePool, probability: float, sampler: Sampler
    ) -> Tensor:
        """Print an overlay on some of the images, in dark or light ink."""
        layer = pool.sample_crops(sampler.batch_size, self.size, self._get_spans(0.4), 0.1)
        alpha = layer.amax(1, keepdim=True) * sampler.bernoulli(probability)
        ink = torch.where(sampler.bernoulli(0.2), 0.1, sampler.uniform(0.45, 1))
        return torch.lerp(image, layer * ink, alpha)

    def sample_transmission(self, sampler: Sampler) -> Tensor:
        count, size, photos = sampler.batch_size, self.size, self.pools.photos
        image = photos.sample_crops(count, size, self._get_spans(0.35), 0.12)
        # A strongly magnified strip in front, like a pillar or a table, adds large plain surfaces.
        surface = photos.sample_crops(count, size, (0.02, 0.15), 0.12)
        strip = _sample_strip(size, sampler, 0.08, max_offset=0.5, half_widths=(0.05, 0.35))
        image = torch.lerp(image, surface, strip * sampler.bernoulli(0.15))
        sharpening = torch.where(
            sampler.bernoulli(0.12), sampler.uniform(-1, 0), sampler.uniform(0, 0.8)
        )
        sigma = torch.where(sharpening < 0, sampler.uniform(1, 2.5), 0.8)
        image = jitter_colours(image + sharpening * (image - blur_gaussian(image, sigma)), sampler)
        image = self.add_print(image, self.pools.overlays, 0.06, sampler)
        image = self.add_print(image, self.pools.lettering, LETTERING_PROBABILITY, sampler)
        # Fog, prints and screens have no black, and that veil is the scene's own.
        black = sampler.bernoulli(0.1) * sampler.uniform(0, 0.3) * sampler.normal(0.15, 3).exp()
        image = black + (1 - black) * image
        is_dark = sampler.bernoulli(0.22)
        image = image ** torch.where(is_dark, sampler.uniform(1, 2.2), 1)
        image = image * torch.where(
            is_dark, sampler.uniform(0.35, 1.1), sampler.uniform(0.72, 1.25)
        )
        # At night much of the scene is black, and all that shows there is reflection.
        lit = sample_coverage(size, sampler).clamp(0.04, 1)
        image = image * torch.where(is_dark & sampler.bernoulli(0.4), lit, 1)
        # Dim detail beside a bright part resembles `sample_ambiguous`'s reflection, but must stay.
        shadow = torch.sigmoid(
            sampler.signed_distance(size, 0.15) + size * sampler.uniform(-0.2, 0.5)
        )
        image = image * (1 - shadow * sampler.uniform(0.5, 0.85) * sampler.bernoulli(0.33))
        has_lights = torch.where(is_dark, sampler.bernoulli(0.35), sampler.bernoulli(0.07))
        return (image**2 + self.sample_lights(size, sampler) * has_lights).clamp(max=1).sqrt()

    def sample_reflection(self, sampler: Sampler) -> Tensor:
        """Linear light with an arbitrary scale."""
        count, size, spans = sampler.batch_size, self.size + 2 * BLUR_MARGIN, self._get_spans(0.3)
        is_real = sampler.bernoulli(REAL_REFLECTION_PROBABILITY)
        image = torch.where(
            is_real,
            self.pools.reflections.sample_crops(count, size, spans, 0.3),
            self.pools.photos.sample_crops(count, size, spans, 0.3),
        )
        image = jitter_colours(torch.where(sampler.bernoulli(0.1), image.flip(2), image), sampler)
        peak = image.amax(1, keepdim=True)
        # Photos have compressed highlights; a real reflection shows mostly its brightest objects.
        expansion = peak ** (sampler.uniform(0, 3) * sampler.bernoulli(0.55))
        highlight_gain = sampler.log_uniform(0.5, 8) * sampler.bernoulli(0.4)
        expansion = expansion * (1 + (10 * peak - 9).clamp(min=0) * highlight_gain)
        threshold = sampler.uniform(0, 0.7) * sampler.bernoulli(0.25)
        expansion = expansion * ((peak - threshold) * 6).clamp(0, 1).where(threshold > 0, 1)
        linear = decode_srgb(image) * torch.where(
            is_real, 1, expansion * sample_coverage(size, sampler)
        )
        linear = linear + self.sample_lights(size, sampler) * sampler.bernoulli(0.2)
        linear = apply_glass_optics(linear, sampler)
        veil = (
            linear.mean((2, 3), keepdim=True)
            * sampler.bernoulli(0.4)
            * sampler.log_uniform(0.05, 1.5)
        )
        tint = (sampler.normal(1, 3) * torch.where(sampler.bernoulli(0.2), 0.3, 0.08)).exp()
        return (linear + veil * (0.25 * sampler.smooth_noise(3, self.size)).exp()) * tint + 1e-6

    def sample_layers(self, sampler: Sampler) -> tuple[Tensor, Tensor, ToneCurve]:
        """An encoded transmission, a linear reflection of random strength, and how they add."""
        transmission, reflection = (
            self.sample_transmission(sampler),
            self.sample_reflection(sampler),
        )
        curve = ToneCurve(sampler)
        target_rms = (0.05 * sampler.normal(0.7).exp()).clamp(0.006, 0.2)
        coarse, coarse_reflection = transmission[..., ::8, ::8], reflection[..., ::8, ::8]
        # Few pixels may saturate: the 98th percentile of the reflection stays below white.
        percentile = coarse_reflection.flatten(1).quantile(0.98, 1).view(-1, 1, 1, 1)
        max_scale = 0.9 / percentile.clamp(min=0.05)
        scale = 0.2 * max_scale
        for _ in range(4):
            difference = curve.add_light(coarse, scale * coarse_reflection) - coarse
            # A uniform veil counts less than structure, which is the harder part to remove.
            difference = difference - 0.4 * difference.mean((2, 3), keepdim=True)
            rms = difference.square().mean((1, 2, 3), keepdim=True).sqrt() + 1e-5
            scale = torch.minimum(scale * (target_rms / rms) ** 1.2, max_scale)
        return transmission, reflection * scale * ~sampler.bernoulli(CLEAN_PROBABILITY), curve

    def sample_synthetic(self, count: int) -> Batch:
        sampler = Sampler(count, self.device)
        transmission, reflection, curve = self.sample_layers(sampler)
        lights = self.sample_lights(self.size, sampler) * sampler.bernoulli(0.18)
        return _photograph_layers(transmission, reflection + lights, curve, sampler)

    def sample_city_lights(self, distance: Tensor, sampler: Sampler) -> Tensor:
        """Points and small lit objects in linear light, in a band where `distance` is near 0."""
        size, photos = self.size, self.pools.photos
        band = torch.exp(-((distance / (size * sampler.log_uniform(0.05, 0.5))) ** 2))
        density = band * sampler.log_uniform(0.003, 0.06) * sampler.smooth_noise(12, size).exp()
        points = (torch.rand_like(band) < density) * (1.2 * torch.randn_like(band) - 1).exp()
        points = points * (0.4 * torch.randn_like(band.expand(-1, 3, -1, -1))).exp()
        texture = decode_srgb(photos.sample_crops(sampler.batch_size, size, (0.6, 1), 0.1))
        outline = sampler.smooth_noise(16, size) + 0.4 * sampler.smooth_noise(50, size)
        objects = torch.sigmoid(12 * (outline * band - sampler.uniform(0.55, 1.3)))
        objects = objects * (texture / (texture.mean((1, 2, 3), keepdim=True) + 0.02)) ** 1.5
        objects = objects * sampler.log_uniform(0.3, 1.5)
        lights = blur_gaussian(points + objects, sampler.uniform(0.45, 0.9)).clamp(0, 3)
        glow = blur_gaussian(lights, sampler.log_uniform(2, 7)) * sampler.uniform(0, 0.5)
        return (lights + glow).clamp(min=0) * sampler.normal(0.2, 3).exp()

    def sample_ambiguous(self, count: int) -> Batch:
        """A sharp reflection that passes for the scene, like a lit room or a lamp over a city."""
        sampler, size, photos = Sampler(count, self.device), self.size, self.pools.photos
        is_night = sampler.bernoulli(0.45)
        is_city = is_night & sampler.bernoulli(0.75)
        sky = blur_gaussian(photos.sample_crops(count, size, (0.01, 0.06), 0.12), 5).clamp(0, 1)
        sky = sky * torch.where(is_night, sampler.uniform(0.05, 0.35), 0.9)
        sky = self.add_print(sky, self.pools.lettering, LETTERING_PROBABILITY, sampler)
        skyline = sampler.signed_distance(size, 0.15) + size * sampler.uniform(-0.25, 0.35)
        skyline = skyline + sampler.uniform(-10, 15).clamp(min=0) * sampler.smooth_noise(8, size)
        ground = self.sample_transmission(sampler)
        ground = ground * torch.where(is_city, sampler.uniform(0.1, 0.5), 1)
        has_sky = is_night | sampler.bernoulli(0.6)
        transmission = torch.lerp(ground, sky, torch.sigmoid(skyline) * has_sky)
        transmission = transmission**2 + self.sample_city_lights(skyline, sampler) * is_city
        # Without lamps in the scene too, a stroke on one lamp would remove every bright object.
        transmission = transmission + self.sample_lights(size, sampler) * sampler.bernoulli(0.4)

        has_lights = sampler.uniform(0, 1) < torch.where(is_city, 0.9, 0.55)
        room = jitter_colours(photos.sample_crops(count, size, self._get_spans(0.3), 0.2), sampler)
        room = decode_srgb(room) ** sampler.uniform(1, 1.6)
        level = torch.where(is_night, 0.4, 1) * sampler.log_uniform(0.025, 0.16)
        level = level * torch.where(has_lights, sampler.log_uniform(0.05, 1), 1)
        room = room * level / (room.mean((1, 2, 3), keepdim=True) + 0.01)
        room = room * torch.where(sampler.bernoulli(0.5), sample_coverage(size, sampler), 1)
        reflection = blur_gaussian(room, sampler.log_uniform(0.3, 1.5)).clamp(min=0)
        reflection = reflection + self.sample_lights(size, sampler) * has_lights
        return _photograph_layers(
            transmission.clamp(max=1).sqrt(), reflection, ToneCurve(sampler), sampler
        )

    def sample_sign(self, count: int) -> Batch:
        """A book's cover with dense lettering, or a bright wall, under a soft reflection."""
        sampler, size = Sampler(count, self.device), self.size
        transmission, reflection, curve = self.sample_layers(sampler)
        panel = sampler.log_uniform(0.04, 0.6) * sampler.normal(0.25, 3).exp().clamp(max=1.6)
        panel = torch.where(sampler.bernoulli(0.75), panel, transmission)
        for probability in (1, 0.6):
            panel = self.add_print(panel, self.pools.lettering, probability, sampler)
        wall = self.pools.photos.sample_crops(count, size, (0.02, 0.1), 0.12)
        wall = (sampler.uniform(0.55, 0.95) + 0.4 * (wall - 0.5)).clamp(0, 1)
        panel = torch.where(sampler.bernoulli(0.3), wall, panel)
        strip = _sample_strip(size, sampler, 0.1, max_offset=0.3, half_widths=(0.12, 0.6))
        transmission = torch.lerp(transmission, panel, strip)
        transmission = blur_gaussian(transmission, sampler.uniform(0, 1)).clamp(0, 1)
        reflection = blur_gaussian(reflection, sampler.log_uniform(0.5, 6)).clamp(min=0)
        return _photograph_layers(transmission, reflection, curve, sampler)

    def sample_real(self, count: int) -> Batch:
        sampler = Sampler(count, self.device)
        pair = self.pools.pairs.sample_crops(count, self.size, self._get_spans(0.45), 0.15)
        image, transmission = jitter_colours(pair, sampler).split(3, 1)
        # The two photos differ in noise and by up to a pixel, which is not reflection.
        reflection = blur_gaussian(image - transmission, 0.8)
        removed = sampler.uniform(-1, 0.8).clamp(min=0) * reflection
        batch = Batch((image - removed).clamp(0, 1), (image - reflection).clamp(0, 1))
        is_clean = sampler.bernoulli(CLEAN_PROBABILITY)
        return Batch(*(torch.where(is_clean, transmission, layer) for layer in batch))

    def sample_example(self, real_fraction: float) -> Batch:
        """Return a batch of one, which is a real pair with probability `real_fraction`."""
        return (self.sample_real if torch.rand(()) < real_fraction else self.sample_synthetic)(1)
