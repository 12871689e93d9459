"""Choosing locations for picks from a map of the current result's uncertainty."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from refsep.guided.adaptation.border import find_interior, overlaps_border
from refsep.guided.annotations import (
    Annotation,
    PatchAnnotation,
    PatchLocation,
    get_patch_slices,
)
from refsep.guided.annotations.grid import Grid
from refsep.guided.annotations.rasteriser import UNMARKED, rasterise_strokes
from refsep.guided.candidates import get_rejection_reason
from refsep.guided.photo import Photo
from refsep.numerics.gradients import compute_gradient_magnitude
from refsep.prior.patches import PATCH_SIZE

BLUR_SIGMA = 1.0  # Broad edges hold most of the error, so fine texture counts for less.
INFLUENCE_SIGMA = 0.6  # A pick also informs its surroundings, to this fraction of its size.
MAX_REJECTION_COUNT = 200
STROKE_DISCOUNT = 0.3


def compute_edge_uncertainty(grey: np.ndarray, reflection: np.ndarray) -> np.ndarray:
    """Return a map that is high where both layers have edges."""
    layers = np.array([grey - reflection, reflection])
    magnitudes = compute_gradient_magnitude(
        ndimage.gaussian_filter(layers, BLUR_SIGMA, axes=(1, 2))
    )
    # An edge that only one layer has may still be in the wrong one.
    return magnitudes.min(axis=0) + 0.03 * magnitudes.max(axis=0)


def select_locations(
    photo: Photo, uncertainty: np.ndarray, annotations: Sequence[Annotation], size: int, count: int
) -> list[PatchLocation]:
    """Return up to `count` patches of `size` pixels, by descending mean of `uncertainty`.

    `uncertainty` has one value for each of a patch's 8×8 cells.
    """
    shape, factor = photo.image.shape, size // PATCH_SIZE
    is_stroked = rasterise_strokes(annotations, Grid.from_factor(shape, factor)) != UNMARKED
    uncertainty = np.where(is_stroked, STROKE_DISCOUNT * uncertainty, uncertainty)
    centres = [(np.arange(length) + 0.5) * factor for length in uncertainty.shape]

    def discount_patch(location: PatchLocation) -> None:
        distances = (
            ((positions - span.start) / location[2] - 0.5) / INFLUENCE_SIGMA
            for positions, span in zip(centres, get_patch_slices(shape, *location), strict=True)
        )
        rows, cols = (np.exp(-0.5 * np.minimum(d**2, 40)).astype(np.float32) for d in distances)
        uncertainty[:] *= 1 - np.outer(rows, cols)

    # One entry for each patch inside the photo, by its first row and column on the grid.
    is_available = np.ones([length // factor - PATCH_SIZE + 1 for length in shape[:2]], bool)

    def exclude_patch(location: PatchLocation) -> None:
        """Exclude the patches that cover more than half of this one along both axes."""
        starts = [span.start // factor for span in get_patch_slices(shape, *location)]
        is_available[*(slice(max(start - 3, 0), start + 4) for start in starts)] = False

    for annotation in annotations:
        if isinstance(annotation, PatchAnnotation):
            discount_patch((annotation.row, annotation.col, annotation.size))
            if annotation.size == size:
                exclude_patch((annotation.row, annotation.col, size))
    valid = tuple(slice(PATCH_SIZE // 2, PATCH_SIZE // 2 + length) for length in is_available.shape)
    locations: list[PatchLocation] = []
    interior = find_interior(photo)
    for _ in range(count + MAX_REJECTION_COUNT):
        scores = ndimage.uniform_filter(uncertainty, PATCH_SIZE)[valid] * is_available
        top, left = divmod(int(scores.argmax()), scores.shape[1])
        if len(locations) == count or scores[top, left] <= 0:
            break
        location = top * factor + size // 2 - 1, left * factor + size // 2 - 1, size
        exclude_patch(location)
        if not (
            overlaps_border(photo, interior, *location)
            or get_rejection_reason(photo.image, *location)
        ):
            locations.append(location)
            discount_patch(location)
    return locations
