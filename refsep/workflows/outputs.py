"""Naming a job's layer files, and writing them without replacing another job's."""

from contextlib import ExitStack
from pathlib import Path

import numpy as np

from refsep.guided.annotations import LAYERS
from refsep.images import get_output_suffix, write_images
from refsep.utils.errors import InputError
from refsep.utils.failures import prefix_errors_with_path
from refsep.utils.files import check_replaceable
from refsep.utils.locking import lock_path
from refsep.workflows.listing import list_same_stem_photos
from refsep.workflows.options import ExportOptions
from refsep.workflows.paths import ReservedPaths, check_writable_directory, make_directory
from refsep.workflows.provenance import Job, read_provenance


class OutputConflictError(InputError):
    """A layer file exists and is not this job's. `overwrite=True` would replace it."""


class LayerFiles:
    """The files of one job. They take their name, format and metadata from its first input.

    With `is_array`, that input is only a name, and the default format is TIFF.
    """

    def __init__(
        self,
        job: Job,
        settings_hash: str,
        options: ExportOptions,
        *,
        overwrite: bool = False,
        reserved: ReservedPaths | None = None,
        is_array: bool = False,
    ) -> None:
        self._job = job
        self._settings_hash = settings_hash
        self._options = options
        self._overwrite = overwrite
        self._reserved = reserved or ReservedPaths(job.input_paths)
        self._photo_path = job.input_paths[0]
        self._like = None if is_array else self._photo_path
        self._candidates = self._list_candidate_paths()

    def find_up_to_date(self) -> tuple[Path, ...] | None:
        """The files, if they hold what this job would write now."""
        for paths in self._candidates:
            records = map(read_provenance, paths)
            if all(self._job.is_up_to_date(record, self._settings_hash) for record in records):
                return paths
        return None

    def has_earlier_result(self) -> bool:
        return any(self._is_own(paths[0], paths[0]) for paths in self._candidates)

    def prepare(self) -> None:
        """Before the work: raise what `write` would raise about the paths, and hash the inputs.

        An input that changes during the work then leaves an outdated result.
        """
        check_writable_directory(self._job.output_directory)
        for path in self._choose_paths():
            with prefix_errors_with_path(path):
                check_replaceable(path)
        self._job.get_provenance(self._settings_hash)

    def write(
        self, transmission: np.ndarray, reflection: np.ndarray, *, linear: bool
    ) -> tuple[Path, ...]:
        """Write all the files or none, and return their paths."""
        directory = self._job.output_directory
        provenance = self._job.get_provenance(self._settings_hash)
        make_directory(directory)
        with ExitStack() as stack:
            with prefix_errors_with_path(directory):
                stack.enter_context(lock_path(directory / f"{self._photo_path.stem}.layers"))
            paths = self._choose_paths()  # Another process may have written since the check.
            write_images(
                dict(zip(paths, (transmission, reflection), strict=False)),
                like=self._like,
                linear=linear,
                options=self._options,
                private=paths[1:],
                provenance=provenance.to_text(),
                sources=self._job.input_paths[1:],
            )
        self._reserved.add_outputs(paths, self._photo_path)
        return paths

    def _list_candidate_paths(self) -> list[tuple[Path, ...]]:
        """Files named by the stem, and then by the whole name if another photo shares the stem."""
        suffix = get_output_suffix(self._like, self._options)
        layers = LAYERS[:1] if self._options.scene_only else LAYERS
        bases = [self._photo_path.stem]
        if list_same_stem_photos(self._photo_path):
            bases.append(self._photo_path.name)
        directory = self._job.output_directory
        return [tuple(directory / f"{base}.{layer}{suffix}" for layer in layers) for base in bases]

    def _choose_paths(self) -> tuple[Path, ...]:
        reasons = {
            paths: [(path, self._reserved.get_reason(path, self._photo_path)) for path in paths]
            for paths in self._candidates
        }
        allowed = [paths for paths in reasons if not any(reason for _, reason in reasons[paths])]
        if not allowed:
            path, reason = next(entry for entry in reasons[self._candidates[0]] if entry[1])
            raise InputError(f"will not overwrite {path}, {reason}: use another output directory")
        conflicts = {
            paths: [path for path in paths if path.is_file() and not self._is_own(path, paths[0])]
            for paths in allowed
        }
        # Prefer no conflict, and then an earlier result of this job to an unused name.
        chosen = min(allowed, key=lambda paths: (bool(conflicts[paths]), not paths[0].exists()))
        if conflicts[chosen] and not self._overwrite:
            path = conflicts[chosen][0]
            cause = (
                "is the result of another photo or command"
                if read_provenance(path)
                else "has no record of being made from this photo"
            )
            raise OutputConflictError(
                f"will not overwrite {path}, which {cause}: "
                "use another output directory, or --overwrite (overwrite=True)"
            )
        return chosen

    def _is_own(self, path: Path, transmission_path: Path) -> bool:
        record = read_provenance(path)
        return self._job.is_up_to_date(record, self._settings_hash) or self._job.has_written(
            record, transmission_path
        )
