"""A simulated photographer, who looks at the current result and marks where it is most wrong."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from refsep.evaluation.stroke_simulator import (
    CELLS_PER_SIDE,
    MIN_VISIBLE_VEIL,
    convert_to_points,
    find_best_line,
)
from refsep.guided.annotations import Annotation, Clear, Stroke
from refsep.guided.annotations.grid import Grid
from refsep.guided.annotations.rasteriser import UNMARKED, rasterise_strokes
from refsep.numerics.resampling import downsample_image
from refsep.numerics.srgb import encode_srgb
from refsep.utils.arrays import compute_luminance

RADIUS_RANGE, LENGTH = (3, 7), 25  # In cells.


def simulate_correction(
    image: np.ndarray,
    ground_truth: np.ndarray,
    result: np.ndarray,
    annotations: Sequence[Annotation],
    rng: np.random.Generator,
) -> Stroke | Clear | None:
    """Return a mark on the largest unmarked error of `result`, or `None` if there is none.

    Where reflection is left it is a reflection stroke. Where too much was removed it is a clear
    mark if the photo has no reflection there, and otherwise a transmission stroke.
    """
    cell_size = max(round(max(image.shape[:2]) / CELLS_PER_SIDE), 1)
    photo, expected, actual = (
        encode_srgb(compute_luminance(downsample_image(layer, cell_size)))
        for layer in (image, ground_truth, result)
    )
    radius = rng.uniform(*RADIUS_RANGE)
    size = 2 * round(radius) + 1
    is_unmarked = (
        rasterise_strokes(annotations, Grid.from_factor(image.shape, cell_size)) == UNMARKED
    )
    # A ground truth brighter than the photo is an exposure difference, which no mark can mend.
    error = ndimage.uniform_filter((actual - np.minimum(expected, photo)) * is_unmarked, size)
    sign = np.sign(error.flat[np.abs(error).argmax()])
    if not sign:
        return None
    line = find_best_line(sign * error - np.abs(error).max() / 2, LENGTH, rng)
    points = convert_to_points(line, cell_size, image.shape, rng)
    if sign > 0:
        return Stroke(points, "reflection", radius * cell_size)
    veil = ndimage.uniform_filter(np.maximum(photo - expected, 0), size)
    if veil[*line.round().astype(int).T].max() < MIN_VISIBLE_VEIL:
        return Clear(points, radius * cell_size)
    return Stroke(points, "transmission", radius * cell_size)
