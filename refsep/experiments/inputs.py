"""Data sets and stage outputs on demand, for notebooks and scripts in a fresh clone."""

import contextlib
import shlex
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from refsep.evaluation.datasets import download_dataset
from refsep.evaluation.project import DATA, find_project_root
from refsep.utils.errors import InputError


def fetch_dataset(name: str) -> Path:
    """Download the data set `name` unless it is present, and return its absolute directory."""
    with contextlib.chdir(find_project_root()):
        download_dataset(name)
        return (DATA / name).absolute()


def build_missing_files(paths: Iterable[Path]) -> None:
    """Run the stage that outputs each of `paths` that does not exist, after its downloads.

    The stages run without DVC, so `dvc.lock` is unchanged.
    """
    if missing_paths := [path for path in paths if not path.exists()]:
        from dvc.repo import Repo

        with Repo(uninitialized=True) as repo:
            producers = {Path(out.def_path): out.stage for out in repo.index.outs}
        for path in missing_paths:
            if not path.exists():
                stage = producers[path]
                for dependency in (Path(dependency.def_path) for dependency in stage.deps):
                    if dependency.is_relative_to(DATA):
                        _run_stage(producers[dependency])
                _run_stage(stage)


def _run_stage(stage: Any) -> None:
    print(f"Running the stage {stage.name}.", flush=True)
    _, *arguments = shlex.split(stage.cmd)
    # A notebook does not show a subprocess's output, so a failure's goes into the exception.
    process = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    if process.returncode:
        raise InputError(f"the stage {stage.name} failed:\n{process.stderr}")
    print(process.stdout, end="")
