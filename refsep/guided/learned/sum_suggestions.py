"""Where the next pick on a sum should help most. It does not depend on the photo model."""

from collections.abc import Sequence

import numpy as np

from refsep.guided.annotations import Annotation, PatchLocation
from refsep.guided.location_selection import compute_edge_uncertainty, select_locations
from refsep.guided.photo import Photo
from refsep.prior.patches import PATCH_SIZE
from refsep.utils.arrays import compute_luminance


def suggest_sum_locations(
    photo: Photo, annotations: Sequence[Annotation], reflection: np.ndarray, count: int = 1
) -> list[PatchLocation]:
    """Return up to `count` locations, given the grey `reflection` at the working size."""
    uncertainty = compute_edge_uncertainty(compute_luminance(photo.working), reflection)
    return select_locations(photo, uncertainty, annotations, PATCH_SIZE * photo.factor, count)
