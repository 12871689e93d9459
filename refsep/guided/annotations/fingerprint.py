"""A 16×16 summary of an image that identifies it across re-encoding and resizing."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from refsep.numerics.srgb import decode_srgb, encode_srgb
from refsep.utils.arrays import compute_luminance

GRID_SIZE = 16
SAMPLES_PER_CELL = 20  # Along each axis, so the cost does not depend on the image's size.

# Thresholds on `compute_similarity`; docs/annotation-file.md gives their measurement.
MIN_COPY_SIMILARITY = 0.85
MIN_SERIES_SIMILARITY = 0.35

_SAMPLE_COUNT = GRID_SIZE * SAMPLES_PER_CELL
# Jitter by the golden ratio prevents aliasing with periodic textures such as blinds.
_SAMPLE_POSITIONS = (
    np.arange(_SAMPLE_COUNT) + (np.arange(_SAMPLE_COUNT) * 0.618034 + 0.5) % 1
) / _SAMPLE_COUNT
_MIN_LEVEL_RANGE = 1e-6
_ORIENTATION_MARGIN = 0.03
_ORIENTATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "rotated by 90°": np.rot90,
    "rotated by 180°": lambda levels: np.rot90(levels, 2),
    "rotated by 270°": lambda levels: np.rot90(levels, 3),
    "mirrored left to right": np.fliplr,
    "mirrored top to bottom": np.flipud,
    "mirrored along its diagonal": np.transpose,
    "mirrored along its antidiagonal": lambda levels: np.rot90(levels, 2).T,
}


@dataclass(frozen=True)
class Fingerprint:
    """Each cell's mean square root of luminance, quantised so that 0 is `low` and 255 is `high`."""

    cells: bytes
    low: float
    high: float

    @classmethod
    def from_image(cls, image: np.ndarray) -> Self | None:
        """The fingerprint of `image`, or None if it is constant and so identifies nothing."""
        levels = _compute_levels(_sample_pixels(image))
        low, high = float(levels.min()), float(levels.max())
        if high - low < _MIN_LEVEL_RANGE:
            return None
        cells = np.rint(255 * (levels - low) / (high - low)).astype(np.uint8)
        return cls(cells.tobytes(), float(f"{low:.5g}"), float(f"{high:.5g}"))

    @property
    def cell_array(self) -> np.ndarray:
        return np.frombuffer(self.cells, np.uint8).reshape(GRID_SIZE, GRID_SIZE).astype(np.float64)

    @property
    def levels(self) -> np.ndarray:
        return self.low + (self.high - self.low) / 255 * self.cell_array


def compute_similarity(first: Fingerprint | None, second: Fingerprint | None) -> float:
    """1 for one picture at any exposure, and about 0 for unrelated pictures."""
    if first is None or second is None:
        return float(first is second)
    return _correlate_gradients(first.cell_array, second.cell_array)


def find_reorientation(original: Fingerprint | None, other: Fingerprint | None) -> str | None:
    """Name the rotation or mirroring of `original` that matches `other` better than none does."""
    if original is None or other is None:
        return None
    similarity, name = max(
        (_correlate_gradients(transform(original.cell_array), other.cell_array), name)
        for name, transform in _ORIENTATIONS.items()
    )
    threshold = compute_similarity(original, other) + _ORIENTATION_MARGIN
    return name if similarity >= max(threshold, MIN_COPY_SIMILARITY) else None


def infer_linear_reading(original: Fingerprint, image: np.ndarray) -> bool | None:
    """If `original` and `image` differ by the sRGB curve, whether `original` is the undecoded one.

    Returns None if they do not, or if a change of exposure explains the difference as well.
    """
    samples, expected = _sample_pixels(image), original.levels
    levels = _compute_levels(samples)
    gain = np.vdot(levels, expected) / max(np.vdot(levels, levels), 1e-30)
    exposure_error = np.std(gain * levels - expected)
    for is_linear, apply_curve in ((True, encode_srgb), (False, decode_srgb)):
        residual = _compute_levels(apply_curve(samples)) - expected
        explains_level = np.abs(residual).mean() < 0.2 * np.abs(levels - expected).mean()
        if explains_level and residual.std() < exposure_error:
            return is_linear
    return None


def _sample_pixels(image: np.ndarray) -> np.ndarray:
    rows, cols = ((_SAMPLE_POSITIONS * size).astype(np.intp) for size in image.shape[:2])
    return np.array([image[row].take(cols, axis=0) for row in rows], np.float32)


def _compute_levels(samples: np.ndarray) -> np.ndarray:
    luminance = np.nan_to_num(compute_luminance(samples), posinf=0, neginf=0)
    cells = _compress(luminance).reshape(GRID_SIZE, SAMPLES_PER_CELL, GRID_SIZE, SAMPLES_PER_CELL)
    return cells.mean(axis=(1, 3), dtype=np.float64)


def _correlate_gradients(first: np.ndarray, second: np.ndarray) -> float:
    """The cosine between compressed gradients, so that no single strong edge decides it."""
    vectors = [
        _compress(np.concatenate([np.diff(cells, axis=0), np.diff(cells, axis=1)], axis=None))
        for cells in (first, second)
    ]
    return float(np.vdot(*vectors) / max(np.prod(np.linalg.norm(vectors, axis=1)), 1e-30))


def _compress(values: np.ndarray) -> np.ndarray:
    return np.copysign(np.sqrt(np.abs(values)), values)
