"""The polarizer results beside the paper's numbers and our targets."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from refsep.evaluation.config import load_config
from refsep.evaluation.project import SCORES, read_arrays, read_metrics
from refsep.experiments.polarizer.config import ConditionConfig, PairsConfig
from refsep.experiments.report.claims import Claim
from refsep.experiments.report.polarizer import reference_values
from refsep.experiments.report.polarizer.reference_values import METHOD_NAMES
from refsep.experiments.report.templates import format_interval
from refsep.polarized.methods import CONTRASTS, PUBLISHED_METHODS


def load_context() -> dict[str, Any]:
    conditions = load_config("polarizer.pairs", PairsConfig).conditions
    return {
        "pairs": read_metrics("polarizer_pairs"),
        "conditions": {
            name: _describe_condition(condition) for name, condition in conditions.items()
        },
        "scenes": read_metrics("polarizer_scenes") | read_metrics("polarizer_extra_scenes"),
        "consumer": read_metrics("polarizer_consumer_pairs"),
        "quartiles": _compare_correlation_quartiles(),
        "method_names": METHOD_NAMES,
        "glare_rms": reference_values.GLARE_RMS,
    }


def get_claims() -> dict[str, list[Claim]]:
    pairs, extra = read_metrics("polarizer_pairs"), read_metrics("polarizer_extra_scenes")
    conditions = load_config("polarizer.pairs", PairsConfig).conditions
    return {
        "paper": [*_check_matrices(pairs), *_check_comparisons(pairs), _check_window(extra)],
        "targets": [*_check_pair_targets(pairs, conditions), *_check_other_targets(extra)],
    }


def get_headline_metrics() -> dict[str, float]:
    camera = read_metrics("polarizer_pairs")["camera"]
    return {
        f"{method}_layer_rms": camera[method]["layers"]["value"] for method in ("gradient", "kica")
    }


def _check_matrices(pairs: dict[str, Any]) -> Iterator[Claim]:
    scores = read_arrays(SCORES / "polarizer_pairs.npz")
    for condition, camera in (("linear", "linear camera"), ("camera", "exponent 0.45")):
        for method, matrix in reference_values.ESTIMATES[condition].items():
            error = _compute_paper_error(matrix)
            median = pairs[condition][method]["matrix"]
            fraction = np.mean(
                scores[f"{condition}/{method}/matrix"] <= error + reference_values.ROUNDING
            )
            yield Claim(
                f"Matrix error of {METHOD_NAMES[method]}, {camera}",
                f"{error:.2f}",
                f"{format_interval(median, 3)}; {fraction:.0%} of pairs are as good",
                median["value"] <= error + reference_values.ROUNDING,
            )


def _compare_correlation_quartiles() -> list[dict[str, Any]]:
    """Return how often each quartile of the sources' correlation reaches the paper's matrices."""
    scores = read_arrays(SCORES / "polarizer_pairs.npz")
    rows = []
    correlations = np.abs(scores["source_correlation"][: len(scores["linear/ica/matrix"])])
    for indices in np.array_split(np.argsort(correlations), min(4, len(correlations))):
        cells = []
        for condition, estimates in reference_values.ESTIMATES.items():
            for method, matrix in estimates.items():
                errors = scores[f"{condition}/{method}/matrix"][indices]
                limit = _compute_paper_error(matrix) + reference_values.ROUNDING
                cells.append({"median": np.median(errors), "reached": np.mean(errors <= limit)})
        rows.append({"correlations": correlations[indices[[0, -1]]], "cells": cells})
    return rows


def _compute_paper_error(matrix: list[list[float]]) -> float:
    return float(np.abs(np.subtract(matrix, reference_values.MIXING)).max())


def _check_comparisons(pairs: dict[str, Any]) -> Iterator[Claim]:
    linear, curved = (pairs[name]["kica-kcca"]["lead_over_ica"] for name in ("linear", "camera"))
    yield Claim(
        "Linear camera: the two are alike (median of ICA's error less Kernel ICA's)",
        "0.01",
        format_interval(linear, 3),
        abs(linear["value"]) <= 0.01 + 2 * reference_values.ROUNDING,
    )
    yield Claim(
        "Exponent 0.45: Kernel ICA is the more accurate (the same difference)",
        "above 0",
        format_interval(curved, 3),
        curved["low"] > 0,
    )


def _check_window(extra: dict[str, Any]) -> Claim:
    paper = reference_values.WINDOW_RMS
    measured = {method: extra["flower_reflective"][method]["rms"] for method in PUBLISHED_METHODS}
    return Claim(
        "Real window: Kernel ICA's RMS error is a fraction of ICA's (holds if under half)",
        f"{paper['kica']} against {paper['ica']}",
        f"{measured['kica']:.4f} against {measured['ica']:.4f}, on `flower_reflective`",
        measured["kica"] < measured["ica"] / 2,
    )


def _check_upper_limit(quantity: str, value: float, limit: float, digits: int = 4) -> Claim:
    return Claim(quantity, f"{limit} or less", f"{value:.{digits}f}", value <= limit)


def _check_pair_targets(
    pairs: dict[str, Any], conditions: dict[str, ConditionConfig]
) -> Iterator[Claim]:
    for name, layer_limit in reference_values.TARGET_LAYERS.items():
        measured, description = pairs[name]["gradient"], _describe_condition(conditions[name])
        median = measured["matrix"]["value"]
        yield _check_upper_limit(
            f"Median matrix error: {description}", median, reference_values.TARGET_MATRIX
        )
        yield _check_upper_limit(
            f"90th percentile: {description}",
            measured["matrix_90"],
            reference_values.TARGET_MATRIX_90,
        )
        yield _check_upper_limit(
            f"Median layer RMS: {description}", measured["layers"]["value"], layer_limit
        )
    for name, limit in reference_values.TARGET_DEGRADED_LAYERS.items():
        quantity = f"Median layer RMS: {_describe_condition(conditions[name])}"
        yield _check_upper_limit(quantity, pairs[name]["gradient"]["layers"]["value"], limit)
    others = [
        pairs[name]["gradient"]
        for name, condition in conditions.items()
        if name not in reference_values.TARGET_LAYERS and condition.camera.is_clean
    ]
    for score, quantity, limit in (
        ("matrix", "matrix error", reference_values.TARGET_MATRIX),
        ("layers", "layer RMS", reference_values.TARGET_OTHER_LAYERS),
    ):
        worst = max(measured[score]["value"] for measured in others)
        yield _check_upper_limit(
            f"Median {quantity} at the worst other exponent or matrix", worst, limit
        )


def _check_other_targets(extra: dict[str, Any]) -> Iterator[Claim]:
    densities = read_metrics("polarizer_densities")
    for contrast in CONTRASTS:
        ratio = densities[f"{contrast}_over_ica"]
        yield Claim(
            f"Kernel ICA's mean Amari error over FastICA's: {contrast}, "
            f"{densities['trials']} pairs of independent sources",
            f"{reference_values.TARGET_AMARI_RATIO} or less",
            f"{format_interval(ratio)}: {densities[contrast]['value']:.3f} "
            f"against {densities['ica']['value']:.3f}",
            ratio["value"] <= reference_values.TARGET_AMARI_RATIO,
        )
    shaken = read_metrics("polarizer_hand_held")
    quantity = f"Pixels of misalignment at the worst corner of {shaken['pairs']} shaken pairs"
    yield _check_upper_limit(quantity, shaken["largest"], reference_values.TARGET_ALIGNMENT, 2)
    consumer = read_metrics("polarizer_consumer_pairs")["test"]
    for word, target in reference_values.TARGET_NAMED.items():
        named = consumer[f"named_{word}_exif"]
        quantity = f"Named right under automatic exposure, {word} EXIF"
        yield Claim(quantity, f"{target:.0%} or more", f"{named:.0%}", named >= target)
    for name, target in reference_values.TARGET_SCENE_GAINS_DB.items():
        gain = extra[name]["gradient"]["psnr"] - extra[name]["best_shot"]["psnr"]
        yield Claim(
            f"`{name}` against its best shot",
            f"{target} dB or more",
            f"{gain:+.2f} dB",
            gain >= target,
        )
    gain = extra["flower"]["gradient"]["psnr"] - extra["flower"]["kica"]["psnr"]
    yield Claim("`flower` against Kernel ICA", "above 0 dB", f"{gain:+.2f} dB", gain > 0)
    declined = extra["kitchen"]["gradient"]["is_fallback"]
    outcome = "returned with a note" if declined else "unmixed"
    yield Claim("`kitchen`, which does not fit", "returned with a note", outcome, declined)


def _describe_condition(condition: ConditionConfig) -> str:
    camera = condition.camera.model_dump(exclude_defaults=True)
    values = (f"{name.replace('_', ' ')} {value}" for name, value in camera.items())
    return ", ".join([f"{condition.mixing} matrix", *values])
