"""Validating annotations against an image, and transferring them from a copy of it."""

from collections.abc import Iterable
from itertools import groupby

import numpy as np

from refsep.guided.annotations.origin import (
    ImageIdentity,
    check_same_reading,
    get_mismatch_reason,
)
from refsep.guided.annotations.patches import check_picks, is_proportional_to_patch, refit_pick
from refsep.guided.annotations.scaling import scale_annotation
from refsep.guided.annotations.types import Annotation, Pick, check_annotations
from refsep.utils.errors import InputError

_ORIGIN_ATTRIBUTE = "_origin"  # Not a field, so that `==` and `dataclasses.replace` ignore it.


def fit_annotations(annotations: Iterable[Annotation], image: np.ndarray) -> list[Annotation]:
    """Return `annotations` as they apply to `image`, or raise `InputError` naming the cause.

    Those that were loaded without their image are transferred from the one in their file.
    """
    fitted = check_annotations(resolve_origins(annotations, image), image.shape)
    check_picks([pick for pick in fitted if isinstance(pick, Pick)], image)
    return fitted


def transfer_annotations(
    annotations: Iterable[Annotation],
    origin: ImageIdentity,
    image: np.ndarray,
    *,
    linear: bool | None = None,
    allow_series: bool = True,
) -> list[Annotation]:
    """Map annotations made on `origin` onto `image`, unless `get_mismatch_reason` objects."""
    target = ImageIdentity.from_image(image, linear)
    if reason := get_mismatch_reason(origin, target, allow_series=allow_series):
        raise InputError(reason)
    check_same_reading(origin, target, image)
    if origin.shape != target.shape:
        annotations = [scale_annotation(each, origin.shape, target.shape) for each in annotations]
    elif origin.fingerprint is None and allow_series:
        # Version 1 has no record of the exposure, which differs in a raw file developed since.
        return [
            refit_pick(each, image)
            if isinstance(each, Pick) and is_proportional_to_patch(each, image)
            else each
            for each in annotations
        ]
    elif origin.fingerprint in (None, target.fingerprint):
        return list(annotations)
    return refit_picks(annotations, image)


def refit_picks(annotations: Iterable[Annotation], image: np.ndarray) -> list[Annotation]:
    """`annotations`, with `refit_pick` applied to the picks."""
    return [refit_pick(each, image) if isinstance(each, Pick) else each for each in annotations]


def attach_origin(annotations: Iterable[Annotation], origin: ImageIdentity) -> None:
    """Record on each annotation the image that it was made on, for `resolve_origins`."""
    for annotation in annotations:
        object.__setattr__(annotation, _ORIGIN_ATTRIBUTE, origin)


def resolve_origins(
    annotations: Iterable[Annotation], image: np.ndarray, *, trust_same_shape: bool = False
) -> list[Annotation]:
    """Transfer onto `image` the annotations that have an attached origin."""
    resolved: list[Annotation] = []
    for origin, group in groupby(annotations, lambda each: getattr(each, _ORIGIN_ATTRIBUTE, None)):
        members = list(group)
        if origin is not None and not (trust_same_shape and origin.shape == image.shape[:2]):
            members = transfer_annotations(members, origin, image)
        resolved += members
    return resolved
