"""The network for sums of two identically distributed grey layers.

It predicts a screened Poisson problem, whose solution is the reflection.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from refsep.guided.annotations.grid import Grid
from refsep.guided.annotations.rasteriser import Guidance, rasterise_annotations
from refsep.guided.annotations.transforms import rotate_planes
from refsep.guided.annotations.types import Annotation
from refsep.guided.learned.session import load_session
from refsep.guided.learned.sum_inputs import SumInputs, stack_inputs
from refsep.numerics.screened_poisson import ScreenedPoissonProblem
from refsep.utils.parallel import make_chunk_slices
from refsep.utils.paths import PRETRAINED_DIRECTORY

WEIGHTS_PATH = PRETRAINED_DIRECTORY / "sums.onnx"
MAX_LEVEL = 2  # The network was trained on sums of two layers between 0 and 1.
# A sum gets as many passes as fit into this many pixels, within this range.
PIXEL_BUDGET, PASS_COUNT_RANGE = 400_000, (2, 4)
BATCH_PIXEL_COUNT = 16_000
SOLVER_TOLERANCE = 3e-4  # The RMS of the last update. A tenth of it gains under 0.01 dB.
# The network needs 2 kB per pixel, so it processes a larger image in overlapping tiles.
TILE_SIZE, TILE_MARGIN = 512, 16


class SumEstimate(NamedTuple):
    """The results for a stack of sums, each of shape `(image_count, rows, cols)`."""

    reflection: np.ndarray  # It has half of its sum's mean.
    uncertainty: np.ndarray  # Its mean over a patch is the log error variance, plus a constant.


def propagate_sum(grey: np.ndarray, guidance: Guidance) -> np.ndarray:
    """Return the second of the two layers that sum to `grey`, with half of its mean."""
    return estimate_layers(grey[None], [guidance]).reflection[0]


def separate_sums(
    images: np.ndarray, annotation_lists: Sequence[Sequence[Annotation]]
) -> SumEstimate:
    """Separate `(image_count, rows, cols)` sums. Small ones are batched, which is faster."""
    grid, estimates = Grid.from_factor(images.shape[1:]), []
    for chunk in make_chunk_slices(len(images), math.ceil(BATCH_PIXEL_COUNT / images[0].size)):
        guidances = [rasterise_annotations(items, grid) for items in annotation_lists[chunk]]
        estimates.append(estimate_layers(images[chunk], guidances))
    return SumEstimate(*map(np.concatenate, zip(*estimates, strict=True)))


def estimate_layers(images: np.ndarray, guidances: Sequence[Guidance]) -> SumEstimate:
    """Run all passes on one batch of sums.

    Each pass refines the previous one, rotated by 90° and with the layers swapped, so that it does
    not repeat the same errors.
    """
    scales = np.maximum(np.quantile(images[:, ::4, ::4], 0.99, axis=(1, 2)) / MAX_LEVEL, 1)
    batch = list(map(SumInputs.from_guidance, images, guidances, scales.tolist(), strict=True))
    pass_count = int(np.clip(PIXEL_BUDGET // images[0].size, *PASS_COUNT_RANGE))
    layer, uncertainty = _run_pass(batch, None)
    for _ in range(pass_count - 1):
        batch = [inputs.rotate_and_swap() for inputs in batch]
        previous = np.stack([inputs.image for inputs in batch]) - rotate_planes(layer)
        layer, uncertainty = _run_pass(batch, previous)
    layer, uncertainty = (rotate_planes(x[:, 0], 1 - pass_count) for x in (layer, uncertainty))
    layer *= scales[:, None, None]
    reflection = layer if pass_count % 2 else images - layer
    reflection += (images / 2 - reflection).mean(axis=(1, 2), keepdims=True, dtype=np.float64)
    return SumEstimate(reflection, uncertainty)


def _run_pass(
    batch: Sequence[SumInputs], previous: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the second layer and its uncertainty, each `(image_count, 1, rows, cols)`."""
    shape = batch[0].image.shape[1:]
    outputs = [np.empty((len(batch), count, *shape), np.float32) for count in (2, 2, 1, 1, 1)]
    is_warm = np.array([previous is not None], np.float32)
    for (rows, tile_rows, kept_rows), (cols, tile_cols, kept_cols) in itertools.product(
        *map(_make_tile_slices, shape)
    ):
        feed = stack_inputs([inputs.crop(tile_rows, tile_cols) for inputs in batch])
        feed["is_warm"] = is_warm
        feed["previous"] = (
            np.zeros_like(feed["image"])
            if previous is None
            else np.ascontiguousarray(previous[..., tile_rows, tile_cols])
        )
        for output, tile in zip(outputs, load_session(WEIGHTS_PATH).run(None, feed), strict=True):
            output[..., rows, cols] = tile[..., kept_rows, kept_cols]
    gradient_targets, gradient_weights, data_targets, data_weights, uncertainty = outputs
    layer = (data_targets if previous is None else previous).copy()
    for index, initial in enumerate(layer):
        gradient_terms = gradient_targets[index, :, None], gradient_weights[index]
        problem = ScreenedPoissonProblem(
            *gradient_terms, data_targets[index], data_weights[index, 0]
        )
        layer[index] = problem.solve(initial, SOLVER_TOLERANCE)
    return layer, uncertainty


def _make_tile_slices(length: int) -> list[tuple[slice, slice, slice]]:
    """For equal tiles along an axis: each span, that with margins, and the span within that."""
    tiles = []
    for span in make_chunk_slices(length, math.ceil(length / math.ceil(length / TILE_SIZE))):
        start = max(span.start - TILE_MARGIN, 0)
        kept = slice(span.start - start, span.stop - start)
        tiles.append((span, slice(start, span.stop + TILE_MARGIN), kept))
    return tiles
