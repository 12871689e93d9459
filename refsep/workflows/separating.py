"""Separating photos from file to file."""

import uuid
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

import refsep
from refsep.guided.annotations import Annotation
from refsep.guided.annotations.file import load_annotations
from refsep.guided.annotations.grid import Grid
from refsep.guided.methods import load_method
from refsep.images import check_memory, read_image, read_image_info
from refsep.utils.arrays import check_shape
from refsep.utils.errors import InputError
from refsep.utils.failures import prefix_errors_with_path
from refsep.utils.files import PathLike
from refsep.utils.progress import Progress, ignore_progress
from refsep.workflows.annotation_store import (
    AnnotationStore,
    find_annotation_file,
    hash_annotation_file,
)
from refsep.workflows.listing import list_photos
from refsep.workflows.options import (
    DEFAULT_EXPORT_OPTIONS,
    DEFAULT_SEPARATION_OPTIONS,
    ExportOptions,
    SeparationOptions,
)
from refsep.workflows.outputs import LayerFiles
from refsep.workflows.paths import ReservedPaths, expand_user, get_output_directory
from refsep.workflows.provenance import Job, get_file_stamp, hash_settings

if TYPE_CHECKING:
    from refsep.guided.photo import Photo

# `refsep.separate` is resolved on first use, so a batch that is up to date imports no solver.

_IMAGE_COPY_COUNT = 4  # The photo, two layers, and the rendered or encoded transmission.
_BASE_BYTE_COUNT = 500 * 10**6  # The networks and their activations.


class PhotoStatus(NamedTuple):
    is_annotated: bool
    is_exported: bool
    is_up_to_date: bool


class BatchResult(NamedTuple):
    paths: tuple[Path, ...]
    was_skipped: bool  # The files were up to date.


class SeparationBatch:
    """Photos to separate with the same options. Each succeeds or fails alone.

    Without `output_directory`, results go to `separated/` beside each photo. With `overwrite`,
    nothing is skipped, and the layer files of other jobs are replaced.
    """

    def __init__(
        self,
        photo_paths: Iterable[PathLike],
        output_directory: PathLike | None = None,
        *,
        separation: SeparationOptions = DEFAULT_SEPARATION_OPTIONS,
        options: ExportOptions = DEFAULT_EXPORT_OPTIONS,
        annotation_file: PathLike | None = None,
        overwrite: bool = False,
    ) -> None:
        self.photo_paths = list(map(expand_user, photo_paths))
        self._output_directory = output_directory
        self._separation = separation
        self._options = options
        self._annotation_path = None if annotation_file is None else expand_user(annotation_file)
        self._overwrite = overwrite
        self._reserved = ReservedPaths(self.photo_paths)
        if self._annotation_path:
            load_annotations(self._annotation_path)  # Fails once, before any photo is decoded.

    def get_status(self, photo_path: PathLike) -> PhotoStatus:
        """Judged from file headers. An unreadable file counts as absent."""
        photo_path = expand_user(photo_path)
        annotation_path = self._find_annotation_file(photo_path)
        is_annotated = annotation_path is not None and _has_annotations(annotation_path)
        try:
            files = self._get_layer_files(photo_path, hash_annotation_file(annotation_path))
            is_up_to_date = files.find_up_to_date() is not None
            is_exported = is_up_to_date or files.has_earlier_result()
        except InputError:
            is_exported = is_up_to_date = False
        return PhotoStatus(is_annotated, is_exported, is_up_to_date)

    def separate(self, photo_path: PathLike, progress: Progress = ignore_progress) -> BatchResult:
        """Separate one photo with its saved annotations, unless its result is up to date."""
        photo_path = expand_user(photo_path)
        annotation_hash = hash_annotation_file(self._find_annotation_file(photo_path))
        files = self._get_layer_files(photo_path, annotation_hash)
        if not self._overwrite and (paths := files.find_up_to_date()):
            return BatchResult(paths, was_skipped=True)

        info = read_image_info(photo_path)
        with prefix_errors_with_path(photo_path):
            check_shape(info.shape)
            byte_count = _IMAGE_COPY_COUNT * info.byte_count + _BASE_BYTE_COUNT
            check_memory(byte_count, "separating this photo")
            files.prepare()
        linear = self._separation.linear
        # A process's start-up is serial, so a second thread takes the steps that can overlap it.
        with ThreadPoolExecutor(1) as executor:
            decoding = executor.submit(read_image, photo_path, linear=linear)
            load_method(self._separation.method)
            image = decoding.result()
            with prefix_errors_with_path(photo_path):
                annotations = AnnotationStore(
                    photo_path, image, linear=linear, annotation_file=self._annotation_path
                ).load()
                executor.submit(_load_stroke_kernel, annotations, image.shape)
                layers = _separate(image, annotations, self._separation, progress)
        del image, decoding  # A third of the memory in use, and writing needs some.
        paths = _write_layers(files, layers, annotations, linear)
        return BatchResult(paths, was_skipped=False)

    def _find_annotation_file(self, photo_path: Path) -> Path | None:
        return self._annotation_path or find_annotation_file(photo_path)

    def _get_layer_files(self, photo_path: Path, annotation_hash: str) -> LayerFiles:
        return LayerFiles(
            _make_job(photo_path, self._output_directory),
            _hash_settings(annotation_hash, self._separation, self._options),
            self._options,
            overwrite=self._overwrite,
            reserved=self._reserved,
        )


