"""Aligning hand-held captures whose layers differ in strength.

Where one layer's edges dominate, two captures agree up to a gain and an offset. So the captures are
compared in small blocks, each with its own gain and offset, and weighted by how well it matches.
Gauss-Newton steps fit one homography to the blocks, coarse to fine.
"""

import numpy as np
from scipy import fft, ndimage

from refsep.polarized.warping import (
    downsample_whole_blocks,
    scale_homography,
    warp_image,
    warp_windows,
)

BLOCK_SIZE = 8
MAX_BLOCK_COUNT = 600
MIN_BLOCK_COUNT = 8
MIN_IMAGE_SIZE = 48
COARSEST_SIZE = 160
INITIAL_ANGLES = np.radians([0, -3, 3, -6, 6])
# A smaller displacement, in pixels, is within the estimate's error; resampling would only blur.
MIN_DISPLACEMENT = 0.08
MIN_IMPROVEMENT = 0.01


def estimate_homography(reference: np.ndarray, capture: np.ndarray) -> np.ndarray:
    """The homography that warps `capture` onto `reference`; exactly the identity if there is none.

    Both are `(rows, cols, channels)` with NaN at unusable pixels.
    """
    if min(reference.shape[:2]) < MIN_IMAGE_SIZE:
        return np.eye(3)
    levels = list(zip(build_pyramid(reference), build_pyramid(capture), strict=True))
    homography = scale_homography(search_coarse_homography(*levels[-1])[0], 0.5)
    for fixed, moving in reversed(levels):
        blocks = _Blocks(fixed)
        homography = blocks.refine(moving, scale_homography(homography, 2))
    if blocks.compute_displacement(homography) < MIN_DISPLACEMENT:
        return np.eye(3)
    improvement = blocks.score_match(moving, homography) - blocks.score_match(moving, np.eye(3))
    return homography if improvement > MIN_IMPROVEMENT else np.eye(3)


def build_pyramid(image: np.ndarray) -> list[np.ndarray]:
    """Smoothed grey copies at halving sizes, to which unknown pixels contribute nothing."""
    grey = image @ np.ones(image.shape[2], np.float32)
    known = np.isfinite(grey)
    weighted = np.dstack([np.where(known, grey, 0), known])
    levels = []
    while True:
        total, weight = np.dsplit(ndimage.gaussian_filter(weighted, (1, 1, 0), truncate=2), 2)
        levels.append(total / np.where(weight > 0.6, weight, np.float32(np.nan)))
        if max(total.shape) <= COARSEST_SIZE or min(total.shape[:2]) < MIN_IMAGE_SIZE:
            return levels
        weighted = downsample_whole_blocks(weighted, 2)


