"""The Open dialog, which is confined to the directories that the annotator was started on."""

import os
from collections.abc import Collection
from pathlib import Path

from refsep.utils.errors import InputError
from refsep.widgets.messages import Message
from refsep.workflows import list_directory_photos


def resolve_browsed_path(path: Path, root_directories: Collection[Path]) -> Path:
    """Return `path` with links resolved, if that is in or below one of `root_directories`."""
    # The lexical check comes first, because Windows contacts a host to resolve a UNC path.
    normalised = Path(os.path.normpath(path))
    if not (_is_below(normalised, root_directories) and _is_allowed(normalised, root_directories)):
        raise InputError(f"{path} is outside the directories that the annotator was started on")
    return normalised.resolve()


def describe_directory(directory: Path, root_directories: Collection[Path]) -> Message:
    """List the parent, the visible subdirectories and the photos that may be opened."""
    subdirectories = sorted(
        (path for path in directory.iterdir() if path.is_dir() and not path.name.startswith(".")),
        key=lambda path: path.name.casefold(),
    )
    named_paths = [("..", directory.parent)]
    named_paths += [(path.name, path) for path in subdirectories + list_directory_photos(directory)]
    entries = [
        {"name": name, "path": str(path), "isDirectory": path.is_dir()}
        for name, path in named_paths
        if _is_allowed(path, root_directories)
    ]
    return {"type": "directory", "directory": str(directory), "entries": entries}


def _is_allowed(path: Path, root_directories: Collection[Path]) -> bool:
    return _is_below(path.resolve(), root_directories)


def _is_below(path: Path, root_directories: Collection[Path]) -> bool:
    return any(path.is_relative_to(root) for root in root_directories)
