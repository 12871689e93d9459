"""The symmetric and the weak-reflection model of a photo, and the choice between them."""

from collections.abc import Callable

import numpy as np

from refsep.guided.adaptation.border import remove_border
from refsep.guided.adaptation.colouring import colour_symmetric_reflection
from refsep.guided.annotations.rasteriser import CLEAR, REFLECTION, TRANSMISSION, Guidance
from refsep.guided.annotations.transforms import as_planes
from refsep.guided.task import SeparationTask
from refsep.numerics.gradients import compute_gradient_magnitude
from refsep.numerics.screened_poisson import interpolate_harmonic
from refsep.utils.arrays import compute_luminance
from refsep.utils.progress import Progress

Estimator = Callable[[SeparationTask, Progress], np.ndarray]

# The symmetric model's weight rises from 0 to 1 over these ranges of the fraction of the photo
# under picks, and of the reflection's fraction of the contrast.
BLEND_COVERAGE_RANGE = 0.04, 0.12
BLEND_FRACTION_RANGE = 0.25, 0.38


def estimate_with_models(
    estimate_symmetric: Estimator,
    estimate_weak: Estimator,
    task: SeparationTask,
    progress: Progress,
) -> np.ndarray:
    """Return the reflection at the working size, under the model that the task implies.

    `estimate_symmetric` returns the luminance of one of two identically distributed layers, and
    `estimate_weak` returns a reflection in colour. Dense picks that show layers of similar contrast
    are evidence for the symmetric model, which is then blended in.
    """
    if task.is_symmetric:
        return estimate_symmetric_model(estimate_symmetric, task, progress)
    task = remove_border(task)
    image, guidance = task.photo.working, task.guidance
    fraction = estimate_reflection_fraction(compute_luminance(image), guidance)
    reflection = np.zeros_like(image)
    if not fraction:
        return reflection
    weight = float(
        np.interp(np.minimum(guidance.coverage, 1).mean(), BLEND_COVERAGE_RANGE, (0, 1))
        * np.interp(task.reflection_share or fraction, BLEND_FRACTION_RANGE, (0, 1))
    )
    if weight > 0:
        luminance = estimate_symmetric(task, lambda done: progress(weight * done))
        symmetric = _subtract_black_level(image, colour_symmetric_reflection(task, luminance))
        reflection += weight * zero_clear_regions(symmetric, guidance)
    if weight < 1:
        weak = estimate_weak(task, lambda done: progress(weight + (1 - weight) * done))
        reflection += (1 - weight) * weak
    return reflection


def estimate_symmetric_model(
    estimate_luminance: Estimator, task: SeparationTask, progress: Progress
) -> np.ndarray:
    """Return the reflection at the working size, for two identically distributed layers."""
    reflection = colour_symmetric_reflection(task, estimate_luminance(task, progress))
    return zero_clear_regions(reflection, task.guidance)


def estimate_reflection_fraction(grey: np.ndarray, guidance: Guidance) -> float:
    """Return the reflection's fraction of the contrast, or 0 if no annotation gives it any."""
    contrast = compute_gradient_magnitude(grey)
    stroked = guidance.label_map == REFLECTION
    picked = (guidance.contrasts.sum(axis=0) > 0) & ~stroked
    has_reflection = picked & (guidance.contrasts[1] > 0)
    total = guidance.contrasts[1][has_reflection].sum() + contrast[stroked].sum()
    reflection_mean = total / max((has_reflection | stroked).sum(), 1)
    # Users annotate edges, so the transmission's annotated and overall means count equally.
    transmission = np.where(picked, guidance.contrasts[0], contrast * ~stroked)
    annotated = picked | (guidance.label_map == TRANSMISSION)
    annotated_mean = transmission[annotated].sum() / max(annotated.sum(), 1)
    transmission_mean = max((transmission.mean() + annotated_mean) / 2, transmission.mean())
    return float(reflection_mean / (reflection_mean + transmission_mean + 1e-12))


def zero_clear_regions(reflection: np.ndarray, guidance: Guidance) -> np.ndarray:
    """Subtract the smoothest image that equals `reflection` under the `Clear` annotations."""
    clear = guidance.label_map == CLEAR
    if not clear.any():
        return reflection
    planes = as_planes(reflection)
    initial = np.where(clear, planes, planes[:, clear].mean(axis=1)[:, None, None])
    offset = interpolate_harmonic(planes, 1000 * clear.astype(np.float32), initial)
    return reflection - np.moveaxis(offset, 0, 2).reshape(reflection.shape)


def _subtract_black_level(image: np.ndarray, reflection: np.ndarray) -> np.ndarray:
    """Shift each channel so that the reflection's first percentile is 0.

    If that would make the transmission negative, the layers share the deficit.
    """
    black_level, transmission_black_level = (
        np.percentile(layer, 1, axis=(0, 1)) for layer in (reflection, image - reflection)
    )
    deficit = np.minimum(black_level + transmission_black_level, 0)
    return reflection - (black_level - deficit / 2).astype(np.float32)
