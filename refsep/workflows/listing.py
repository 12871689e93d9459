"""Finding the photos that paths and directories stand for."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from refsep.guided.annotations import LAYERS
from refsep.images import READABLE_SUFFIXES
from refsep.utils.errors import InputError
from refsep.utils.failures import prefix_errors_with_path
from refsep.utils.files import PathLike
from refsep.workflows.paths import expand_user, expand_wildcards
from refsep.workflows.provenance import read_provenance

_SUFFIX_SPELLINGS = sorted(
    {spell(suffix) for suffix in READABLE_SUFFIXES for spell in (str.lower, str.upper, str.title)}
)


def list_photos(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    """The photos that files, wildcards and directories name, each once, without layer files.

    Raises `InputError` if the paths are directories without any photo.
    """
    expanded = expand_wildcards([paths] if isinstance(paths, str | os.PathLike) else paths)
    photos: dict[tuple[str, str], Path] = {}
    for path in remove_layer_files(expanded):
        for photo in list_directory_photos(path) if path.is_dir() else [path]:
            photos.setdefault((os.path.realpath(photo.parent), photo.name), photo)
    if not photos:
        raise InputError(f"there are no photos in {', '.join(map(str, expanded))}")
    return list(photos.values())


def remove_layer_files(paths: Sequence[Path]) -> list[Path]:
    """Drop the layer files that are named together with a photo beside them, as by `*.jpg`."""
    layer_paths = set(filter(is_layer_file, paths))
    photo_directories = {p.parent for p in paths if p not in layer_paths and not p.is_dir()}
    return [p for p in paths if p not in layer_paths or p.parent not in photo_directories]


def list_directory_photos(directory: PathLike) -> list[Path]:
    """The photos directly in `directory`, in natural order, without hidden and layer files."""
    with prefix_errors_with_path(directory):
        paths = [
            path
            for path in expand_user(directory).iterdir()
            if path.suffix.lower() in READABLE_SUFFIXES and not path.name.startswith(".")
        ]
        photos = [path for path in paths if not path.is_dir() and not is_layer_file(path)]
    return sorted(photos, key=_get_natural_sort_key)


def list_same_stem_photos(photo_path: Path) -> list[Path]:
    """The other photos with `photo_path`'s stem, such as the raw file beside a JPEG.

    Probing each suffix keeps the cost independent of the directory's size.
    """
    base = str(photo_path.with_suffix(""))
    names = [base + suffix for suffix in _SUFFIX_SPELLINGS]
    if Path(base).suffix.lower() in READABLE_SUFFIXES:  # The stem of `a.jpg.png` is a photo's name.
        names.append(base)
    paths = [Path(name) for name in names if os.path.isfile(name)]  # noqa: PTH113
    return [path for path in paths if not (photo_path.exists() and path.samefile(photo_path))]


def is_layer_file(path: Path) -> bool:
    """Whether refsep wrote `path`: it has a layer's name, and a provenance or the other layer."""
    stem, _, layer = path.stem.rpartition(".")
    if not stem or layer not in LAYERS:
        return False
    has_both_layers = all(path.with_stem(f"{stem}.{name}").exists() for name in LAYERS)
    return has_both_layers or read_provenance(path) is not None


def _get_natural_sort_key(path: Path) -> tuple[list[str | int], str]:
    parts = re.split(r"(\d+)", path.name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name