def search_coarse_homography(fixed: np.ndarray, moving: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the small rotation and integer shift that correlate edges best, and how well."""
    shape = np.array(fixed.shape[:2])
    padded = [fft.next_fast_len(int(1.3 * size), real=True) for size in shape]

    def compute_edge_spectrum(image: np.ndarray) -> np.ndarray:
        edges = np.nan_to_num(ndimage.laplace(image[..., 0]))
        # Compressed, so that a few glints do not dominate the rest of the frame.
        edges = np.tanh(edges / (np.abs(edges).mean() + 1e-20))
        return fft.rfft2(edges / (np.linalg.norm(edges) + 1e-20), padded)

    target = compute_edge_spectrum(fixed).conj()
    candidates = []
    for angle in INITIAL_ANGLES:
        rotation = np.eye(3)
        rotation[:2, :2] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
        rotation[:2, 2] = (np.eye(2) - rotation[:2, :2]) @ shape / 2
        correlation = fft.irfft2(
            target * compute_edge_spectrum(warp_image(moving, rotation)), padded
        )
        peak = np.array(np.unravel_index(correlation.argmax(), padded))
        shift = np.eye(3)
        shift[:2, 2] = np.where(2 * peak > padded, peak - padded, peak)
        candidates.append((rotation @ shift, float(correlation.max())))
    return max(candidates, key=lambda candidate: candidate[1])


def _standardise_blocks(blocks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each block as a row of zero mean and unit length, and the lengths that they had."""
    rows = blocks.reshape(-1, BLOCK_SIZE**2)
    rows = rows - rows.mean(axis=1, keepdims=True)
    lengths = np.linalg.norm(rows, axis=1)
    return rows / (lengths[:, None] + 1e-20), lengths


class _Blocks:
    """The reference's blocks of most contrast, and how each changes as it moves."""

    def __init__(self, fixed: np.ndarray) -> None:
        rows, cols = fixed.shape[:2]
        corners = (
            np.mgrid[1 : rows - BLOCK_SIZE : BLOCK_SIZE, 1 : cols - BLOCK_SIZE : BLOCK_SIZE]
            .reshape(2, -1)
            .T
        )
        if len(corners) > 2 * MAX_BLOCK_COUNT:
            corners = np.random.default_rng(0).permutation(corners)[: 2 * MAX_BLOCK_COUNT]
        views = np.lib.stride_tricks.sliding_window_view(
            fixed[..., 0], (BLOCK_SIZE + 2, BLOCK_SIZE + 2)
        )
        padded_blocks = views[corners[:, 0] - 1, corners[:, 1] - 1]
        values, lengths = _standardise_blocks(padded_blocks[:, 1:-1, 1:-1])
        usable = np.flatnonzero(np.isfinite(padded_blocks).all(axis=(1, 2)) & (lengths > 0))
        kept = usable[np.argsort(-lengths[usable])[:MAX_BLOCK_COUNT]]
        padded_blocks, self.values = padded_blocks[kept], values[kept]
        self.corners = np.ascontiguousarray(corners[kept])

        dy = padded_blocks[:, 2:, 1:-1] - padded_blocks[:, :-2, 1:-1]
        dx = padded_blocks[:, 1:-1, 2:] - padded_blocks[:, 1:-1, :-2]
        gradients = np.stack([dy, dx], axis=1).reshape(-1, 2, BLOCK_SIZE**2)
        gradients /= 2 * lengths[kept, None, None]
        # A change that a gain or an offset explains says nothing about motion.
        gradients -= gradients.mean(axis=2, keepdims=True)
        gradients -= (gradients @ self.values[..., None]) * self.values[:, None]
        self.gradients = gradients
        self.information = gradients @ gradients.mT

        self.radius = max(rows, cols) / 2
        self.to_unit = np.array([[1, 0, -rows / 2], [0, 1, -cols / 2], [0, 0, self.radius]])
        self.centres = np.column_stack([self.corners + BLOCK_SIZE / 2, np.ones(len(kept))])
        y, x, one = self.to_unit @ self.centres.T / self.radius
        zero = 0 * one
        self.shift_per_entry = self.radius * np.array(
            [
                [y, x, one, zero, zero, zero, -y * y, -x * y],
                [zero, zero, zero, y, x, one, -x * y, -x * x],
            ]
        ).transpose(2, 0, 1)

    def refine(self, moving: np.ndarray, homography: np.ndarray) -> np.ndarray:
        """Improve a homography that is already right to a pixel or two."""
        for _ in range(10):
            values, correlation = self._correlate_blocks(moving, homography)
            if np.count_nonzero(correlation) < MIN_BLOCK_COUNT:
                break
            weight = (correlation**4 / (1.005 - correlation**2))[:, None, None]
            geometry = self.shift_per_entry.reshape(-1, 8)
            hessian = geometry.T @ (weight * self.information @ self.shift_per_entry).reshape(-1, 8)
            rhs = geometry.T @ (weight * self.gradients @ values[..., None]).ravel()
            # Damping keeps still what the blocks leave undetermined.
            step = np.linalg.solve(hessian + (1e-5 * hessian.trace() + 1e-9) * np.eye(8), rhs)
            change = np.eye(3) + np.append(step, 0).reshape(3, 3)
            change = np.linalg.solve(change @ self.to_unit, self.to_unit)
            homography = homography @ change
            if self.compute_displacement(change) < 0.02:
                break
        return homography / homography[2, 2]

    def score_match(self, moving: np.ndarray, homography: np.ndarray) -> float:
        """How well the blocks that `homography` keeps in the frame agree; higher is better."""
        _, correlation = self._correlate_blocks(moving, homography)
        return -np.log(1.005 - correlation**2).sum() / max(np.count_nonzero(correlation), 1)

    def compute_displacement(self, homography: np.ndarray) -> float:
        """The root-mean-square distance, in pixels, by which `homography` moves the blocks."""
        moved = self.centres @ homography.T
        offsets = moved / moved[:, 2:] - self.centres
        return float(np.sqrt((offsets**2).sum() / max(len(offsets), 1)))

    def _correlate_blocks(
        self, moving: np.ndarray, homography: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The capture's standardised blocks and their correlations with ours: 0 where unknown."""
        values, _ = _standardise_blocks(
            warp_windows(moving, homography, self.corners, BLOCK_SIZE, BLOCK_SIZE)
        )
        values[np.isnan(values)] = 0
        correlation = np.einsum("bp,bp->b", values, self.values)
        return values, np.where(correlation == 0, 0, np.maximum(correlation, 1e-3))
