"""Reconstructing a reflection's colour from its luminance."""

import numpy as np
from scipy import ndimage

from refsep.guided.annotations.rasteriser import CLEAR, REFLECTION, Guidance
from refsep.guided.annotations.transforms import as_planes
from refsep.guided.task import SeparationTask
from refsep.numerics.gradients import compute_forward_differences
from refsep.numerics.screened_poisson import ScreenedPoissonProblem
from refsep.utils.arrays import compute_luminance

INFLUENCE_SIGMA = 0.04  # Around an annotation, as a fraction of the longer side.
DATA_WEIGHT = 2e-4  # Towards the default level; gradient weights are at most 1.
CLIPPING_ITERATIONS = 3


def colour_symmetric_reflection(task: SeparationTask, luminance: np.ndarray) -> np.ndarray:
    """Assign each chroma edge to the layer with its luminance edge, and halve the mean chroma."""
    image = task.photo.working
    if image.ndim == 2:
        return luminance
    chroma = as_planes(image) - compute_luminance(image)
    gradients = compute_forward_differences(chroma)
    fraction = _compute_edge_fraction(image, luminance, task.guidance, 0.5)
    weights = _compute_gradient_weights(gradients, fraction)
    data_weights = np.full(luminance.shape, DATA_WEIGHT / 20, np.float32)
    problem = ScreenedPoissonProblem(fraction * gradients, weights, chroma / 2, data_weights)
    reflection_chroma = problem.solve(chroma / 2)
    reflection_chroma += (chroma / 2 - reflection_chroma).mean(axis=(1, 2), keepdims=True)
    return np.moveaxis(luminance + reflection_chroma, 0, 2)


def colour_weak_reflection(
    image: np.ndarray, luminance: np.ndarray, guidance: Guidance, default_fraction: float
) -> np.ndarray:
    """Return the darkest reflection between 0 and `image` that has the edges of `luminance`.

    An edge counts if it is annotated, or is near an annotation and the reflection has more than
    `default_fraction` of it. All other edges stay in the transmission.
    """
    planes, clear = as_planes(image), guidance.label_map == CLEAR
    fraction = _compute_edge_fraction(image, luminance, guidance, 0.0)
    annotated = (guidance.label_map == REFLECTION) | (guidance.contrasts[1] > 0)
    distance = ndimage.distance_transform_edt(~annotated) / (INFLUENCE_SIGMA * max(luminance.shape))
    excess = np.clip(3 * (fraction - default_fraction), 0, 1)
    confidence = np.where(annotated, 1, excess * np.exp(-(distance**2) / 2)).astype(np.float32)
    gradients = compute_forward_differences(planes)
    chroma_gradients = gradients - compute_forward_differences(compute_luminance(image)[None])
    luminance_gradients = compute_forward_differences(luminance[None])
    targets = confidence * (luminance_gradients + fraction * chroma_gradients)
    unstroked_fraction = np.maximum(fraction, 0.1) * ~guidance.get_stroke_mask()
    weights = _compute_gradient_weights(gradients, unstroked_fraction)
    data_weights = base_weights = np.where(clear, 10, DATA_WEIGHT).astype(np.float32)
    reflection, data_targets = np.zeros((2, *planes.shape), np.float32)
    upper_bound = np.maximum(planes, 0) * ~clear
    for _ in range(CLIPPING_ITERATIONS):
        problem = ScreenedPoissonProblem(targets, weights, data_targets, data_weights)
        reflection = problem.solve(reflection)
        # The next iteration penalises violated bounds, which moves the neighbours too.
        clipped = np.clip(reflection, 0, upper_bound)
        violated = (clipped != reflection).any(axis=0)
        data_weights, data_targets = base_weights + np.float32(0.02) * violated, clipped * violated
    return np.moveaxis(reflection, 0, 2).reshape(image.shape)


def _compute_edge_fraction(
    image: np.ndarray, luminance: np.ndarray, guidance: Guidance, default: float
) -> np.ndarray:
    """Return the reflection's fraction of the local gradient energy; `default` in flat regions."""
    reflection_energy, transmission_energy = (
        ndimage.uniform_filter(np.square(compute_forward_differences(layer)).sum(axis=0), 3).clip(0)
        for layer in (luminance, compute_luminance(image) - luminance)
    )
    # An isoluminant edge follows the stroke over it.
    fallback = np.where(guidance.get_stroke_mask(), guidance.label_map == REFLECTION, default)
    return (reflection_energy + 1e-7 * fallback.astype(np.float32)) / (
        reflection_energy + transmission_energy + 1e-7
    )


def _compute_gradient_weights(gradients: np.ndarray, fraction: np.ndarray) -> np.ndarray:
    """Return weights that are low on strong edges that both layers share."""
    uncertainty = np.abs(gradients).mean(axis=1) * (np.sqrt(fraction * (1 - fraction)) + 0.02)
    return np.maximum(1 / (1 + uncertainty / 0.001), 0.01).astype(np.float32)
