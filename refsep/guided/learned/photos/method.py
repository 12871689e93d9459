"""The photo model as a method of `separate`."""

import numpy as np

from refsep.guided.annotations.rasteriser import REFLECTION, rasterise_annotations
from refsep.guided.learned.photos.presence import estimate_presence
from refsep.guided.learned.photos.propagation import propagate_guidance
from refsep.guided.learned.photos.pyramid import get_pyramid, resize_image
from refsep.guided.learned.photos.refinement import (
    compute_difference,
    compute_reflection,
    refine_coarse_strokes,
    refine_reflection,
)
from refsep.guided.learned.photos.semantic import Analysis, analyse_pyramid
from refsep.guided.methods import Method
from refsep.guided.photo import Photo
from refsep.guided.task import SeparationTask
from refsep.numerics.resampling import downsample_image, upsample_image
from refsep.utils.arrays import compute_luminance
from refsep.utils.progress import Progress

DRAFT_FACTOR = 2


def estimate_coarse_difference(task: SeparationTask, progress: Progress) -> np.ndarray:
    """Return the reflection of the pyramid's `coarse_image`, as `compute_difference` does."""
    analysis = get_analysis(task.photo)
    progress(0.6)
    difference = _estimate_difference(task, analysis)
    progress(0.85)
    refine_coarse_strokes(task, difference)
    return difference


def draft_coarse_difference(task: SeparationTask) -> np.ndarray | None:
    """Run the propagator at half of its size."""
    if not task.annotations:
        return None
    grid, *layers, descriptors = get_analysis(task.photo)
    image, automatic = (downsample_image(layer, DRAFT_FACTOR) for layer in layers)
    row_size, col_size = (DRAFT_FACTOR * size for size in grid.pixel_size)
    grid = grid._replace(pixel_size=(row_size, col_size), shape=image.shape[:2])
    return _estimate_difference(task, Analysis(grid, image, automatic, descriptors))


def get_analysis(photo: Photo) -> Analysis:
    return photo.cache.get_or_compute("analysis", None, lambda: analyse_pyramid(get_pyramid(photo)))


def _estimate_difference(task: SeparationTask, analysis: Analysis) -> np.ndarray:
    pyramid = get_pyramid(task.photo)
    guidance, gain = rasterise_annotations(task.annotations, analysis.grid), 1 / pyramid.white_level
    guidance = guidance._replace(
        gradients=gain * guidance.gradients, contrasts=gain * guidance.contrasts
    )
    reflection = propagate_guidance(analysis, guidance, task.reflection_share)
    difference = compute_difference(analysis.image, reflection)
    if not (guidance.picks or (guidance.label_map == REFLECTION).any()):
        difference *= estimate_presence(analysis.image, difference)
    return resize_image(difference, pyramid.coarse_grid.shape)


def _resample_to_working_size(task: SeparationTask, difference: np.ndarray) -> np.ndarray:
    photo, pyramid = task.photo, get_pyramid(task.photo)
    reflection = compute_reflection(pyramid.coarse_image, difference)
    if photo.image.ndim == 2:
        reflection = compute_luminance(reflection)
    factor = pyramid.factor / photo.factor
    return upsample_image(pyramid.white_level * reflection, photo.working.shape, factor)


PHOTO_MODEL = Method(
    estimate_coarse_difference,
    refine_reflection,
    0.3,
    _resample_to_working_size,
    is_automatic=True,
    draft_reflection=draft_coarse_difference,
)
