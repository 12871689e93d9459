"""From a model and its captures to the final layers, at any size."""

from typing import NamedTuple

import numpy as np

from refsep.polarized.denoising import denoise_layers
from refsep.polarized.model import CaptureModel
from refsep.polarized.pixel_solver import compute_unmixing_matrix, solve_rows
from refsep.polarized.surroundings import estimate_surroundings
from refsep.polarized.warping import (
    compute_downsampling_factor,
    downsample_whole_blocks,
)
from refsep.utils.kernels import compile_kernel
from refsep.utils.parallel import make_chunk_slices, thread_map
from refsep.utils.progress import Progress, ignore_progress

CHUNK_PIXELS = 65_536
CHUNK_BATCH_SIZE = 32
OVERVIEW_PIXELS = 20_000
MAX_BRIGHTENING = 4.0


class Solution(NamedTuple):
    transmission: np.ndarray
    reflection: np.ndarray
    brightening: float  # the factor by which the transmission exceeds the model's


def solve_layers(
    model: CaptureModel, captures: list[np.ndarray], progress: Progress = ignore_progress
) -> Solution:
    """Return both layers of `(rows, cols, channels)` captures."""
    rows, cols, _ = captures[0].shape
    reference, overview = _solve_overview(model, captures, np.full(len(captures), np.inf))
    brightening = 1.0 if model.is_fallback else _compute_brightening(reference, overview[0])
    if model.uses_priors and np.isfinite(model.saturation_levels).any():
        _, overview = _solve_overview(model, captures, model.saturation_levels)
    surroundings = estimate_surroundings(overview, model.mixing)
    layers = np.empty((2, *captures[0].shape), np.float32)

    def solve_chunk(row_slice: slice) -> None:
        _, layers[:, row_slice] = solve_rows(model, captures, row_slice, surroundings)

    row_slices = make_chunk_slices(rows, max(1, CHUNK_PIXELS // cols))
    for batch in make_chunk_slices(len(row_slices), CHUNK_BATCH_SIZE):
        thread_map(solve_chunk, row_slices[batch])
        progress(0.4 * batch.stop / len(row_slices))

    if model.uses_priors and not model.is_fallback:
        layers = denoise_layers(
            layers,
            model.mixing,
            compute_unmixing_matrix(model),
            model.outlier_level**model.gamma,
            lambda fraction: progress(0.4 + 0.55 * fraction),
        )
    transmitted, reflected = model.mixing[model.min_reflection_index]

    def finish_chunk(row_slice: slice) -> None:
        transmission, reflection = layers[:, row_slice]
        if model.uses_priors:
            _clip_layers(transmission.ravel(), reflection.ravel(), reflected / transmitted)
        transmission *= np.float32(brightening)

    thread_map(finish_chunk, row_slices)
    progress(1.0)
    return Solution(layers[0], layers[1], brightening)


def _solve_overview(
    model: CaptureModel, captures: list[np.ndarray], saturation_levels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return small copies of the least reflective capture and the layers; NaN where unknown."""
    factor = compute_downsampling_factor(captures[0].shape, OVERVIEW_PIXELS)
    levels = np.minimum(saturation_levels, model.outlier_level)
    small = [
        downsample_whole_blocks(capture, factor, level)
        for capture, level in zip(captures, levels, strict=True)
    ]
    linear_values, layers = solve_rows(model.downsample(factor), small)
    if model.uses_priors:
        transmitted, reflected = model.mixing[model.min_reflection_index]
        _clip_layers(layers[0].ravel(), layers[1].ravel(), reflected / transmitted)
    return linear_values[model.min_reflection_index], layers


@compile_kernel
def _clip_layers(transmission: np.ndarray, reflection: np.ndarray, crosstalk: float) -> None:
    """Make both layers non-negative in place, except for a capture's own negative values."""
    weight, zero = np.float32(crosstalk), np.float32(0)
    for index in range(len(transmission)):
        value = transmission[index] + weight * reflection[index]
        if reflection[index] < 0:
            transmission[index], reflection[index] = value, zero
        if transmission[index] < min(value, zero):
            transmission[index] = min(value, zero)


def _compute_brightening(capture: np.ndarray, transmission: np.ndarray) -> float:
    """Return the gain that restores the capture's mean, unless highlights would exceed its own."""
    known = np.isfinite(transmission) & np.isfinite(capture)
    capture, transmission = capture[known], transmission[known]
    if not known.any() or transmission.mean() <= 0:
        return 1.0
    to_mean = capture.mean() / transmission.mean()
    to_highlights = capture.max() / max(np.percentile(transmission, 99.9), transmission.mean())
    return float(np.clip(min(to_mean, to_highlights), 1, MAX_BRIGHTENING))
