"""Stage: how exactly captures from a shaken camera are aligned."""

import numpy as np
from skimage import transform

from refsep.evaluation import bsds
from refsep.evaluation.config import load_config
from refsep.evaluation.polarizer_camera import sample_photo_pairs, simulate_captures
from refsep.evaluation.project import write_metrics
from refsep.experiments.polarizer.config import HandHeldConfig
from refsep.polarized.captures import validate_captures
from refsep.polarized.working_set import build_working_set


def main() -> None:
    config = load_config("polarizer.hand_held", HandHeldConfig)
    rng = np.random.default_rng(config.seed)
    pairs = sample_photo_pairs(bsds.load_photos(config.split), config.count, config.seed)
    errors = [_compute_corner_error(sources, config, rng) for sources in pairs]
    metrics = {"pairs": len(errors), "median": np.median(errors), "largest": max(errors)}
    write_metrics("polarizer_hand_held", metrics)


def _compute_corner_error(
    sources: np.ndarray, config: HandHeldConfig, rng: np.random.Generator
) -> float:
    """The distance, in pixels, by which the worst corner of the frame is misaligned."""
    linear_values = np.tensordot(config.mixing, sources, 1)
    size = np.array(linear_values.shape[:0:-1])
    corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * (size - 1)
    rotation = transform.EuclideanTransform(
        rotation=np.radians(rng.uniform(-1, 1) * config.degrees),
        translation=size / 2 + rng.uniform(-1, 1, 2) * config.shift,
    )
    tilted = rotation(corners - size / 2) + rng.uniform(-1, 1, (4, 2)) * config.tilt
    shake = transform.ProjectiveTransform.from_estimate(corners, tilted)
    linear_values[1] = transform.warp(linear_values[1], shake.inverse, order=3)

    homography = build_working_set(
        validate_captures(simulate_captures(linear_values, config.camera, rng))
    ).homographies[1]
    # scikit-image counts (x, y) from a pixel's centre, and we (row, col) from its corner.
    prediction = transform.matrix_transform(corners[:, ::-1] + 0.5, homography)[:, ::-1] - 0.5
    return float(np.linalg.norm(prediction - tilted, axis=1).max())