def separate_photos(
    paths: PathLike | Iterable[PathLike],
    output_directory: PathLike | None = None,
    *,
    separation: SeparationOptions = DEFAULT_SEPARATION_OPTIONS,
    options: ExportOptions = DEFAULT_EXPORT_OPTIONS,
    annotation_file: PathLike | None = None,
    overwrite: bool = False,
    progress: Progress = ignore_progress,
) -> dict[Path, tuple[Path, ...]]:
    """`refsep separate` on files and directories. Returns each photo's layer files.

    The first photo that fails raises `InputError`. A second call skips those that succeeded.
    """
    batch = SeparationBatch(
        list_photos(paths),
        output_directory,
        separation=separation,
        options=options,
        annotation_file=annotation_file,
        overwrite=overwrite,
    )
    layer_paths: dict[Path, tuple[Path, ...]] = {}

    def report_progress(fraction: float) -> None:
        progress((len(layer_paths) + fraction) / len(batch.photo_paths))

    for photo_path in batch.photo_paths:
        layer_paths[photo_path] = batch.separate(photo_path, report_progress).paths
    return layer_paths


def export_photo(
    store: AnnotationStore,
    photo: Photo,
    annotations: Sequence[Annotation],
    output_directory: PathLike | None = None,
    *,
    separation: SeparationOptions = DEFAULT_SEPARATION_OPTIONS,
    options: ExportOptions = DEFAULT_EXPORT_OPTIONS,
    overwrite: bool = False,
    layers: refsep.Layers | None = None,
    progress: Progress = ignore_progress,
) -> tuple[Path, ...]:
    """Write what `SeparationBatch.separate` would, for a photo that is already open.

    `layers` saves the separation, if it is known for these annotations and options.
    """
    # A result of pixels or annotations other than those on disk is never up to date.
    is_photo_current = store.photo_stamp == get_file_stamp(store.photo_path)
    annotation_hash = store.hash_annotations(annotations) if is_photo_current else None
    files = LayerFiles(
        _make_job(store.photo_path, output_directory),
        _hash_settings(annotation_hash or uuid.uuid4().hex, separation, options),
        options,
        overwrite=overwrite,
        is_array=store.photo_stamp is None,
    )
    files.prepare()
    layers = layers or _separate(photo, annotations, separation, progress)
    return _write_layers(files, layers, annotations, separation.linear)


def _make_job(photo_path: Path, output_directory: PathLike | None) -> Job:
    return Job("separate", [photo_path], get_output_directory(photo_path, output_directory))


def _hash_settings(
    annotation_hash: str, separation: SeparationOptions, options: ExportOptions
) -> str:
    # A transmission that was written with its reflection is also up to date without it.
    write_options = asdict(options) | {"scene_only": None}
    prior_hash = separation.prior and separation.prior.hash
    return hash_settings(annotation_hash, vars(separation) | {"prior": prior_hash}, write_options)


def _has_annotations(path: Path) -> bool:
    try:
        return bool(load_annotations(path))
    except InputError:
        return False


def _load_stroke_kernel(annotations: Sequence[Annotation], shape: tuple[int, ...]) -> None:
    """Initialise Numba if there are strokes, which takes about as long as loading a network."""
    from refsep.guided.annotations.rasteriser import rasterise_strokes

    rasterise_strokes(annotations, Grid.from_shape(shape, (1, 1)))


def _separate(
    image: np.ndarray | Photo,
    annotations: Sequence[Annotation],
    separation: SeparationOptions,
    progress: Progress,
) -> refsep.Layers:
    return refsep.separate(
        image,
        annotations,
        method=separation.method,
        reflection_share=separation.reflection_share,
        prior=separation.prior,
        progress=progress,
    )


def _write_layers(
    files: LayerFiles, layers: refsep.Layers, annotations: Sequence[Annotation], linear: bool
) -> tuple[Path, ...]:
    transmission = refsep.render_transmission(layers, annotations)
    return files.write(transmission, layers.reflection, linear=linear)
