"""How much nearer a result is to the true scene than the untouched photo."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from skimage.metrics import structural_similarity

from refsep.evaluation.metrics import compute_psnr
from refsep.images import encode_for_display

EDGE_SIGMA = 1 / 270  # As a fraction of the longer side.


class Scores(NamedTuple):
    """A result's scores minus the photo's are its gains."""

    psnr: float
    edge: float  # The PSNR of the blurred error's gradient.
    ssim: float


def compute_scores(result: np.ndarray, ground_truth: np.ndarray) -> Scores:
    """Compare two linear images as they would be saved with 8 bits, with no gain fitted."""
    actual, expected = (encode_for_display(x) / np.float32(255) for x in (result, ground_truth))
    error = actual - expected
    blurred = ndimage.gaussian_filter(error, EDGE_SIGMA * max(error.shape[:2]), axes=(0, 1))
    dy, dx = np.gradient(blurred, axis=(0, 1))
    channel_axis = 2 if error.ndim == 3 else None
    return Scores(
        float(compute_psnr(np.square(error).mean(dtype=float))),
        float(compute_psnr((dy**2 + dx**2).mean(dtype=float), max_psnr=140)),
        float(structural_similarity(actual, expected, data_range=1, channel_axis=channel_axis)),
    )
