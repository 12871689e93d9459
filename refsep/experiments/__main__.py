"""`python -m refsep.experiments NAME [ARGUMENT...]` calls `main` in this package's module NAME.

Stages are imported rather than run as scripts, so that worker processes can import them too.
"""

import argparse
import inspect
import sys
from collections.abc import Callable
from importlib import import_module

from refsep.evaluation.project import enter_project
from refsep.utils.errors import InputError

COMMANDS = "quick, stale, figure, download, network.train, or a module that dvc.yaml names"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m refsep.experiments")
    parser.add_argument("name", help=COMMANDS)
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    command = _find_command(options.name)
    if not command:
        parser.error(f"there is no command {options.name!r}: use {COMMANDS}")
    try:
        inspect.signature(command).bind(*options.arguments)
    except TypeError as error:
        parser.error(f"{options.name}: {error}")
    try:
        # `figure` takes an output path that is relative to the caller's working directory.
        if options.name != "figure":
            enter_project()
        command(*options.arguments)
    except InputError as error:
        sys.exit(f"error: {error}")


def _find_command(name: str) -> Callable[..., None] | None:
    try:
        return getattr(import_module(f"refsep.experiments.{name}"), "main", None)
    except ModuleNotFoundError as error:
        if (error.name or "").startswith("refsep.experiments."):
            return None
        raise


if __name__ == "__main__":
    main()
