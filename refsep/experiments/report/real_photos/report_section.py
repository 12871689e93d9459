"""The results on real photos beside our targets."""

from collections.abc import Iterator
from typing import Any

from refsep.evaluation.intervals import Estimate
from refsep.evaluation.project import read_metrics
from refsep.experiments.report.claims import Claim
from refsep.experiments.report.templates import format_interval

USER_LABELS = {
    "all": "marks, then picks",
    "corrective": "marks where the result is most wrong",
    "strokes": "strokes alone",
    "picks": "picks alone",
    "careless": "marks and picks, one in five wrong",
}


def load_context() -> dict[str, Any]:
    metrics = read_metrics("real_photos")
    return {
        "metrics": metrics,
        "trial_labels": {trial: _get_trial_label(trial) for trial in metrics["gains"]},
    }


def get_claims() -> dict[str, list[Claim]]:
    return {"targets": list(_check_targets(read_metrics("real_photos")))}


def get_headline_metrics() -> dict[str, float]:
    gains = read_metrics("real_photos")["gains"]
    return {
        "photo_automatic_gain_db": gains["automatic"]["psnr"]["value"],
        "photo_gain_db": gains[list_trials(gains, "all")[-1]]["psnr"]["value"],
    }


def list_trials(gains: dict[str, Any], user: str) -> list[str]:
    """Return the names of a user's trials, in order of their number of actions."""
    return [trial for trial in gains if trial.startswith(f"{user}/")]


def _get_trial_label(trial: str) -> str:
    """For example "strokes alone (10)" for `"strokes/10"`."""
    match trial.split("/"):
        case ["automatic"]:
            return "no marks"
        case ["darkening", factor]:
            return f"the best constant darkening (×{factor})"
        case [user, count]:
            return f"{USER_LABELS[user]} ({count})"
    return f"`{trial}` at its defaults, all marks and picks"


def _check_targets(metrics: dict[str, Any]) -> Iterator[Claim]:
    gains, clean = metrics["gains"], metrics["clean"]
    automatic = gains["automatic"]
    yield _check_gain("No marks: PSNR gain", automatic["psnr"], 3.5)
    yield _check_gain("No marks: edge gain", automatic["edge"], 1.8)
    improved, total = automatic["improved_count"], automatic["photo_count"]
    yield Claim(
        "No marks: photos that improve",
        "nine in ten",
        f"{improved} of {total}",
        10 * improved >= 9 * total,
    )
    yield _check_minimum(
        "Photos without glass: median PSNR from the input", clean["median_psnr"], 42
    )
    yield _check_minimum("Photos without glass: least PSNR from the input", clean["min_psnr"], 32)
    trial = list_trials(gains, "all")[-1]
    label = _get_trial_label(trial).capitalize()
    yield _check_gain(f"{label}: PSNR gain", gains[trial]["psnr"], 5.5)
    yield _check_gain(f"{label}: edge gain", gains[trial]["edge"], 3.2)
    yield _check_minimum(f"{label}: the worst photo's gain", gains[trial]["worst_psnr"], -1)
    if "corrective/5" in gains:
        label = _get_trial_label("corrective/5").capitalize()
        yield _check_gain(f"{label}: PSNR gain", gains["corrective/5"]["psnr"], 4.5)
    for name, fraction in metrics["fine_remaining"].items():
        quantity = f"Fine {name} left under a stroke at 12 MP"
        yield Claim(quantity, "25% or less", f"{fraction:.0%}", fraction <= 0.25)


def _check_gain(quantity: str, gain: Estimate, target: float) -> Claim:
    measured = format_interval(gain, 2, " dB")
    return Claim(quantity, f"{target} dB or more", measured, gain["value"] >= target)


def _check_minimum(quantity: str, value: float, target: float) -> Claim:
    return Claim(quantity, f"{target} dB or more", f"{value:.1f} dB", value >= target)
