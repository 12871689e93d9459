"""Peak signal-to-noise ratios."""

import numpy as np
from numpy.typing import ArrayLike

MAX_PSNR = 80.0
"""In dB. Two flat patches are split exactly, which would make a mean of PSNRs infinite."""


def compute_psnr(mean_squared_error: ArrayLike, *, max_psnr: float = MAX_PSNR) -> np.ndarray:
    """Return the PSNR of each mean squared error, in dB, for a peak value of 1."""
    return -10 * np.log10(np.maximum(mean_squared_error, 10 ** (-max_psnr / 10)))


def compute_pooled_psnr(mean_squared_errors: np.ndarray) -> float:
    """Return the PSNR of the mean of `mean_squared_errors`, which the largest errors dominate."""
    return float(compute_psnr(mean_squared_errors.mean()))
