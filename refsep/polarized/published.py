"""The two estimators that Yamazaki, Chen and Xu (2006) compare. Both read pixel values."""

import warnings

import numpy as np

from refsep.polarized.kernel_ica import fit_kernel_ica

ICA_SAMPLE_COUNT = 50_000
KERNEL_ICA_SAMPLE_COUNT = 2_000


def estimate_published_mixing(images: np.ndarray, method: str, contrast: str) -> np.ndarray:
    """The `(captures, 2)` mixing of aligned images with NaN at unusable pixels, in either order."""
    values = images.reshape(len(images), -1)
    usable = np.flatnonzero(np.isfinite(values).all(axis=0))
    sample_count = min(
        len(usable), ICA_SAMPLE_COUNT if method == "ica" else KERNEL_ICA_SAMPLE_COUNT
    )
    samples = values[:, np.random.default_rng(0).choice(usable, sample_count, replace=False)]
    mixing = fit_fast_ica(samples) if method == "ica" else fit_kernel_ica(samples, contrast)
    # Light adds, so the sign that makes a column positive keeps its layer from being a negative.
    return mixing * np.where(mixing.sum(axis=0) < 0, -1, 1)


def fit_fast_ica(samples: np.ndarray) -> np.ndarray:
    """The `(channels, 2)` mixing matrix of `(channels, n)` samples, by scikit-learn's FastICA."""
    # Imported here because it takes a second, which the other methods need not wait.
    from sklearn.decomposition import FastICA
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings():
        # Nearly Gaussian pixels have no fixed point to reach; the last iterate is ICA's answer.
        warnings.simplefilter("ignore", ConvergenceWarning)
        return FastICA(2, random_state=0).fit(samples.T.astype(float)).mixing_
