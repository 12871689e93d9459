"""Simulated captures: pairs of photos, mixed and passed through a camera."""

import io
from collections.abc import Iterator, Sequence
from typing import Annotated

import numpy as np
from PIL import Image
from pydantic import Field, NonNegativeFloat, PositiveFloat

from refsep.evaluation.config import Config

type JpegQuality = Annotated[int, Field(ge=1, le=100)]


class CameraConfig(Config):
    exponent: PositiveFloat
    noise: NonNegativeFloat = 0.0  # standard deviation in linear light
    jpeg_quality: JpegQuality | None = None

    @property
    def is_clean(self) -> bool:
        """Whether rounding to 8 bits is the only error."""
        return not (self.noise or self.jpeg_quality)


def sample_photo_pairs(photos: Sequence[np.ndarray], count: int, seed: int) -> Iterator[np.ndarray]:
    """Yield distinct `(2, rows, cols)` pairs, with portrait photos rotated to landscape.

    A smaller `count` gives the first pairs of a larger one.
    """
    landscapes = [
        photo if photo.shape[0] <= photo.shape[1] else np.rot90(photo) for photo in photos
    ]
    rng = np.random.default_rng(seed)
    pairs = rng.permuted(rng.permutation(np.transpose(np.triu_indices(len(photos), 1))), axis=1)
    for first, second in pairs[:count]:
        yield np.array([landscapes[first], landscapes[second]])


def simulate_captures(
    linear_values: np.ndarray, camera: CameraConfig, rng: np.random.Generator
) -> np.ndarray:
    """Return 8-bit values over 255 for `(captures, rows, cols)` linear values."""
    if camera.noise:
        linear_values = linear_values + rng.normal(0, camera.noise, linear_values.shape)
    encoded_values = np.round(255 * np.clip(linear_values, 0, 1) ** camera.exponent)
    captures = encoded_values.astype(np.uint8)
    if camera.jpeg_quality:
        captures = np.array([compress_jpeg(capture, camera.jpeg_quality) for capture in captures])
    return captures / np.float32(255)


def compress_jpeg(capture: np.ndarray, quality: int) -> np.ndarray:
    file = io.BytesIO()
    Image.fromarray(capture).save(file, "JPEG", quality=quality)
    return np.asarray(Image.open(file))
