"""The propagator: a network corrects the reflection's gradients and values, given the marks.

Their least-squares fit carries a marked edge across the photo, however far the convolutions see.
"""

import numpy as np

from refsep.guided.annotations.rasteriser import REFLECTION, TRANSMISSION, Guidance
from refsep.guided.annotations.transforms import as_planes
from refsep.guided.learned.photos.pyramid import resize_image
from refsep.guided.learned.photos.semantic import Analysis
from refsep.guided.learned.session import load_session
from refsep.numerics.resampling import downsample_image
from refsep.numerics.screened_poisson import ScreenedPoissonProblem
from refsep.utils.paths import PRETRAINED_DIRECTORY

MIN_COVERAGE = 0.2  # Strokes that cover a smaller fraction of a cell count in proportion.
OVERRULING_COVERAGE = 0.5  # From this net coverage, a cell has no resemblance to the other layer.


def propagate_guidance(analysis: Analysis, guidance: Guidance, share: float | None) -> np.ndarray:
    """Return the linear reflection of `analysis.image`, on whose grid `guidance` is."""
    inputs = make_inputs(analysis, guidance, share)
    session = load_session(PRETRAINED_DIRECTORY / "photo_propagator.onnx")
    outputs = session.run(None, {name: planes[None] for name, planes in inputs.items()})
    gradient_targets, gradient_weights, data_targets, data_weights = (x[0] for x in outputs)
    gradient_targets = gradient_targets.reshape(2, *data_targets.shape)
    problem = ScreenedPoissonProblem(
        gradient_targets, gradient_weights, data_targets, data_weights[0]
    )
    return np.moveaxis(problem.solve(inputs["automatic"]), 0, 2)


def make_inputs(
    analysis: Analysis, guidance: Guidance, share: float | None
) -> dict[str, np.ndarray]:
    """Return the network's inputs, without the batch axis. An unknown `share` becomes 0."""
    return {
        "image": as_planes(analysis.image),
        "automatic": as_planes(analysis.reflection),
        "guidance": guidance.stack_planes(),
        "similarity": compute_similarity(analysis.descriptors, guidance.label_map),
        "share": np.full((1, 1, 1), share or 0, np.float32),
        "descriptors": np.ascontiguousarray(analysis.descriptors),
    }


def compute_similarity(descriptors: np.ndarray, label_map: np.ndarray) -> np.ndarray:
    """Return how much each pixel resembles those under reflection, then transmission strokes.

    Each layer gets two planes: the largest and the mean cosine with its marked cells' descriptors.
    A cell counts only for the layer that covers more of it, since its descriptor is mostly of that.
    Its resemblance to the other layer fades to 0, or a distant stroke would overrule the one on it.
    """
    rows, cols, width = descriptors.shape
    cell_size, vectors = len(label_map) // rows, descriptors.reshape(-1, width)
    signs = (label_map == REFLECTION).astype(np.float32) - (label_map == TRANSMISSION)
    balance = downsample_image(signs, cell_size).ravel()
    planes = np.zeros((2, 2, rows * cols), np.float32)
    for pair, coverage in zip(planes, (balance, -balance), strict=True):
        if (is_marked := coverage > 0).any():
            cosines, weights = vectors @ vectors[is_marked].T, coverage[is_marked]
            pair[0] = (cosines * np.minimum(weights / max(weights.max() / 2, MIN_COVERAGE), 1)).max(
                axis=1
            )
            pair[1] = cosines @ (weights / max(weights.sum(), MIN_COVERAGE))
            pair *= np.clip(1 + coverage / OVERRULING_COVERAGE, 0, 1)
    # Interpolated, or the cells' borders show in the result.
    return as_planes(
        resize_image(np.moveaxis(planes.reshape(4, rows, cols), 0, 2), label_map.shape)
    )
