"""The mapping from a photo's pixels to a grid on which its annotations are rasterised."""

import math
from typing import NamedTuple, Self


class Grid(NamedTuple):
    """`shape` pixels, starting at `origin`, of a resampled photo. Each pair is `(row, col)`."""

    image_shape: tuple[int, int]
    pixel_size: tuple[float, float]  # in pixels of the photo
    shape: tuple[int, int]
    origin: tuple[int, int] = (0, 0)

    @classmethod
    def from_factor(cls, image_shape: tuple[int, ...], factor: int = 1) -> Self:
        """Return the grid of `downsample_image(image, factor)`."""
        rows, cols = image_shape[:2]
        shape = math.ceil(rows / factor), math.ceil(cols / factor)
        return cls((rows, cols), (factor, factor), shape)

    @classmethod
    def from_shape(cls, image_shape: tuple[int, ...], shape: tuple[int, ...]) -> Self:
        """Return the grid of the whole photo resized to `shape`."""
        rows, cols = image_shape[:2]
        return cls((rows, cols), (rows / shape[0], cols / shape[1]), (shape[0], shape[1]))

    def crop(self, window: tuple[slice, slice]) -> Self:
        """Return the grid of `array[window]`, for an array on this grid."""
        rows, cols = (range(length)[span] for span, length in zip(window, self.shape, strict=True))
        origin = self.origin[0] + rows.start, self.origin[1] + cols.start
        return self._replace(shape=(len(rows), len(cols)), origin=origin)
