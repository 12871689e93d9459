"""Keeping the transmission's clipped highlights white: they may be white without the reflection."""

import numpy as np
from scipy import ndimage

from refsep.guided.annotations.rasteriser import REFLECTION
from refsep.guided.candidates import CLIPPED
from refsep.guided.task import SeparationTask
from refsep.numerics.resampling import downsample_image, make_row_slices
from refsep.utils.arrays import compute_luminance
from refsep.utils.parallel import thread_map

NEARLY_CLIPPED = 0.85


def protect_highlights(
    task: SeparationTask, reflection: np.ndarray, image: np.ndarray
) -> np.ndarray:
    """Attenuate `reflection` in place on the transmission's highlights, to 0 at `CLIPPED`.

    `image` is the photo or its working copy, whichever has the shape of `reflection`. The symmetric
    model has no white level, so its reflection is unchanged.
    """
    if task.is_symmetric:
        return reflection
    factor = 1 if image.shape == task.photo.working.shape else task.photo.factor
    protected = _find_protected_pixels(task, downsample_image(reflection, factor))

    def attenuate_rows(chunk: slice) -> None:
        pixels, values = np.atleast_3d(image[chunk]), np.atleast_3d(reflection[chunk])
        rows, cols = np.nonzero(pixels[..., 0] > NEARLY_CLIPPED)
        bright = pixels[rows, cols]
        whiteness = np.interp(bright.min(axis=1), (NEARLY_CLIPPED, CLIPPED), (0, 1))
        gains = 1 - whiteness * protected[(chunk.start + rows) // factor, cols // factor]
        values[rows, cols] = gains[:, None] * np.minimum(values[rows, cols], bright)

    thread_map(attenuate_rows, make_row_slices(*image.shape[:2]))
    return reflection


def _find_protected_pixels(task: SeparationTask, reflection: np.ndarray) -> np.ndarray:
    """Return where, on the working grid, a white pixel belongs to the transmission."""
    grey = compute_luminance(task.photo.working)
    if grey.max() > 2 - CLIPPED:  # With values above white, the image was not clipped at white.
        return np.zeros(grey.shape, bool)
    stroked = task.guidance.label_map == REFLECTION
    components, component_count = ndimage.label(grey > NEARLY_CLIPPED)
    dilated = ndimage.maximum_filter(components, 5)

    def compute_means(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
        sizes = np.bincount(labels.ravel(), minlength=component_count + 1)
        return np.bincount(labels.ravel(), values.ravel(), component_count + 1) / sizes.clip(1)

    # A highlight is the reflection's if it is stroked, or the reflection has most of its edge.
    contrast, reflection_contrast = (
        compute_means(layer, components) - compute_means(layer, dilated * (components == 0))
        for layer in (grey, compute_luminance(reflection))
    )
    is_reflected = (compute_means(stroked, components) > 1 / 3) | (
        reflection_contrast > contrast / 2
    )
    return ~np.where(dilated > 0, is_reflected[dilated], stroked)
