"""Unmixing polarizer captures from file to file."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from refsep.images import check_memory, read_image, read_image_info
from refsep.polarized import split_mosaic, unmix
from refsep.polarized.captures import validate_capture_count
from refsep.polarized.methods import DEFAULT_METHOD, uses_encoded_values
from refsep.utils.errors import InputError
from refsep.utils.failures import prefix_errors_with_path
from refsep.utils.files import PathLike
from refsep.utils.progress import Progress, ignore_progress
from refsep.workflows.options import DEFAULT_EXPORT_OPTIONS, ExportOptions
from refsep.workflows.outputs import LayerFiles
from refsep.workflows.paths import expand_user, get_output_directory
from refsep.workflows.provenance import Job, hash_settings

_LAYER_COPY_COUNT = 4  # Two layers, in additive units and in the captures' units.


class Captures(NamedTuple):
    images: list[np.ndarray]
    exposures: list[float] | None  # From EXIF, if every file has one.


class UnmixedFiles(NamedTuple):
    paths: tuple[Path, ...]
    note: str | None


def read_captures(
    paths: Sequence[PathLike], *, linear: bool = False, mosaic: bool = False
) -> Captures:
    """Read the arguments of `unmix`. The limits are checked before any file is decoded."""
    if not mosaic:
        validate_capture_count(len(paths))
    elif len(paths) != 1:
        raise InputError(f"a mosaic holds all four angles: give one photo, not {len(paths)}")
    paths = list(map(expand_user, paths))
    infos = list(map(read_image_info, paths))
    byte_counts = [info.byte_count for info in infos]
    check_memory(sum(byte_counts) + _LAYER_COPY_COUNT * max(byte_counts), "unmixing these photos")
    images = [read_image(path, linear=linear) for path in paths]
    if mosaic:
        with prefix_errors_with_path(paths[0]):
            return Captures(split_mosaic(images[0]), None)
    exposures = [exposure for info in infos if (exposure := info.exposure.relative_exposure)]
    return Captures(images, exposures if len(exposures) == len(paths) else None)


def unmix_photos(
    capture_paths: Sequence[PathLike],
    output_directory: PathLike | None = None,
    *,
    method: str = DEFAULT_METHOD,
    linear: bool = False,
    mosaic: bool = False,
    options: ExportOptions = DEFAULT_EXPORT_OPTIONS,
    overwrite: bool = False,
    progress: Progress = ignore_progress,
) -> UnmixedFiles:
    """Unmix the captures, and write layers that are named after the first."""
    linear = uses_encoded_values(method, linear)
    files = _get_layer_files(capture_paths, output_directory, method, linear, options, overwrite)
    files.prepare()
    captures = read_captures(capture_paths, linear=linear, mosaic=mosaic)
    result = unmix(captures.images, method=method, exposures=captures.exposures, progress=progress)
    del captures
    return UnmixedFiles(files.write(*result.in_shot_units(), linear=linear), result.note)


def export_unmixed(
    transmission: np.ndarray,
    reflection: np.ndarray,
    capture_paths: Sequence[PathLike],
    output_directory: PathLike | None = None,
    *,
    method: str,
    linear: bool = False,
    options: ExportOptions = DEFAULT_EXPORT_OPTIONS,
    overwrite: bool = False,
) -> tuple[Path, ...]:
    """Write layers as `unmix_photos` does, with the `linear` that read the captures."""
    files = _get_layer_files(capture_paths, output_directory, method, linear, options, overwrite)
    files.prepare()
    return files.write(transmission, reflection, linear=linear)


def _get_layer_files(
    capture_paths: Sequence[PathLike],
    output_directory: PathLike | None,
    method: str,
    linear: bool,
    options: ExportOptions,
    overwrite: bool,
) -> LayerFiles:
    paths = list(map(expand_user, capture_paths))
    job = Job("unmix", paths, get_output_directory(paths[0], output_directory))
    settings_hash = hash_settings(method, linear, asdict(options))
    return LayerFiles(job, settings_hash, options, overwrite=overwrite)
