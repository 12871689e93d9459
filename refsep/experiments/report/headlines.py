"""Stage: the few numbers that `dvc metrics show` prints, and the tables of `dvc plots show`."""

import csv
import io
import json
from typing import Any

from refsep.evaluation.project import RESULTS, read_metrics, write_text
from refsep.experiments.report import TOPICS, import_topic_module
from refsep.experiments.report.springer_weiss.reference_values import METHOD_NAMES


def main() -> None:
    headlines: dict[str, float] = {}
    for topic in TOPICS:
        headlines |= import_topic_module(topic, "report_section").get_headline_metrics()
    rounded = {name: round(value, 3) for name, value in headlines.items()}
    write_text(RESULTS / "headlines.json", json.dumps(rounded, indent=1) + "\n")

    accuracy = read_metrics("accuracy") | read_metrics("learned")["paper"]
    _write_curves("accuracy", "annotations", {method: accuracy[method] for method in METHOD_NAMES})
    _write_curves("best_of_n", "candidates", read_metrics("best_of_n"))


def _write_curves(name: str, count_title: str, curves: dict[str, Any]) -> None:
    """Write a CSV file with a row for each count, and a column of mean PSNRs for each curve."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([count_title, *curves])
    for count in next(iter(curves.values()))["psnr"]:
        writer.writerow([count, *(curve["psnr"][count]["value"] for curve in curves.values())])
    write_text(RESULTS / "plots" / f"{name}.csv", text.getvalue())
