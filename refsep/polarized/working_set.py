"""The small aligned copies of the captures that the estimators read."""

import itertools
from typing import NamedTuple

import numpy as np

from refsep.polarized.alignment import estimate_homography
from refsep.polarized.levels import (
    compute_outlier_level,
    detect_saturation_level,
    suppress_outliers,
)
from refsep.polarized.model import CaptureModel
from refsep.polarized.warping import (
    compute_downsampling_factor,
    downsample_whole_blocks,
    scale_homography,
    warp_image,
)
from refsep.utils.errors import InputError
from refsep.utils.parallel import thread_map

WORKING_PIXELS = 800_000
THUMBNAIL_PIXELS = 2_500
BLACK_FRACTION = 0.001
MIN_DIFFERENCE = 0.04
MIN_EDGE_CORRELATION = 0.15


class WorkingSet(NamedTuple):
    """Captures downsampled and warped onto the first."""

    images: np.ndarray  # (captures, rows, cols, channels); NaN if clipped, black or out of frame
    homographies: np.ndarray  # (captures, 3, 3), in the pixels of the full-sized captures
    saturation_levels: np.ndarray  # (captures,)
    outlier_level: float

    def build_model(
        self, mixing_polynomials: np.ndarray, gamma: float, *, uses_priors: bool
    ) -> CaptureModel:
        """Return the model of these captures with this mixing and one white balance."""
        channel_gains = np.ones((len(self.images), self.images.shape[3]))
        return CaptureModel(
            mixing_polynomials,
            gamma,
            self.homographies,
            channel_gains,
            self.saturation_levels,
            self.outlier_level,
            uses_priors,
        )


def build_working_set(captures: list[np.ndarray]) -> WorkingSet:
    """Downsample the captures, mask their unusable pixels, and align them with the first."""
    factor = compute_downsampling_factor(captures[0].shape, WORKING_PIXELS)
    outlier_level = max(map(compute_outlier_level, captures))
    saturation_levels = np.array(
        [detect_saturation_level(capture, outlier_level) for capture in captures]
    )

    def downsample_and_mask(index: int) -> np.ndarray:
        small = downsample_whole_blocks(captures[index], factor, saturation_levels[index])
        small = suppress_outliers(small, outlier_level)
        level = np.abs(small) @ np.ones(small.shape[2], np.float32)
        is_usable = level > BLACK_FRACTION * np.nan_to_num(level).max()
        return np.where(is_usable[..., None], small, np.float32(np.nan))

    small = thread_map(downsample_and_mask, range(len(captures)))
    estimates = thread_map(lambda image: estimate_homography(small[0], image), small[1:])
    homographies = np.array([np.eye(3), *estimates])
    images = np.stack(list(map(warp_image, small, homographies, strict=True)))
    if np.isfinite(images[..., 0]).all(axis=0).sum() < 32:
        raise InputError("the shots are blank, black or clipped nearly everywhere")
    return WorkingSet(
        images, scale_homography(homographies, factor), saturation_levels, outlier_level
    )


def find_most_different_pair(images: np.ndarray) -> tuple[int, int] | None:
    """Return the two images that a gain per channel matches worst; None if it matches all."""
    factor = compute_downsampling_factor(images.shape[1:], THUMBNAIL_PIXELS)
    known = np.isfinite(images).all(axis=0)
    small = np.array(
        [downsample_whole_blocks(np.where(known, image, 0), factor) for image in images], float
    )
    small *= np.linalg.norm(small[0], axis=(0, 1)) / (
        np.linalg.norm(small, axis=(1, 2), keepdims=True) + 1e-30
    )
    thumbnails = small.mean(axis=3).reshape(len(images), -1)
    thumbnails /= np.linalg.norm(thumbnails, axis=1, keepdims=True) + 1e-30
    cosines = thumbnails @ thumbnails.T
    pairs = itertools.combinations(range(len(images)), 2)
    first, second = min(pairs, key=lambda pair: abs(cosines[pair]))
    difference = thumbnails[second] - cosines[first, second] * thumbnails[first]
    if np.abs(difference).max() <= MIN_DIFFERENCE * thumbnails[first].std() + 1e-9:
        return None
    return first, second


def check_same_scene(images: np.ndarray) -> None:
    """Raise `InputError` unless each aligned image shares edges with the first."""
    if any(
        compute_edge_correlation(images[0], image) < MIN_EDGE_CORRELATION for image in images[1:]
    ):
        raise InputError(
            "the shots do not show the same scene, or the camera moved too far between them"
        )


def compute_edge_correlation(first: np.ndarray, second: np.ndarray) -> float:
    """The correlation of two images' gradients, compressed so that all edges count alike."""
    factor = compute_downsampling_factor(first.shape, 40_000)
    grey = np.array(
        [downsample_whole_blocks(image, factor).mean(axis=2) for image in (first, second)]
    )
    gradients = np.hstack([np.diff(grey, axis=axis).reshape(2, -1) for axis in (1, 2)])
    gradients = gradients[:, np.isfinite(gradients).all(axis=0)]
    if not gradients.size:
        return 0.0
    one, other = np.tanh(gradients / (2 * np.abs(gradients).mean(axis=1, keepdims=True) + 1e-30))
    return float(one @ other) / (float(np.linalg.norm(one) * np.linalg.norm(other)) + 1e-30)
