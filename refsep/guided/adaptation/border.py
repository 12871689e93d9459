"""The thin dark border that aligning, rotating or scanning leaves around a photo.

It belongs to neither layer but is the strongest edge. Assigned to the reflection, it would darken
everything that it encloses.
"""

import copy
import dataclasses

import numpy as np

from refsep.guided.annotations import Pick, get_patch_slices
from refsep.guided.photo import Photo
from refsep.guided.task import SeparationTask
from refsep.utils.arrays import MIN_SIDE, compute_luminance

MAX_BORDER_WIDTH = 3  # In pixels of the working copy.
# A border line is darker than this multiple of the interior, along this fraction of its length.
MAX_LUMINANCE_RATIO, MIN_LENGTH_FRACTION = 0.7, 0.6


def find_interior(photo: Photo) -> tuple[slice, slice]:
    """Return the rows and columns of the working copy that are not border."""
    rows, cols = photo.working.shape[:2]
    if min(rows, cols) < 4 * MIN_SIDE:
        return slice(0, rows), slice(0, cols)
    top, right, bottom, left = (_measure_top_border(np.rot90(photo.working, k)) for k in range(4))
    return slice(top, rows - bottom), slice(left, cols - right)


def overlaps_border(
    photo: Photo, interior: tuple[slice, slice], row: int, col: int, size: int
) -> bool:
    """Return whether the patch at `(row, col, size)` extends outside `interior`."""
    spans = get_patch_slices(photo.image.shape, row, col, size)
    return any(
        span.start < inner.start * photo.factor or span.stop > inner.stop * photo.factor
        for span, inner in zip(spans, interior, strict=True)
    )


def remove_border(task: SeparationTask) -> SeparationTask:
    """Return `task` with the interior extended over the border, and no picks that overlap it."""
    photo, interior = copy.copy(task.photo), find_interior(task.photo)
    widths = [
        (inner.start, length - inner.stop)
        for inner, length in zip(interior, photo.working.shape, strict=False)
    ]
    if not np.any(widths):
        return task
    photo.working = np.pad(photo.working[interior], [*widths, (0, 0)][: photo.working.ndim], "edge")
    annotations = [
        annotation
        for annotation in task.annotations
        if not isinstance(annotation, Pick)
        or not overlaps_border(photo, interior, annotation.row, annotation.col, annotation.size)
    ]
    return dataclasses.replace(task, photo=photo, annotations=annotations)


def _measure_top_border(image: np.ndarray) -> int:
    lines = compute_luminance(image[: MAX_BORDER_WIDTH + 1])
    dark_fractions = (lines[:-1] < MAX_LUMINANCE_RATIO * lines[-1]).mean(axis=1)
    return int((dark_fractions > MIN_LENGTH_FRACTION).cumprod().sum())
