"""The package's files that a module's results depend on, and their digests."""

import functools
import hashlib
from collections.abc import Iterable
from modulefinder import ModuleFinder
from pathlib import Path

import refsep

PACKAGE_DIRECTORY = Path(refsep.__file__).parent


@functools.cache
def find_imported_files(module_name: str) -> list[Path]:
    """Return the file of `module_name` and of every refsep module that it imports, transitively."""
    # With no other directory to search, the finder does not descend into third-party packages.
    finder = ModuleFinder(path=[str(PACKAGE_DIRECTORY.parent)])
    finder.import_hook(module_name)
    files = (vars(module)["__file__"] for module in finder.modules.values())
    return sorted(Path(file) for file in files if file)


def compute_digests(paths: Iterable[Path]) -> dict[str, str]:
    """Return each existing file's SHA-256, by its path relative to the package if it is inside."""
    return {
        _get_key(path): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in paths
        if path.is_file()
    }


def _get_key(path: Path) -> str:
    is_inside = path.is_relative_to(PACKAGE_DIRECTORY)
    return (path.relative_to(PACKAGE_DIRECTORY) if is_inside else path.absolute()).as_posix()
