"""A photo as the networks expect it: between 0 and 1, at each octave down to a coarse size."""

import math

import numpy as np

from refsep.guided.annotations.grid import Grid
from refsep.guided.annotations.transforms import as_planes
from refsep.guided.photo import WORKING_PIXELS, Photo
from refsep.numerics.resampling import downsample_image, upsample_image
from refsep.utils.arrays import MIN_SIDE

WHITE_QUANTILE, QUANTILE_SAMPLE_COUNT = 0.99, 100_000


class Pyramid:
    """`levels[k]` is the photo over `white_level`, area-averaged by `2**k`, with 1 or 3 channels.

    `coarse_image` is the last level in RGB, on `coarse_grid`. That is the working size, except
    that a narrow strip is reduced further and padded.
    """

    def __init__(self, photo: Photo) -> None:
        level = np.atleast_3d(photo.image)
        step = max(math.isqrt(level.shape[0] * level.shape[1] // QUANTILE_SAMPLE_COUNT), 1)
        self.white_level = max(float(np.quantile(level[::step, ::step], WHITE_QUANTILE)), 1.0)
        # Clipped before averaging, so that a highlight far above white counts as a white one.
        if level.min() < 0 or level.max() > 1:
            level = (level / self.white_level).astype(np.float32, copy=False)
            level.clip(0, 1, out=level)
        self.levels, self.factor = [level], 1
        while (
            math.prod(shape := _pad_shape(level.shape)) > WORKING_PIXELS
            or self.factor < photo.factor
        ):
            self.levels.append(level := downsample_image(level, 2))
            self.factor *= 2
        self.coarse_grid = Grid.from_factor(photo.image.shape, self.factor)._replace(shape=shape)
        padding = [(0, new - old) for new, old in zip((*shape, 3), level.shape, strict=True)]
        self.coarse_image = np.pad(level.astype(np.float32, copy=False), padding, "edge")


def get_pyramid(photo: Photo) -> Pyramid:
    return photo.cache.get_or_compute("pyramid", None, lambda: Pyramid(photo))


def to_network_input(image: np.ndarray) -> np.ndarray:
    """Return `(rows, cols, channels)` as float32 `(1, channels, rows, cols)`."""
    return as_planes(image)[None]


def from_network_output(output: np.ndarray) -> np.ndarray:
    return np.moveaxis(output[0], 0, 2)


def resize_image(image: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    return upsample_image(image, shape, (shape[0] / image.shape[0], shape[1] / image.shape[1]))


def _pad_shape(shape: tuple[int, ...]) -> tuple[int, int]:
    return max(shape[0], MIN_SIDE), max(shape[1], MIN_SIDE)
