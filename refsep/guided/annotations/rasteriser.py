"""Rasterising annotations on any grid, in time proportional to the area that they cover."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from refsep.guided.annotations.footprint import compute_footprint
from refsep.guided.annotations.grid import Grid
from refsep.guided.annotations.types import (
    Annotation,
    BrushAnnotation,
    Clear,
    Inpaint,
    Pick,
    Stroke,
)
from refsep.numerics.gradients import compute_gradient_magnitude
from refsep.prior.patches import PATCH_SIZE
from refsep.utils.kernels import compile_kernel

UNMARKED, TRANSMISSION, REFLECTION, CLEAR, INPAINT = range(5)


class Guidance(NamedTuple):
    """Annotations as `(..., rows, cols)` maps on `grid`. Overlapping picks are averaged.

    A direction axis is `(dy, dx)`, the forward differences. A layer axis is
    `(transmission, reflection)`.
    """

    coverage: np.ndarray  # (direction,) the summed weight of the picks that give this difference
    gradients: np.ndarray  # (layer, direction)
    contrasts: np.ndarray  # (layer,) gradient magnitudes, also of a pick inside one pixel
    octaves: np.ndarray  # log2 of the picks' cell size in grid pixels, at least 0
    label_map: np.ndarray  # see `rasterise_strokes`
    picks: Sequence[Pick]
    grid: Grid

    def stack_planes(self) -> np.ndarray:
        """Return the 12 float32 planes that a network reads."""
        masks = [self.label_map == label for label in (TRANSMISSION, REFLECTION, CLEAR)]
        planes = [self.coverage, *self.gradients, self.contrasts, [self.octaves], masks]
        return np.concatenate(planes, dtype=np.float32)

    def get_stroke_mask(self) -> np.ndarray:
        """Return where a stroke assigns the edges to a layer: any label but `INPAINT`."""
        return (self.label_map != UNMARKED) & (self.label_map != INPAINT)


def rasterise_annotations(annotations: Sequence[Annotation], grid: Grid) -> Guidance:
    """Return the picks and strokes among `annotations` as maps on `grid`."""
    picks = [pick for pick in annotations if isinstance(pick, Pick)]
    means, weights = np.zeros((7, *grid.shape), np.float32), np.zeros((3, *grid.shape), np.float32)
    if picks:
        layers = np.array([(pick.transmission, pick.reflection) for pick in picks])
        patches = np.concatenate([layers, compute_gradient_magnitude(layers)], axis=1)
        min_size = PATCH_SIZE * math.sqrt(math.prod(grid.pixel_size))
        for pick, pick_patches in zip(picks, patches, strict=True):
            footprint, cell_size = compute_footprint(pick, grid), max(pick.size / min_size, 1.0)
            corner = footprint.rows.start, footprint.cols.start
            _add_pick(means, weights, footprint.resample(pick_patches), *corner, cell_size)
    gradients, label_map = (
        means[:4].reshape(2, 2, *grid.shape),
        rasterise_strokes(annotations, grid),
    )
    return Guidance(weights[:2], gradients, means[4:6], means[6], label_map, picks, grid)


def rasterise_strokes(annotations: Iterable[Annotation], grid: Grid) -> np.ndarray:
    """Return a uint8 map on `grid` of the label of the last stroke over each pixel."""
    label_map = np.zeros(grid.shape, np.uint8)
    strokes = [stroke for stroke in annotations if isinstance(stroke, BrushAnnotation)]
    if not strokes:
        return label_map
    # The unit is the height of a grid pixel, and the origin is the centre of the first one.
    row_size, col_size = grid.pixel_size
    aspect_ratio = col_size / row_size
    origin = (np.array(grid.origin) + 0.5) * (1, aspect_ratio)
    # Half of a pixel's diagonal: the thinnest line still covers every pixel that it crosses.
    min_radius = math.hypot(1, aspect_ratio) / 2 + 1e-4
    max_radius = max(sum(grid.image_shape) / row_size, min_radius)
    for stroke in strokes:
        points = (np.array(stroke.points) + 0.5) / row_size - origin
        radius = min(max(stroke.radius / row_size, min_radius), max_radius)
        _draw_polyline(label_map, points, radius, aspect_ratio, _get_label(stroke))
    return label_map


def _get_label(stroke: BrushAnnotation) -> int:
    match stroke:
        case Clear():
            return CLEAR
        case Inpaint():
            return INPAINT
        case Stroke():
            return REFLECTION if stroke.layer == "reflection" else TRANSMISSION


@compile_kernel(error_model="numpy")
def _add_pick(
    means: np.ndarray,
    weights: np.ndarray,
    values: np.ndarray,
    top: int,
    left: int,
    cell_size: float,
) -> None:
    """Update the running means of four gradients, two contrasts and the octave.

    `weights` holds the summed weights of `dy`, of `dx` and of the pixel. `values` holds both layers
    and their gradient magnitudes, starting at `(top, left)`.
    """
    height, width = values.shape[1:]
    weight, octave = 1 / cell_size**2, math.log2(cell_size)
    for y in range(max(-top, 0), min(height, means.shape[1] - top)):
        for x in range(max(-left, 0), min(width, means.shape[2] - left)):
            row, col = top + y, left + x
            for direction in range(2):
                next_y, next_x = y + 1 - direction, x + direction
                if next_y < height and next_x < width:
                    weights[direction, row, col] += weight
                    step = weight / weights[direction, row, col]
                    for layer in range(2):
                        plane = 2 * layer + direction
                        difference = values[layer, next_y, next_x] - values[layer, y, x]
                        means[plane, row, col] += step * (difference - means[plane, row, col])
            weights[2, row, col] += weight
            step = weight / weights[2, row, col]
            for plane in range(4, 7):
                value = values[plane - 2, y, x] / cell_size if plane < 6 else octave
                means[plane, row, col] += step * (value - means[plane, row, col])


@compile_kernel(error_model="numpy")
def _draw_polyline(
    label_map: np.ndarray, points: np.ndarray, radius: float, aspect_ratio: float, label: int
) -> None:
    """Fill each segment's capsule. It is convex, so it meets a row in one interval."""
    radius += 1e-9
    for index in range(max(len(points) - 1, 1)):
        end = min(index + 1, len(points) - 1)
        y0, x0, y1, x1 = points[index, 0], points[index, 1], points[end, 0], points[end, 1]
        dy, dx = y1 - y0, x1 - x0
        normal_y = radius * dx / max(math.hypot(dy, dx), 1e-12)
        first_row = max(math.ceil(min(y0, y1) - radius), 0)
        for row in range(first_row, min(math.floor(max(y0, y1) + radius) + 1, len(label_map))):
            left, right = math.inf, -math.inf
            # Each end of the interval is on the disc around the point where the row meets a
            # straight side of the capsule, or else around an end point.
            for side in (-1.0, 1.0):
                position = (row - y0 + side * normal_y) / dy if dy else side
                position = min(max(position, 0.0), 1.0)
                squared_width = radius * radius - (row - y0 - position * dy) ** 2
                half_width = math.sqrt(max(squared_width, 0.0))
                left = min(left, x0 + position * dx - half_width)
                right = max(right, x0 + position * dx + half_width)
            stop = min(math.floor(right / aspect_ratio) + 1, label_map.shape[1])
            for col in range(max(math.ceil(left / aspect_ratio), 0), stop):
                label_map[row, np.uint64(col)] = label
