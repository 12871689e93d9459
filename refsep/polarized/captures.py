"""Validating a set of captures, and giving them one orientation and a canonical order."""

import itertools
from collections.abc import Iterable, Sized

import numpy as np
from numpy.typing import ArrayLike

from refsep.polarized.levels import compute_outlier_level, sample_values
from refsep.polarized.orientation import match_orientations
from refsep.utils.arrays import as_image, check_finite
from refsep.utils.errors import InputError
from refsep.utils.parallel import thread_map

MAX_CAPTURE_COUNT = 64


def validate_capture_count(count: int) -> None:
    """Raise `InputError` unless `count` is from 2 to `MAX_CAPTURE_COUNT`."""
    if count < 2:
        raise InputError(
            f"unmixing needs two or more shots at different polarizer angles, not {count}: "
            "for one ordinary photo use `refsep annotate`, and for a polarization camera --mosaic"
        )
    if count > MAX_CAPTURE_COUNT:
        raise InputError(f"there are {count} shots, and the limit is {MAX_CAPTURE_COUNT}")


def validate_captures(images: Iterable[ArrayLike]) -> list[np.ndarray]:
    """Return the images as `(rows, cols, channels)` float32 arrays, oriented like the first."""
    if isinstance(images, np.ndarray) and (images.ndim == 2 or images.shape[2:] == (3,)):
        images = [images]
    if isinstance(images, Sized):
        validate_capture_count(len(images))
    # An iterator may decode a file for each item, so it is not read beyond the limit.
    captures = [as_image(image) for image in itertools.islice(images, MAX_CAPTURE_COUNT + 1)]
    validate_capture_count(len(captures))
    first = captures[0]
    for capture in captures[1:]:
        if sorted(capture.shape[:2]) != sorted(first.shape[:2]):
            raise InputError(
                f"the shots differ in size: {first.shape[1]}×{first.shape[0]} "
                f"and {capture.shape[1]}×{capture.shape[0]} pixels"
            )
        if capture.ndim != first.ndim:
            raise InputError("some shots are grey and some are in colour")
    captures = [np.ascontiguousarray(np.atleast_3d(capture), np.float32) for capture in captures]
    thread_map(check_finite, captures)
    return match_orientations(captures)


def validate_exposures(exposures: ArrayLike | None, capture_count: int) -> np.ndarray | None:
    """Return `exposures` as an array of `capture_count` positive numbers, or None."""
    if exposures is None:
        return None
    values = np.asarray(exposures)
    is_numeric = values.shape == (capture_count,) and values.dtype.kind in "iuf"
    if not (is_numeric and np.isfinite(values).all() and (values > 0).all()):
        raise InputError(
            f"exposures must be {capture_count} positive numbers or None, got {exposures!r}"
        )
    return values.astype(float)


def sort_by_brightness(captures: list[np.ndarray]) -> list[int]:
    """Return an order that depends on the captures alone, not on how they were listed."""
    keys = []
    for capture in captures:
        values = sample_values(capture)
        inliers = values[np.abs(values) <= compute_outlier_level(capture)]
        keys.append((inliers.mean(dtype=float), values.tobytes()))
    return sorted(range(len(captures)), key=keys.__getitem__)
