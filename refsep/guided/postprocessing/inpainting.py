"""Filling `Inpaint` marks with patches from nearby, joined in the gradient domain.

Sources are chosen and joined at the working size. A finer grid adds only the sources' detail, so
the export shows what the preview did.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from refsep.guided.annotations import Annotation, Inpaint
from refsep.guided.annotations.grid import Grid
from refsep.guided.annotations.rasteriser import INPAINT, rasterise_strokes
from refsep.guided.postprocessing.compositing import (
    integrate_gradients,
    interpolate_into_mask,
)
from refsep.guided.postprocessing.patch_match import find_source_offsets
from refsep.numerics.gradients import compute_forward_differences
from refsep.numerics.resampling import Window, downsample_image, upsample_image
from refsep.numerics.windows import (
    expand_window,
    get_full_window,
    get_relative_window,
    shift_window,
)
from refsep.utils.parallel import thread_map

BORDER = 4  # Unmarked working pixels around a hole, in its window.
LOG_OFFSET = 0.005
SOURCE_MARGIN = 2  # The reach of cubic interpolation. It must not exceed the patches' radius.


class Hole(NamedTuple):
    """A connected region with its border, and where its pixels come from, in working pixels."""

    window: Window
    source_window: Window
    # For each pixel of `window`, its source's row and column in `source_window`. `None` if there
    # are no sources, and the fill is smooth.
    source_indices: np.ndarray | None

    def list_windows(self, scale: int, shape: tuple[int, ...]) -> list[Window]:
        """Return the hole's window, then its sources', magnified by `scale` within `shape`."""
        return [
            expand_window(
                [slice(span.start * scale, span.stop * scale) for span in spans], 0, shape
            )
            for spans in (self.window, self.source_window)
        ]


def find_holes(image: np.ndarray, annotations: Sequence[Annotation], grid: Grid) -> list[Hole]:
    """Return the holes of `image` on the working `grid`, with sources for every resolution."""
    # Marks that a later stroke hides still count: on a finer grid a part of them may show.
    mask = rasterise_strokes([mark for mark in annotations if isinstance(mark, Inpaint)], grid) > 0
    mask = ndimage.maximum_filter(mask, 3)  # Adds the pixels that a mark covers in part.
    # Holes whose windows touch are filled as one.
    boxes = np.zeros_like(mask)
    for region in ndimage.find_objects(ndimage.label(mask)[0]):
        boxes[expand_window(region, BORDER, mask.shape)] = True
    windows = ndimage.find_objects(ndimage.label(boxes)[0])
    values = np.sqrt(np.maximum(np.atleast_3d(image), 0), dtype=np.float32)  # Near perceptual.
    return thread_map(lambda window: _make_hole(values, mask, window), windows)


def fill_holes(
    transmission: np.ndarray,
    holes: Sequence[Hole],
    annotations: Sequence[Annotation],
    grid: Grid,
    scale: int,
) -> None:
    """Fill `holes` in `transmission`, which lies on `grid` and contains all of their windows."""
    outer = shift_window(get_full_window(grid.shape), *grid.origin)

    def compute_values(hole: Hole) -> tuple[Window, np.ndarray, np.ndarray] | None:
        windows = hole.list_windows(scale, (outer[0].stop, outer[1].stop))
        window, source_window = (get_relative_window(window, outer) for window in windows)
        mask = rasterise_strokes(annotations, grid.crop(window)) == INPAINT
        if mask.all() or not mask.any():
            return None
        target, source = transmission[window], transmission[source_window]
        logarithms = _compute_fill(target, mask, source, hole.source_indices, scale)[mask]
        return window, mask, np.maximum(LOG_OFFSET * np.expm1(logarithms), 0)

    # Holes do not see each other's fills, so a window of the result needs only its own holes.
    for window, mask, values in filter(None, thread_map(compute_values, holes)):
        np.atleast_3d(transmission)[window][mask] = values


def _make_hole(values: np.ndarray, mask: np.ndarray, window: Window) -> Hole:
    offsets = find_source_offsets(values, mask, window)
    if offsets is None:
        return Hole(window, window, None)
    indices = np.mgrid[window] + np.moveaxis(offsets, 2, 0)
    used = indices[:, ndimage.maximum_filter(mask[window], 3)]
    first, last = used.min(axis=1, keepdims=True), used.max(axis=1, keepdims=True)
    bounds = [slice(int(start), int(stop) + 1) for start, stop in np.hstack([first, last])]
    source_window = expand_window(bounds, SOURCE_MARGIN, mask.shape)
    indices = indices.clip(first[..., None], last[..., None]) - first[..., None] + SOURCE_MARGIN
    return Hole(window, source_window, indices)


def _compute_fill(
    target: np.ndarray,
    mask: np.ndarray,
    source: np.ndarray,
    source_indices: np.ndarray | None,
    scale: int,
) -> np.ndarray:
    """Return the logarithms for `mask` in `target`, which is `scale` times the working size."""
    reduced_mask = downsample_image(mask, scale) > 0
    planes = np.moveaxis(_compute_logarithm(downsample_image(target, scale)), 2, 0)
    detail: np.ndarray | float = 0.0
    if source_indices is None:
        planes = interpolate_into_mask(planes, reduced_mask)
    else:
        rows, cols = source_indices
        reduced_source = _compute_logarithm(downsample_image(source, scale))
        source_planes = np.moveaxis(reduced_source, 2, 0)
        composite = np.where(reduced_mask, source_planes[:, rows, cols], planes)
        gradients = compute_forward_differences(source_planes)[..., rows, cols]
        planes = integrate_gradients(composite, gradients, reduced_mask)
        if scale > 1:
            residual = _compute_logarithm(source) - upsample_image(
                reduced_source, source.shape, scale
            )
            blocks = residual.reshape(len(reduced_source), scale, -1, scale, len(planes))
            copied = (
                blocks[rows, :, cols].swapaxes(1, 2).reshape(len(rows) * scale, -1, len(planes))
            )
            detail = copied[: mask.shape[0], : mask.shape[1]]
    fill = np.moveaxis(planes, 0, 2)
    return fill if scale == 1 else upsample_image(fill, mask.shape, scale) + detail


def _compute_logarithm(image: np.ndarray) -> np.ndarray:
    """Logarithms make the correction at a seam a gain, which never pushes shadows to black."""
    return np.log1p(np.maximum(np.atleast_3d(image), 0) / LOG_OFFSET, dtype=np.float32)
