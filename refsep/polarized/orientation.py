"""Undoing quarter turns and mirrors between captures.

A camera that points down records arbitrary orientation tags, and a camera may be rotated in place
of its polarizer. The pixels show the relative orientation in both cases.
"""

import numpy as np

from refsep.polarized.alignment import (
    COARSEST_SIZE,
    MIN_IMAGE_SIZE,
    build_pyramid,
    search_coarse_homography,
)
from refsep.polarized.levels import compute_outlier_level, suppress_outliers
from refsep.polarized.warping import compute_downsampling_factor, downsample_whole_blocks

# (quarter turns, mirrored), the identity first.
ORIENTATIONS = [
    (turn_count, is_mirrored) for is_mirrored in (False, True) for turn_count in range(4)
]
# Above this correlation of edges, the given orientation is accepted without trying the others.
CERTAIN_CORRELATION = 0.5
# A symmetric scene keeps its given orientation unless another one is better by this factor.
MIN_IMPROVEMENT = 1.3


def match_orientations(captures: list[np.ndarray]) -> list[np.ndarray]:
    """Return each capture in the orientation in which its edges best match the first one's."""
    reference = _make_thumbnail(captures[0])
    matched = [captures[0]]
    for capture in captures[1:]:
        candidates = [
            orientation
            for orientation in ORIENTATIONS
            if _orient_image(capture, *orientation).shape == captures[0].shape
        ]
        best = candidates[0]
        if min(capture.shape[:2]) >= MIN_IMAGE_SIZE:
            best = _find_orientation(reference, _make_thumbnail(capture), candidates)
        matched.append(np.ascontiguousarray(_orient_image(capture, *best)))
    return matched


def _find_orientation(
    reference: np.ndarray, thumbnail: np.ndarray, candidates: list[tuple[int, bool]]
) -> tuple[int, bool]:
    scores = []
    for orientation in candidates:
        oriented = np.ascontiguousarray(_orient_image(thumbnail, *orientation))
        scores.append(search_coarse_homography(reference, oriented)[1])
        if orientation == ORIENTATIONS[0]:
            if scores[0] > CERTAIN_CORRELATION:
                return orientation
            scores[0] *= MIN_IMPROVEMENT
    return candidates[int(np.argmax(scores))]


def _orient_image(image: np.ndarray, turn_count: int, is_mirrored: bool) -> np.ndarray:
    return np.rot90(image[:, ::-1] if is_mirrored else image, turn_count)


def _make_thumbnail(capture: np.ndarray) -> np.ndarray:
    small = downsample_whole_blocks(
        capture, compute_downsampling_factor(capture.shape, 4 * COARSEST_SIZE**2)
    )
    return build_pyramid(suppress_outliers(small, compute_outlier_level(capture)))[-1]
