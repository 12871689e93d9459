"""`python -m benchmarks [TOPIC...]`: time every feature and write docs/performance.md."""

import json
import os
import platform
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_info

from benchmarks.timing import Measurement
from refsep.evaluation.project import write_text

TOPICS = {
    "guided": "Guided separation",
    "polarized": "Polarizer shots",
    "files": "Image files",
    "commands": "Commands",
    "annotator": "The annotator",
    "stages": "Pipeline stages",
}
MEASUREMENTS_PATH, PAGE_PATH = Path("benchmarks/measured.json"), Path("docs/performance.md")
INTRODUCTION = """# Performance

`uv run python -m benchmarks` times every feature and writes this page. Name topics
({topics}) to time only those. Library times are warm unless
the input says otherwise; commands run in a fresh process with Numba's kernels cached, unless
the row says that it is the first run.
"""


def describe_machine() -> str:
    np.ones((2, 2)) @ np.ones((2, 2))
    blas = next(pool for pool in threadpool_info() if pool["user_api"] == "blas")
    return (
        f"{os.cpu_count()} {platform.machine()} cores, Python {platform.python_version()}, "
        f"{blas['internal_api']} with {blas.get('architecture')} kernels and "
        f"`OPENBLAS_CORETYPE` {os.environ.get('OPENBLAS_CORETYPE', 'unset')}."
    )


def format_number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def format_with_target(value: float | None, target: float | None, unit: str) -> str:
    if value is None:
        return ""
    if target is None:
        return f"{format_number(value)} {unit}"
    verdict = "target" if value <= target else "**misses**"
    return f"{format_number(value)} {unit} ({verdict} {format_number(target)})"


def format_cells(row: Measurement) -> list[str]:
    time = format_with_target(row.seconds, row.target_seconds, "s")
    memory = format_with_target(row.peak_gb, row.target_gb, "GB")
    return [row.feature, row.interface, row.input, time, memory, row.note]


def format_table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


def main(topics: list[str]) -> None:
    if unknown := set(topics) - set(TOPICS):
        sys.exit(f"unknown topic {unknown.pop()}: choose from {', '.join(TOPICS)}")
    measured = (
        json.loads(MEASUREMENTS_PATH.read_text(encoding="utf-8"))
        if MEASUREMENTS_PATH.exists()
        else {}
    )
    for topic in topics or TOPICS:
        rows = []
        for row in import_module(f"benchmarks.{topic}").run():
            print(*format_cells(row), sep=" | ", flush=True)
            rows.append(row)
        measured[topic] = {"machine": describe_machine(), "rows": rows}
        write_text(MEASUREMENTS_PATH, json.dumps(measured, indent=1) + "\n")

    blocks = [INTRODUCTION.format(topics=", ".join(f"`{topic}`" for topic in TOPICS)).strip()]
    header = ["Feature", "Through", "Input", "Time", "Peak memory", "Note"]
    for topic, title in TOPICS.items():
        if topic in measured:
            rows = [format_cells(Measurement(*row)) for row in measured[topic]["rows"]]
            blocks += [f"## {title}", measured[topic]["machine"], format_table(header, rows)]
    write_text(PAGE_PATH, "\n\n".join(blocks) + "\n")


if __name__ == "__main__":
    main(sys.argv[1:])
