"""Path expansion, and checks on the directories and files that a job will write."""

import glob
import os
from collections.abc import Iterable
from pathlib import Path

from refsep.utils.errors import InputError
from refsep.utils.failures import prefix_errors_with_path
from refsep.utils.files import PathLike, atomic_path
from refsep.utils.locking import normalise_name

DEFAULT_OUTPUT_DIRECTORY_NAME = "separated"


def expand_user(path: PathLike) -> Path:
    """Expand a leading `~`. Unlike `Path.expanduser`, accept a file name such as `~old.jpg`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def expand_wildcards(paths: Iterable[PathLike]) -> list[Path]:
    """Expand `~` and wildcards, which Windows shells pass on. An existing name is literal."""
    expanded: list[Path] = []
    for path in map(expand_user, paths):
        # Brackets are common in file names, and are no wildcard on Windows.
        pattern = str(path).replace("[", "[[]")
        matches = [] if os.path.lexists(path) else sorted(glob.glob(pattern))  # noqa: PTH207
        expanded += [Path(match) for match in matches] or [path]
    return expanded


def get_default_output_directory(photo_path: PathLike) -> Path:
    return expand_user(photo_path).parent / DEFAULT_OUTPUT_DIRECTORY_NAME


def get_output_directory(photo_path: PathLike, output_directory: PathLike | None) -> Path:
    if output_directory is None:
        return get_default_output_directory(photo_path)
    return expand_user(output_directory)


def make_directory(directory: PathLike) -> None:
    with prefix_errors_with_path(directory):
        Path(directory).mkdir(parents=True, exist_ok=True)


class _ProbeFinishedError(Exception):
    pass


def check_writable_directory(directory: PathLike) -> None:
    """Raise `InputError` if `directory` can be neither written to nor created."""
    path = Path(directory).absolute()
    with prefix_errors_with_path(directory):
        existing = next((parent for parent in (path, *path.parents) if parent.exists()), path)
        if not existing.is_dir():
            raise InputError(f"cannot write there, because {existing.name} is not a directory")
        # On Windows `os.access` ignores ACLs, and `tempfile` retries a denied creation
        # indefinitely. So the probe is one write, which is abandoned before it is committed.
        try:
            with atomic_path(existing / ".refsep-probe"):
                raise _ProbeFinishedError
        except _ProbeFinishedError:
            pass
        except OSError as error:
            raise InputError(f"cannot write there: {str(error.strerror).lower()}") from error


class ReservedPaths:
    """The files that a run must not write: its inputs, and the outputs that it has written."""

    def __init__(self, input_paths: Iterable[PathLike]) -> None:
        self._input_keys = set(map(_get_path_key, input_paths))
        self._output_sources: dict[str, Path] = {}

    def get_reason(self, path: Path, source_path: Path) -> str | None:
        """Why the job on `source_path` must not write `path`; None if it may."""
        if (key := _get_path_key(path)) in self._input_keys:
            return "which is one of the inputs"
        owner = self._output_sources.get(key, source_path)
        return None if owner == source_path else f"which was made from {owner}"

    def add_outputs(self, paths: Iterable[Path], source_path: Path) -> None:
        self._output_sources |= dict.fromkeys(map(_get_path_key, paths), source_path)


def _get_path_key(path: PathLike) -> str:
    return normalise_name(os.path.realpath(path))
