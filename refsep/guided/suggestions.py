"""Proposing where the next pick will help most."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from refsep.guided.annotations import (
    Annotation,
    Clear,
    PatchLocation,
    Pick,
    Stroke,
    fit_annotations,
    validate_integer,
)
from refsep.guided.candidates import compute_srgb_slope
from refsep.guided.learned.sum_suggestions import suggest_sum_locations
from refsep.guided.location_selection import compute_edge_uncertainty, select_locations
from refsep.guided.methods import validate_reflection_share
from refsep.guided.photo import Photo, as_photo
from refsep.guided.separation import Layers, preview
from refsep.guided.task import SYMMETRIC
from refsep.numerics.resampling import downsample_image
from refsep.prior.patches import PATCH_SIZE
from refsep.utils.arrays import compute_luminance
from refsep.utils.errors import InputError

MIN_PATCHES_PER_SIDE = 8  # Patches are as large as this allows: most of a real reflection is broad.


def suggest(
    image: ArrayLike | Photo,
    annotations: Iterable[Annotation] = (),
    *,
    n: int = 1,
    reflection_share: float | None = None,
    layers: Layers | None = None,
) -> list[PatchLocation]:
    """Return up to `n` locations `(row, col, size)` for picks, best first; none is flat or clipped.

    They are the patches where both current layers have edges, so that the separation is uncertain,
    away from earlier picks and `Undecided` answers. `layers` may be an existing result or preview.
    """
    photo = as_photo(image)
    checked = fit_annotations(annotations, photo.image)
    validate_reflection_share(reflection_share)
    if validate_integer(n, "n") < 1:
        raise InputError(f"n must be at least 1, got {n}")
    is_symmetric = reflection_share == SYMMETRIC
    has_marks = any(isinstance(annotation, Pick | Stroke | Clear) for annotation in checked)
    if layers is None and (has_marks or not is_symmetric):
        layers = preview(photo, checked, reflection_share=reflection_share)
    size = PATCH_SIZE * photo.factor if is_symmetric else _choose_patch_size(photo)
    factor = size // PATCH_SIZE
    grey = compute_luminance(downsample_image(photo.working, factor // photo.factor))
    reflection = grey / 2 if layers is None else _downsample_layer(photo, layers.reflection, factor)
    if is_symmetric:
        return suggest_sum_locations(photo, checked, reflection, int(n))
    uncertainty = compute_edge_uncertainty(grey, reflection) * compute_srgb_slope(grey)
    return select_locations(photo, uncertainty, checked, size, int(n))


def _choose_patch_size(photo: Photo) -> int:
    size, sides = PATCH_SIZE * photo.factor, photo.image.shape[:2]
    while 2 * size <= min(max(sides) / MIN_PATCHES_PER_SIDE, min(sides)):
        size *= 2
    return size


def _downsample_layer(photo: Photo, layer: np.ndarray, factor: int) -> np.ndarray:
    if layer.shape not in (photo.image.shape, photo.working.shape):
        raise InputError(f"the layers have shape {layer.shape}, and the image {photo.image.shape}")
    is_full_size = layer.shape == photo.image.shape
    return compute_luminance(
        downsample_image(layer, factor if is_full_size else factor // photo.factor)
    )
