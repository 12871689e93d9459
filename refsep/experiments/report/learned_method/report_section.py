"""The learned method's results beside our targets."""

from collections.abc import Iterator
from typing import Any

from refsep.evaluation.config import load_config
from refsep.evaluation.project import read_metrics
from refsep.experiments.report.claims import Claim
from refsep.experiments.report.templates import format_interval

# The minimum gain over GMM-C at every density, in dB.
TARGETS = (
    ("paper", "The paper's protocol", 2.0),
    ("paper", "The same, as an aim: half the squared error", 3.0),
    ("whole", "Whole 481×321 mixtures", 1.5),
    ("realistic", "The realistic user", 1.5),
)
SUGGESTED_PICK_COUNT = "4"


def load_context() -> dict[str, Any]:
    return {"metrics": read_metrics("learned"), "users": load_config("users", dict[str, Any])}


def get_claims() -> dict[str, list[Claim]]:
    metrics = read_metrics("learned")
    return {"targets": [*_check_gains(metrics), _check_suggestions(metrics["suggested"])]}


def get_headline_metrics() -> dict[str, float]:
    gains = read_metrics("learned")["paper"]["learned_over_gmm-c"]
    return {"learned_over_gmm_c_db": gains["psnr"]["mean"]["value"]}


def _check_gains(metrics: dict[str, Any]) -> Iterator[Claim]:
    for set_name, quantity, target in TARGETS:
        gains = metrics[set_name]["learned_over_gmm-c"]["psnr"]
        count = min(metrics[set_name]["learned"]["psnr"], key=lambda n: gains[n]["value"])
        measured = f"{format_interval(gains[count], 2, ' dB')}, with {count} picks"
        holds = gains[count]["value"] >= target
        yield Claim(quantity, f"{target} dB or more over GMM-C", measured, holds)


def _check_suggestions(metrics: dict[str, Any]) -> Claim:
    gains = metrics["suggested_over_densest_gmm-c"]
    mean, pooled = (gains[score][SUGGESTED_PICK_COUNT] for score in ("psnr", "pooled"))
    max_count = list(metrics["gmm-c"]["psnr"])[-1]
    return Claim(
        f"{SUGGESTED_PICK_COUNT} suggested picks against GMM-C with {max_count} at random edges",
        "0 dB or more",
        f"{format_interval(mean, 2, ' dB')}; pooled, {format_interval(pooled, 2, ' dB')}",
        mean["value"] >= 0,
    )
