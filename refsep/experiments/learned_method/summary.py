"""Stage: the learned method against GMM-C, on the same mixtures and picks."""

from typing import Any

from refsep.evaluation.project import write_metrics
from refsep.experiments.springer_weiss.comparison import (
    compute_accuracy,
    compute_psnr_gain,
    load_errors,
)


def main() -> None:
    metrics = {name: _compare_with_gmm_c(name) for name in ("paper", "realistic", "whole")}
    (learned, counts), (lw, _) = load_errors("paper", "learned"), load_errors("paper", "lw")
    metrics["paper"]["learned_over_lw"] = compute_psnr_gain(learned, lw, counts)
    write_metrics("learned", metrics | {"suggested": _compare_suggested_with_random()})


def _compare_with_gmm_c(set_name: str) -> dict[str, Any]:
    (learned, counts), (gmm_c, _) = load_errors(set_name, "learned"), load_errors(set_name, "gmm-c")
    return {
        "mixtures": len(learned),
        "learned": compute_accuracy(learned, counts),
        "gmm-c": compute_accuracy(gmm_c, counts),
        "learned_over_gmm-c": compute_psnr_gain(learned, gmm_c, counts),
    }


def _compare_suggested_with_random() -> dict[str, Any]:
    """All curves are over the mixtures on which suggested locations were evaluated."""
    suggested, steps = load_errors("suggested", "learned")
    (learned, counts), (gmm_c, _) = load_errors("paper", "learned"), load_errors("paper", "gmm-c")
    learned, gmm_c = learned[: len(suggested)], gmm_c[: len(suggested)]
    densest = gmm_c[:, [-1] * len(steps)]
    return {
        "mixtures": len(suggested),
        "suggested": compute_accuracy(suggested, steps),
        "learned": compute_accuracy(learned, counts),
        "gmm-c": compute_accuracy(gmm_c, counts),
        "suggested_over_densest_gmm-c": compute_psnr_gain(suggested, densest, steps),
    }
