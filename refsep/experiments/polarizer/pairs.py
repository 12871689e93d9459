"""Stage: section 4.1's experiment on many pairs of photos, cameras and matrices."""

import contextlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from refsep.evaluation import bsds
from refsep.evaluation.config import load_config
from refsep.evaluation.intervals import compute_bootstrap_interval
from refsep.evaluation.polarizer_camera import sample_photo_pairs, simulate_captures
from refsep.evaluation.polarizer_metrics import (
    compute_matrix_error,
    compute_rms,
    fit_affine,
)
from refsep.evaluation.project import SCORES, write_arrays, write_metrics
from refsep.experiments.polarizer.config import PairsConfig
from refsep.experiments.shards import run_shards
from refsep.polarized.captures import validate_captures
from refsep.polarized.methods import METHODS
from refsep.polarized.unmixing import Unmixing, align_captures, apply_model, fit_aligned_model
from refsep.utils.errors import InputError
from refsep.utils.parallel import make_chunk_slices

METHOD_OPTIONS: dict[str, dict[str, Any]] = {method: {"method": method} for method in METHODS}
METHOD_OPTIONS["kica-kcca"] = {"method": "kica", "contrast": "kcca"}
SCORE_NAMES = ("matrix", "layers", "gamma", "named", "declined")


class MatchedResult(NamedTuple):
    """A result with its layers in the order that fits the ground truth, since ICA's is free."""

    mixing: np.ndarray
    layers: np.ndarray  # each with the gain and offset that fit its source
    is_order_correct: bool
    result: Unmixing


def main() -> None:
    config = load_config("polarizer.pairs", PairsConfig)
    counts = {name: config.counts[condition.count] for name, condition in config.conditions.items()}
    photos = bsds.load_photos(config.split)
    pairs = list(sample_photo_pairs(photos, max(counts.values()), config.seed))
    shards = [
        (name, chunk) for name in counts for chunk in make_chunk_slices(counts[name], config.shard)
    ]
    jobs = [(pairs[chunk], config, name, chunk.start) for name, chunk in shards]
    results = list(zip(shards, run_shards("polarizer_pairs", score_pairs, jobs), strict=True))

    correlations = [np.corrcoef(pair.reshape(2, -1))[0, 1] for pair in pairs]
    columns = {"source_correlation": np.array(correlations, np.float32)}
    summaries = {}
    for name, condition in config.conditions.items():
        scores = np.concatenate([result for (key, _), result in results if key == name])
        summaries[name] = _summarise_scores(scores, condition.methods)
        columns |= {
            f"{name}/{method}/{score}": scores[:, row, col].astype(np.float32)
            for row, method in enumerate(condition.methods)
            for col, score in enumerate(SCORE_NAMES)
        }
    write_arrays(SCORES / "polarizer_pairs.npz", columns)
    write_metrics("polarizer_pairs", summaries)


def score_pairs(
    pairs: list[np.ndarray], config: PairsConfig, condition_name: str, first_index: int
) -> np.ndarray:
    """Return `(pairs, methods, SCORE_NAMES)` scores."""
    condition = config.conditions[condition_name]
    scores = []
    for index, sources in enumerate(pairs, first_index):
        captures, mixing = simulate_pair(sources, config, condition_name, index)
        results = unmix_and_match(captures, sources, mixing, condition.methods)
        scores.append(
            [
                _score_result(results.get(method), sources, mixing, condition.camera.exponent)
                for method in condition.methods
            ]
        )
    return np.array(scores)


def simulate_pair(
    sources: np.ndarray, config: PairsConfig, condition_name: str, index: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the captures of the pair at `index`, and their mixing matrix."""
    condition = config.conditions[condition_name]
    mixing = np.array(config.matrices[condition.mixing])
    rng = np.random.default_rng([config.seed, index])
    return simulate_captures(np.tensordot(mixing, sources, 1), condition.camera, rng), mixing


def unmix_and_match(
    images: np.ndarray, sources: np.ndarray, mixing: np.ndarray, methods: Sequence[str]
) -> dict[str, MatchedResult]:
    """Return the result of `unmix` for each of `methods` that does not refuse `images`.

    The alignment takes longer than ICA does, so the methods share it.
    """
    results = {}
    with contextlib.suppress(InputError):
        captures = validate_captures(images)
        aligned = align_captures(captures)
        for method in methods:
            with contextlib.suppress(InputError):
                model = fit_aligned_model(aligned, **METHOD_OPTIONS[method])
                results[method] = _match_layers(apply_model(model, captures), sources, mixing)
    return results


def _match_layers(result: Unmixing, sources: np.ndarray, mixing: np.ndarray) -> MatchedResult:
    order = min(
        [0, 1], [1, 0], key=lambda order: compute_matrix_error(result.mixing[:, order], mixing)
    )
    layers = np.array([result.transmission, result.reflection])[order]
    fitted = np.array([fit_affine(*pair) for pair in zip(layers, sources, strict=True)])
    return MatchedResult(result.mixing[:, order], fitted, order == [0, 1], result)


def _score_result(
    matched: MatchedResult | None, sources: np.ndarray, mixing: np.ndarray, exponent: float
) -> list[float]:
    if matched is None:
        # A refusal counts as the worst answer, so that refusing hard pairs gains nothing.
        return [1, sources.std(axis=(1, 2)).mean(), 1, False, True]
    return [
        compute_matrix_error(matched.mixing, mixing),
        float(np.mean([compute_rms(error) for error in matched.layers - sources])),
        abs(matched.result.gamma * exponent - 1),
        matched.is_order_correct,
        matched.result.is_fallback,
    ]


def _summarise_scores(scores: np.ndarray, methods: tuple[str, ...]) -> dict[str, Any]:
    summary: dict[str, Any] = {"pairs": len(scores)}
    for method, (matrix, layers, gamma, named, declined) in zip(
        methods, scores.transpose(1, 2, 0), strict=True
    ):
        summary[method] = {
            "matrix": compute_bootstrap_interval(matrix, np.median),
            "matrix_90": np.percentile(matrix, 90),
            "layers": compute_bootstrap_interval(layers, np.median),
            "layers_90": np.percentile(layers, 90),
            "lead_over_ica": compute_bootstrap_interval(
                scores[:, methods.index("ica"), 0] - matrix, np.median
            ),
            "gamma": np.median(gamma),
            "named": named.mean(),
            "declined": declined.mean(),
        }
    return summary
