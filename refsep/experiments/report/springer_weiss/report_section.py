"""Our results beside the numbers that Springer and Weiss state."""

from collections.abc import Iterator
from typing import Any

from refsep.evaluation.config import load_config
from refsep.evaluation.intervals import Estimate
from refsep.evaluation.project import read_metrics
from refsep.experiments.report.claims import Claim
from refsep.experiments.report.springer_weiss import reference_values
from refsep.experiments.report.templates import format_interval

TOLERANCE_DB = 0.5
TOLERANCE_FRACTION = 0.03


def load_context() -> dict[str, Any]:
    accuracy = read_metrics("accuracy")
    return {
        "tolerance_db": TOLERANCE_DB,
        "tolerance_fraction": TOLERANCE_FRACTION,
        "sparsity": read_metrics("sparsity"),
        "best_of_n": read_metrics("best_of_n"),
        "pair_count": load_config("best_of_n.pair_count", int),
        "accuracy": accuracy,
        "counts": _get_counts_by_spacing(accuracy),
        "readings": [
            _check_reading(reading, score)
            for reading in read_metrics("readings")["readings"]
            for score in ("psnr", "pooled")
        ],
        "lw_variants": load_config("lw.variants", dict[str, dict[str, Any]]),
    }


def get_claims() -> dict[str, list[Claim]]:
    sparsity, best_of_n, accuracy = map(read_metrics, ("sparsity", "best_of_n", "accuracy"))
    return {
        "sparsity": list(_check_sparsity(sparsity[load_config("sparsity.filter", str)])),
        "candidates": [
            _check_decibels(
                f"Best of 100 candidates, K = {k}", db, best_of_n[f"k{k}"]["psnr"]["100"]
            )
            for k, db in reference_values.BEST_OF_100_DB.items()
        ],
        "accuracy": [*_check_gains(accuracy, "psnr"), _check_order(accuracy)],
    }


def get_headline_metrics() -> dict[str, float]:
    accuracy = read_metrics("accuracy")
    return {
        "best_of_100_db": read_metrics("best_of_n")["k200"]["psnr"]["100"]["value"],
        "gmm_c_over_lw_db": accuracy["gmm-c_over_lw"]["psnr"]["mean"]["value"],
    }


def _get_counts_by_spacing(gains: dict[str, Any]) -> dict[float, str]:
    counts = [count for count in gains["gmm-c_over_lw"]["psnr"] if count != "mean"]
    return dict(zip(load_config("users.paper.spacings", list[float]), counts, strict=True))


def _check_decibels(quantity: str, reference: float, measured: Estimate) -> Claim:
    holds = abs(measured["value"] - reference) <= TOLERANCE_DB
    return Claim(quantity, f"{reference} dB", format_interval(measured, 2, " dB"), holds)


def _check_sparsity(fractions: dict[str, Estimate]) -> Iterator[Claim]:
    for quantity, reference, key in (
        ("Pixels with a gradient over 0.1", reference_values.STRONG_PIXELS, "strong_pixels"),
        (
            "Photos in which 30% of pixels have one",
            reference_values.TEXTURED_PHOTOS,
            "textured_photos",
        ),
    ):
        holds = abs(fractions[key]["value"] - reference) <= TOLERANCE_FRACTION
        measured = format_interval(fractions[key], 1, "%", 100)
        yield Claim(quantity, f"about {reference:.0%}", measured, holds)


def _check_gains(gains: dict[str, Any], score: str) -> Iterator[Claim]:
    """The four gains that the paper states, by `score`: `"psnr"` or `"pooled"`."""
    counts = _get_counts_by_spacing(gains)
    for spacing, reference in reference_values.GMM_C_OVER_LW_DB.items():
        if spacing in counts:
            measured = gains["gmm-c_over_lw"][score][counts[spacing]]
            yield _check_decibels(f"GMM-C over LW at 1/{spacing}", reference, measured)
    yield _check_decibels(
        "From the prior: GMM-F over LW",
        reference_values.FROM_PRIOR_DB,
        gains["gmm-f_over_lw"][score]["mean"],
    )
    yield _check_decibels(
        "From the annotation: GMM-C over GMM-F",
        reference_values.FROM_ANNOTATION_DB,
        gains["gmm-c_over_gmm-f"][score]["mean"],
    )


def _check_reading(reading: dict[str, Any], score: str) -> dict[str, Any]:
    claims = list(_check_gains(reading, score))
    return {**reading, "score": score, "claims": claims, "holds": all(c.holds for c in claims)}


def _check_order(accuracy: dict[str, Any]) -> Claim:
    curves = (accuracy[name]["psnr"] for name in ("gmm-f_over_lw", "gmm-c_over_gmm-f"))
    counts = _get_counts_by_spacing(accuracy).values()
    smallest = min((curve[n] for curve in curves for n in counts), key=lambda gain: gain["low"])
    measured = f"the smallest step is {format_interval(smallest, 2, ' dB')}"
    return Claim("GMM-C > GMM-F > LW", "at every density", measured, smallest["low"] > 0)
