"""The image that annotations were made on, and whether another image is a copy of it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from refsep.guided.annotations.fingerprint import (
    MIN_COPY_SIMILARITY,
    MIN_SERIES_SIMILARITY,
    Fingerprint,
    compute_similarity,
    find_reorientation,
    infer_linear_reading,
)
from refsep.utils.errors import InputError


@dataclass(frozen=True)
class ImageIdentity:
    """An image's `(rows, cols)`, and if known its fingerprint and `read_image`'s `linear`."""

    shape: tuple[int, int]
    fingerprint: Fingerprint | None = None
    linear: bool | None = None

    @classmethod
    def from_image(cls, image: np.ndarray, linear: bool | None = None) -> Self:
        return cls((image.shape[0], image.shape[1]), Fingerprint.from_image(image), linear)


def get_mismatch_reason(
    origin: ImageIdentity, target: ImageIdentity, *, allow_series: bool = False
) -> str | None:
    """Why annotations made on `origin` do not apply to `target`; None if they do.

    They apply to a re-encoded or resized copy, and with `allow_series` also to another frame of
    the same scene and size. Without `origin.fingerprint`, only the sizes are compared.
    """
    (rows, cols), (target_rows, target_cols) = origin.shape, target.shape
    has_same_shape = origin.shape == target.shape
    size_reason = (
        f"the annotations were made for an image of another size: {cols}×{rows} pixels, "
        f"and this one is {target_cols}×{target_rows}"
    )
    if origin.fingerprint is None:
        return None if has_same_shape else size_reason
    if reorientation := find_reorientation(origin.fingerprint, target.fingerprint):
        return f"the photo has been {reorientation} since the annotations were made"
    # Resizing rounds each side by up to one pixel.
    if abs(rows * target_cols - cols * target_rows) > max(rows + cols, target_rows + target_cols):
        return f"{size_reason}, which is another aspect ratio"
    threshold = MIN_SERIES_SIMILARITY if allow_series and has_same_shape else MIN_COPY_SIMILARITY
    if compute_similarity(origin.fingerprint, target.fingerprint) >= threshold:
        return None
    reason = "the annotations were made for another picture, or for another crop of this one"
    return reason if has_same_shape else f"{size_reason}, and not a resized copy of that picture"


def check_same_reading(origin: ImageIdentity, target: ImageIdentity, image: np.ndarray) -> None:
    """Raise `InputError` if `origin` and `image`, which is `target`, differ in `linear`."""
    if origin.fingerprint is None or origin.fingerprint == target.fingerprint:
        return
    if origin.linear is None or target.linear is None:
        was_linear = infer_linear_reading(origin.fingerprint, image)
    elif origin.linear == target.linear or _have_equal_levels(origin, target):
        was_linear = None
    else:
        was_linear = origin.linear
    if was_linear is not None:
        before, now = ("with", "without") if was_linear else ("without", "with")
        raise InputError(
            f"the annotations were made {before} --linear (linear=True), "
            f"and the photo is now read {now} it: use the same setting"
        )


def _have_equal_levels(first: ImageIdentity, second: ImageIdentity) -> bool:
    """True for a linear file read with `linear` and its sRGB copy read without, for example."""
    if first.fingerprint is None or second.fingerprint is None:
        return False
    return bool(np.abs(first.fingerprint.levels - second.fingerprint.levels).mean() < 0.005)
