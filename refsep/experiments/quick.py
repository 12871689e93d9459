"""Run every stage with small parameters, in a copy of the project under `build/quick`."""

import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from refsep.evaluation.config import PARAMS_PATH, load_config, read_params
from refsep.evaluation.project import BUILD, RESULTS
from refsep.utils.errors import InputError

COPY_DIRECTORY = BUILD / "quick"
# A stage whose data set is absent keeps the committed results, so those are copied too.
COPIED_PATHS = ("refsep", str(RESULTS), "dvc.yaml", ".dvcignore", ".dvc/config")


def main(*stages: str) -> None:
    copy_project()
    # The copy's package must be the one imported, since its files are the stages' dependencies.
    environment = {**os.environ, "PYTHONPATH": str(COPY_DIRECTORY.resolve())}
    # Starting workers would take longer than the work.
    environment |= {"REFSEP_WORKERS": "1", "REFSEP_SCHEDULER": ""}
    if data_directory := environment.get("REFSEP_DATA"):
        environment["REFSEP_DATA"] = str(Path(data_directory).absolute())
    for arguments in (["config", "core.no_scm", "true"], ["repro", *stages]):
        command = [sys.executable, "-m", "dvc", *arguments]
        if exit_code := subprocess.call(command, cwd=COPY_DIRECTORY, env=environment):
            sys.exit(exit_code)
    print(f"The quick profile's results are in {COPY_DIRECTORY / RESULTS}.")


def copy_project() -> None:
    """Copy the project to `build/quick`, with the `quick` section applied to `params.yaml`."""
    overrides = load_config("quick", dict[str, Any])
    quick_params = apply_overrides(read_params(), overrides)
    if COPY_DIRECTORY.exists():
        shutil.rmtree(COPY_DIRECTORY)
    for path in map(Path, COPIED_PATHS):
        (COPY_DIRECTORY / path).parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if path.is_dir() else shutil.copy)(path, COPY_DIRECTORY / path)
    YAML().dump(quick_params, COPY_DIRECTORY / PARAMS_PATH)


def apply_overrides(
    values: Mapping[str, Any], overrides: Mapping[str, Any], prefix: str = "quick"
) -> dict[str, Any]:
    """Return `values` with `overrides` merged in recursively. `prefix` is for error messages."""
    merged = dict(values)
    for key, value in overrides.items():
        if key not in values:
            raise InputError(f"{PARAMS_PATH}: {prefix}.{key}: there is no such parameter")
        if isinstance(value, Mapping) and isinstance(values[key], Mapping):
            value = apply_overrides(values[key], value, f"{prefix}.{key}")
        merged[key] = value
    return merged
