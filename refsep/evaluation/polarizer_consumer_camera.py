"""Simulated colour captures from a hand-held camera with automatic exposure and white balance."""

from typing import NamedTuple

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat
from scipy import ndimage

from refsep.evaluation.config import Config
from refsep.evaluation.polarizer_camera import JpegQuality, compress_jpeg
from refsep.images.curves import SRGB

type Range = tuple[NonNegativeFloat, NonNegativeFloat]


class ConsumerCameraConfig(Config):
    """Each pair draws its values uniformly from the ranges, or from -max to max."""

    # The stronger reflection's mean over the transmission's.
    reflection_strength: Range = (0.2, 1.0)
    # The weaker reflection over the stronger one.
    reflection_ratio: Range = (0.1, 0.7)
    # Glass polarizes the transmission a little, against the reflection.
    transmission_ratio: Range = (1.0, 1.15)
    defocus_probability: NonNegativeFloat = 0.4
    defocus_sigma: Range = (0.5, 3.0)
    # The 99th percentile of the brighter capture; above 1, it is clipped.
    highlight_level: tuple[PositiveFloat, PositiveFloat] = (0.6, 1.3)
    max_exposure_stops: NonNegativeFloat = 1.0
    max_white_balance_stops: NonNegativeFloat = 0.2
    noise: Range = (0.0, 0.01)  # standard deviation at white; the variance is proportional to light
    tone_curve_strength: Range = (0.0, 0.5)  # weight of an S-curve on the encoded values
    jpeg_quality: tuple[JpegQuality, JpegQuality] | None = (85, 98)
    max_shake_degrees: NonNegativeFloat = 1.0
    max_shake_pixels: NonNegativeFloat = 6.0


class SimulatedPair(NamedTuple):
    captures: np.ndarray  # (2, rows, cols, 3), as `read_image` decodes them; less reflective first
    exposures: np.ndarray  # (2,), as EXIF would record them
    layers: np.ndarray  # (2, rows, cols, 3): each layer alone, encoded, framed like capture 0


def simulate_consumer_pair(
    photos: np.ndarray, config: ConsumerCameraConfig, rng: np.random.Generator
) -> SimulatedPair:
    """Photograph the first of two sRGB `photos` through glass that reflects the second."""
    layers = SRGB.decode(photos)
    sigma = rng.uniform(*config.defocus_sigma) * (rng.random() < config.defocus_probability)
    layers[1] = ndimage.gaussian_filter(layers[1], (sigma, sigma, 0))
    layers[1] *= rng.uniform(*config.reflection_strength) * layers[0].mean() / layers[1].mean()
    mixing = np.ones((2, 2))
    mixing[0] = rng.uniform(*config.transmission_ratio), rng.uniform(*config.reflection_ratio)
    exposures = np.array([1, 2 ** (config.max_exposure_stops * rng.uniform(-1, 1))])
    gains = np.ones((2, 1, 1, 3))
    gains[1, ..., ::2] = 2 ** (config.max_white_balance_stops * rng.uniform(-1, 1, 2))
    linear_values = np.tensordot(mixing * exposures[:, None], layers, 1) * gains
    linear_values[1] = _shake_image(linear_values[1], config, rng)

    level = np.percentile(linear_values, 99, axis=(1, 2, 3)).max()
    scale = rng.uniform(*config.highlight_level) / level
    linear_values = np.maximum(scale * linear_values, 0)
    noise = rng.uniform(*config.noise) * np.sqrt(linear_values + 0.05)
    linear_values += noise * rng.standard_normal(linear_values.shape)

    strength = rng.uniform(*config.tone_curve_strength)
    captures = np.round(255 * _encode_with_tone_curve(linear_values, strength)).astype(np.uint8)
    if config.jpeg_quality:
        quality = int(rng.integers(*config.jpeg_quality, endpoint=True))
        captures = np.array([compress_jpeg(capture, quality) for capture in captures])
    layers *= scale * np.reshape([mixing[0, 0], 1], (2, 1, 1, 1))
    return SimulatedPair(
        SRGB.decode(captures / np.float32(255)),
        exposures,
        _encode_with_tone_curve(layers, strength),
    )


def _encode_with_tone_curve(linear_values: np.ndarray, strength: float) -> np.ndarray:
    encoded = SRGB.encode(np.clip(linear_values, 0, 1))
    return encoded + strength * (encoded**2 * (3 - 2 * encoded) - encoded)


def _shake_image(
    image: np.ndarray, config: ConsumerCameraConfig, rng: np.random.Generator
) -> np.ndarray:
    angle = np.radians(config.max_shake_degrees * rng.uniform(-1, 1))
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    centre = np.array(image.shape[:2]) / 2
    offset = centre - rotation @ centre + config.max_shake_pixels * rng.uniform(-1, 1, 2)
    return np.dstack(
        [
            ndimage.affine_transform(plane, rotation, offset, mode="reflect")
            for plane in np.moveaxis(image, 2, 0)
        ]
    )
