"""Accuracy, and one method's gain over another, from errors of shape `(mixtures, counts)`."""

from collections.abc import Mapping, Sequence

import numpy as np

from refsep.evaluation.intervals import Estimate, compute_bootstrap_interval
from refsep.evaluation.metrics import compute_pooled_psnr, compute_psnr
from refsep.evaluation.project import SCORES, read_arrays

type Curves = dict[str, dict[int | str, Estimate]]
"""The mean of the mixtures' PSNRs (`"psnr"`) and the `"pooled"` PSNR, by annotation count."""


def load_errors(set_name: str, method: str) -> tuple[np.ndarray, list[int]]:
    scores = read_arrays(SCORES / f"{set_name}_{method}.npz")
    return scores["errors"].astype(np.float64), scores["counts"].tolist()


def compute_accuracy(errors: np.ndarray, counts: Sequence[int]) -> Curves:
    columns = list(zip(counts, errors.T, strict=True))
    return {
        "psnr": {n: compute_bootstrap_interval(compute_psnr(column)) for n, column in columns},
        "pooled": {
            n: compute_bootstrap_interval(column, compute_pooled_psnr) for n, column in columns
        },
    }


def compute_psnr_gain(
    errors: np.ndarray, baseline_errors: np.ndarray, counts: Sequence[int]
) -> Curves:
    """Return the paired gain in dB at each of `counts`, and the `"mean"` over them."""
    gains = compute_psnr(errors) - compute_psnr(baseline_errors)
    paired_errors = np.stack([errors, baseline_errors], axis=1)
    columns: dict[int | str, slice] = {n: slice(i, i + 1) for i, n in enumerate(counts)}
    columns["mean"] = slice(None)
    return {
        "psnr": {
            n: compute_bootstrap_interval(gains[:, column].mean(axis=1))
            for n, column in columns.items()
        },
        "pooled": {
            n: compute_bootstrap_interval(paired_errors[..., column], _compute_pooled_gain)
            for n, column in columns.items()
        },
    }


def compare_published_methods(
    errors: Mapping[str, np.ndarray], counts: Sequence[int]
) -> dict[str, Curves]:
    """Return the three gains that the paper discusses, from each method's `errors`."""
    return {
        f"{method}_over_{baseline}": compute_psnr_gain(errors[method], errors[baseline], counts)
        for method, baseline in (("gmm-c", "lw"), ("gmm-f", "lw"), ("gmm-c", "gmm-f"))
    }


def _compute_pooled_gain(paired_errors: np.ndarray) -> float:
    psnr, baseline_psnr = compute_psnr(paired_errors.mean(axis=0))
    return float(np.mean(psnr - baseline_psnr))
