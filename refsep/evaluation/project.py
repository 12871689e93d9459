"""The directories of a clone, and the files in which stages store their results.

Paths are relative to the project root, which is the working directory of every stage.
"""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from refsep.utils.errors import InputError
from refsep.utils.files import atomic_path

DATA = Path("data")
BUILD = Path("build")
RESULTS = Path("results")
METRICS = RESULTS / "metrics"
SCORES = RESULTS / "scores"
FIGURES = RESULTS / "figures"

SIGNIFICANT_DIGITS = 5


def find_project_root() -> Path:
    """Return the clone that contains the working directory, or else the one that is imported."""
    for directory in (Path.cwd(), *Path.cwd().parents, Path(__file__).parents[2]):
        if (directory / "dvc.yaml").is_file() and (directory / "refsep/experiments").is_dir():
            return directory
    raise InputError(f"{Path.cwd()} is not inside a clone of refsep, which has dvc.yaml")


def enter_project() -> None:
    os.chdir(find_project_root())


def write_bytes(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_path(path) as temporary_path:
        temporary_path.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_metrics(name: str, metrics: Mapping[str, Any]) -> None:
    """Write `results/metrics/<name>.json`, rounded so that the last bits make no diffs."""
    text = json.dumps(metrics, default=lambda value: value.tolist(), allow_nan=False)
    rounded = json.loads(text, parse_float=lambda x: float(f"{float(x):.{SIGNIFICANT_DIGITS}g}"))
    write_text(METRICS / f"{name}.json", json.dumps(rounded, indent=1) + "\n")


def read_metrics(name: str) -> Any:
    return json.loads((METRICS / f"{name}.json").read_bytes())


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    """Write an `.npz` file. The same arrays give the same bytes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_path(path) as temporary_path:
        np.savez_compressed(temporary_path, **arrays)


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    with np.load(path) as arrays:
        return dict(arrays)
