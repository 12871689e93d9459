"""Mapping annotations onto a resized copy of their image."""

import math
from dataclasses import replace

import numpy as np

from refsep.guided.annotations.types import (
    Annotation,
    BrushAnnotation,
    PatchAnnotation,
    Pick,
    get_patch_slices,
)
from refsep.prior.patches import PATCH_SIZE


def scale_annotation(
    annotation: Annotation, source_shape: tuple[int, int], target_shape: tuple[int, int]
) -> Annotation:
    """`annotation` in the pixels of an image resized from `source_shape` to `target_shape`.

    A pick's size becomes the nearest valid one. It needs `refit_pick` afterwards.
    """
    scales = np.divide(target_shape, source_shape)
    scale = math.sqrt(scales.prod())
    last_pixel = np.subtract(target_shape, 1)
    if isinstance(annotation, BrushAnnotation):
        points = np.clip((np.array(annotation.points) + 0.5) * scales - 0.5, -0.5, last_pixel + 0.5)
        return replace(annotation, points=points.tolist(), radius=annotation.radius * scale)
    if not isinstance(annotation, PatchAnnotation):
        return annotation

    exponent = min(round(math.log2(annotation.size * scale)), int(math.log2(min(target_shape))))
    size = max(2**exponent, PATCH_SIZE)
    source = get_patch_slices(source_shape, annotation.row, annotation.col, annotation.size)
    source_bounds = np.array([(span.start, span.stop) for span in source]) * scales[:, None]
    row, col = np.clip(np.rint(source_bounds.mean(axis=1) - 1), 0, last_pixel).astype(int).tolist()
    scaled = replace(annotation, row=row, col=col, size=size)
    if not isinstance(scaled, Pick):
        return scaled

    row_weights, col_weights = (
        _compute_overlap_weights(start, stop, span)
        for (start, stop), span in zip(
            source_bounds, get_patch_slices(target_shape, row, col, size), strict=True
        )
    )
    transmission, reflection = (
        row_weights @ layer @ col_weights.T for layer in (scaled.transmission, scaled.reflection)
    )
    scaled = replace(
        scaled,
        transmission=transmission - transmission.mean(),
        reflection=reflection - reflection.mean(),
    )
    # The components describe the original square, which a pick of the minimum size may far exceed.
    keeps_components = size < 1.5 * annotation.size * scale
    return scaled if keeps_components else replace(scaled, components=None, prior_hash=None)


def _compute_overlap_weights(start: float, stop: float, target: slice) -> np.ndarray:
    """The fraction of each of `target`'s 8 cells that each of 8 cells in `start:stop` covers."""
    source_edges = np.linspace(start, stop, PATCH_SIZE + 1)
    target_edges = np.linspace(target.start, target.stop, PATCH_SIZE + 1)
    overlaps = np.diff(np.clip(source_edges, target_edges[:-1, None], target_edges[1:, None]))
    return overlaps / np.diff(target_edges)[:, None]
