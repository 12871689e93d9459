"""From an estimated reflection to the final one: `RemovalStrength`, `Haze`, `Clear`, and bounds."""

from collections.abc import Sequence
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from refsep.guided.annotations import Annotation, Clear, get_haze_level, get_removal_strength
from refsep.guided.annotations.grid import Grid
from refsep.guided.annotations.rasteriser import CLEAR, rasterise_strokes
from refsep.guided.candidates import CLIPPED
from refsep.numerics.resampling import downsample_image, make_row_slices, upsample_image
from refsep.numerics.windows import get_full_window, shift_window
from refsep.utils.parallel import thread_map

NEARLY_CLIPPED = 0.85
# As fractions of the longer side: the smallest structure that counts as veil, and the distance
# over which haze fades out towards a clear mark.
VEIL_RADIUS, HAZE_FADE = 0.03, 0.05
SMOOTH_MAP_FACTOR = 4  # Those two maps are this much smaller than the working copy.


class AdjustmentTerms(NamedTuple):
    """Maps from which a slider's effect can be computed without another separation.

    The final reflection is `strength * reflection + haze_weights * max(haze, -strength * veil)`,
    clipped between 0 and the image. `haze_weights` is `(rows, cols)`.
    """

    reflection: np.ndarray
    veil: np.ndarray
    haze_weights: np.ndarray


class Adjuster:
    """Applies the adjustments among `annotations` at any resolution.

    `estimate` is the reflection on `working_grid`. The paper's symmetric model is not
    `is_bounded`: its layers may be negative, and haze is added to them as it is.
    """

    def __init__(
        self,
        annotations: Sequence[Annotation],
        estimate: np.ndarray,
        working_grid: Grid,
        *,
        is_bounded: bool,
    ) -> None:
        self.annotations, self.is_bounded = annotations, is_bounded
        self.strength, self.haze = get_removal_strength(annotations), get_haze_level(annotations)
        self.has_clear_marks = any(isinstance(annotation, Clear) for annotation in annotations)
        self.estimate = estimate
        self.smooth_factor = int(working_grid.pixel_size[0]) * SMOOTH_MAP_FACTOR
        self.smooth_grid = Grid.from_factor(working_grid.image_shape, self.smooth_factor)

    @cached_property
    def _veil(self) -> np.ndarray:
        """The reflection's smooth lower envelope: light that can be given back without any edge."""
        reduced = np.maximum(downsample_image(self.estimate, SMOOTH_MAP_FACTOR), 0)
        if not self.is_bounded:
            return np.full_like(reduced, np.finfo(np.float16).max)
        radius = max(round(VEIL_RADIUS * max(self.smooth_grid.shape)), 1)
        # The blurs reach no farther than the minimum, so the envelope stays under the reflection.
        veil = ndimage.minimum_filter(reduced, 4 * radius + 3, axes=(0, 1))
        for _ in range(2):
            veil = ndimage.uniform_filter(veil, 2 * radius + 1, axes=(0, 1))
        return veil

    @cached_property
    def _haze_weights(self) -> np.ndarray:
        is_hazy = rasterise_strokes(self.annotations, self.smooth_grid) != CLEAR
        if is_hazy.all():
            return np.ones(is_hazy.shape, np.float32)
        distance = ndimage.distance_transform_edt(is_hazy) / (HAZE_FADE * max(is_hazy.shape))
        return 1 - np.exp(-(distance**2))

    def compute_terms(
        self, image: np.ndarray, reflection: np.ndarray, grid: Grid
    ) -> AdjustmentTerms:
        """Return the terms for `image` and its estimated `reflection`, which lie on `grid`."""
        window = shift_window(get_full_window(grid.shape), *grid.origin)
        scale, shape = self.smooth_factor / grid.pixel_size[0], (window[0].stop, window[1].stop)
        veil, weights = (
            np.maximum(upsample_image(values, shape, scale, window), 0)
            for values in (self._veil, self._haze_weights)
        )
        if self.is_bounded:
            # A blown highlight would still be white without the haze.
            darkest = reduce(np.minimum, np.unstack(np.atleast_3d(image), axis=2))
            weights *= ((CLIPPED - darkest) / (CLIPPED - NEARLY_CLIPPED)).clip(0, 1)
            reflection = np.minimum(reflection, image).clip(0)
        return AdjustmentTerms(
            self._zero_clear_marks(reflection, grid), veil, self._zero_clear_marks(weights, grid)
        )

    def adjust_reflection(
        self, image: np.ndarray, reflection: np.ndarray, grid: Grid
    ) -> np.ndarray:
        """Return the final reflection of `image`, which lies on `grid`."""
        adjusted = np.empty(image.shape, np.promote_types(image.dtype, np.float32))

        def adjust_rows(rows: slice) -> None:
            pixels, row_grid, values = image[rows], grid.crop((rows, slice(None))), adjusted[rows]
            values[:] = reflection[rows]
            if self.is_bounded:
                _clip_reflection(values, pixels)
            values *= self.strength
            if self.haze:
                _, veil, weights = self.compute_terms(pixels, values, row_grid)
                haze = np.maximum(self.haze, -self.strength * veil)
                np.atleast_3d(values)[:] += weights[..., None] * np.atleast_3d(haze)
            if self.is_bounded:
                _clip_reflection(values, pixels)
            self._zero_clear_marks(values, row_grid)

        thread_map(adjust_rows, make_row_slices(*image.shape[:2]))
        return adjusted

    def _zero_clear_marks(self, values: np.ndarray, grid: Grid) -> np.ndarray:
        if self.has_clear_marks and self.is_bounded:
            values[rasterise_strokes(self.annotations, grid) == CLEAR] = 0
        return values


def _clip_reflection(reflection: np.ndarray, image: np.ndarray) -> None:
    np.maximum(np.minimum(reflection, image, out=reflection), 0, out=reflection)
