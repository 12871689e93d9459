"""Parts of a photo and its layers at screen resolution."""

import math
from typing import NamedTuple

import numpy as np

from refsep.guided.annotations import Inpaint
from refsep.guided.annotations.grid import Grid
from refsep.guided.annotations.rasteriser import INPAINT, rasterise_strokes
from refsep.guided.photo import Photo
from refsep.guided.separation import Layers, separate_region
from refsep.numerics.resampling import downsample_image, upsample_image
from refsep.utils.progress import Progress
from refsep.widgets.annotator.loaded_photos import SeparationParameters
from refsep.widgets.messages import Box

MAX_SCREEN_PIXELS = 15_000_000  # A 5K screen.
MAX_EXACT_PIXELS = 6_000_000
"""A window with more of the photo's pixels is not separated at full size: that takes seconds."""


class Window(NamedTuple):
    """`box`, with one pixel for each `step`×`step` block. The last blocks may be incomplete."""

    box: Box
    step: int

    def crop_image(self, image: np.ndarray) -> np.ndarray:
        return downsample_image(image[self.box.get_slices()], self.step)

    def upsample_layer(self, layer: np.ndarray, photo: Photo) -> np.ndarray:
        """Interpolate the window from a `layer` of the working size."""
        shape = tuple(math.ceil(length / self.step) for length in photo.image.shape[:2])
        return upsample_image(layer, shape, photo.factor / self.step, self.get_block_slices())

    def get_block_slices(self) -> tuple[slice, slice]:
        return Box(*(edge // self.step for edge in self.box)).get_slices()


def make_window(shape: tuple[int, ...], box: Box, step: int) -> Window:
    """Return a window of whole blocks that covers the part of `box` inside the photo."""
    top, left = min(max(box.top, 0), shape[0] - 1), min(max(box.left, 0), shape[1] - 1)
    bottom, right = min(max(box.bottom, top + 1), shape[0]), min(max(box.right, left + 1), shape[1])
    step = max(step, math.ceil(math.sqrt((bottom - top) * (right - left) / MAX_SCREEN_PIXELS)))
    starts = (edge // step * step for edge in (top, left))
    stops = (math.ceil(edge / step) * step for edge in (bottom, right))
    return Window(Box(*starts, *stops), step)


def compute_window_layers(
    photo: Photo,
    parameters: SeparationParameters,
    preview: Layers,
    window: Window,
    progress: Progress,
) -> Layers:
    """Return the full-size result in `window` or, if it is large, the photo less the preview."""
    top, left, bottom, right = window.box
    bottom, right = min(bottom, photo.image.shape[0]), min(right, photo.image.shape[1])
    if window.step == 1 or (bottom - top) * (right - left) <= MAX_EXACT_PIXELS:
        slices, options = (slice(top, bottom), slice(left, right)), parameters.get_options()
        layers = separate_region(
            photo, parameters.annotations, slices, progress=progress, **options
        )
        return Layers(*(downsample_image(layer, window.step) for layer in layers))

    image = window.crop_image(photo.image)
    transmission = image - window.upsample_layer(preview.reflection, photo)
    if any(isinstance(annotation, Inpaint) for annotation in parameters.annotations):
        # The photo's fine detail is not part of an inpainted region.
        grid = Grid.from_factor(photo.image.shape, window.step).crop(window.get_block_slices())
        mask = rasterise_strokes(parameters.annotations, grid) == INPAINT
        transmission[mask] = window.upsample_layer(preview.transmission, photo)[mask]
    return Layers(transmission, image - transmission)
