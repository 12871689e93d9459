"""The record in each layer file of the job that wrote it. It holds only hashes."""

import hashlib
import os
import zlib
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import refsep
from refsep.guided.annotations.fingerprint import (
    MIN_SERIES_SIMILARITY,
    Fingerprint,
    compute_similarity,
    find_reorientation,
)
from refsep.images import read_image_info, read_thumbnail
from refsep.utils.errors import InputError
from refsep.utils.failures import prefix_errors_with_path
from refsep.utils.paths import PRETRAINED_DIRECTORY

_PREFIX = "job1"


class Provenance(NamedTuple):
    location_hash: str  # The command, and the inputs' paths relative to the output directory.
    stat_hash: str  # Those, and the inputs' sizes and modification times.
    content_hash: str  # The command, and the inputs' bytes.
    settings_hash: str  # The options, the annotations and the installed models.

    def to_text(self) -> str:
        return "-".join((_PREFIX, *self))


def read_provenance(path: Path) -> Provenance | None:
    """The provenance in the header of `path`; None if there is no such file, image or record."""
    try:
        prefix, *hashes = (read_image_info(path).provenance or "").split("-")
    except InputError:
        return None
    return Provenance(*hashes) if (prefix, len(hashes)) == (_PREFIX, 4) else None


class Job:
    """One command on `input_paths`, writing to `output_directory`. Inputs are hashed on demand."""

    def __init__(self, command: str, input_paths: Sequence[Path], output_directory: Path) -> None:
        self.command = command
        self.input_paths = input_paths
        self.output_directory = output_directory
        relative_paths = sorted(_get_relative_path(path, output_directory) for path in input_paths)
        self.location_hash = hash_values(command, relative_paths)
        self.stat_hash = hash_values(self.location_hash, list(map(get_file_stamp, input_paths)))

    @cached_property
    def content_hash(self) -> str:
        return hash_values(self.command, sorted(map(_hash_file, self.input_paths)))

    def get_provenance(self, settings_hash: str) -> Provenance:
        return Provenance(self.location_hash, self.stat_hash, self.content_hash, settings_hash)

    def is_up_to_date(self, record: Provenance | None, settings_hash: str) -> bool:
        """Whether this job would write again what `record` describes."""
        if record is None or record.settings_hash != settings_hash:
            return False
        return self._has_same_inputs(record)

    def has_written(self, record: Provenance | None, transmission_path: Path) -> bool:
        """Whether `record` is from an earlier run of this job, with any settings.

        The photo may have been edited since. But another picture under the same path, as on a
        reused memory card, makes another job.
        """
        if record is None or record.location_hash != self.location_hash:
            return False
        if self._has_same_inputs(record):
            return True
        earlier, current = map(read_thumbnail_fingerprint, (transmission_path, self.input_paths[0]))
        return (
            compute_similarity(earlier, current) >= MIN_SERIES_SIMILARITY
            or find_reorientation(earlier, current) is not None
        )

    def _has_same_inputs(self, record: Provenance) -> bool:
        return record.stat_hash == self.stat_hash or record.content_hash == self.content_hash


def hash_values(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:16]


def hash_settings(*settings: object) -> str:
    return hash_values(_hash_installation(), *settings)


def get_file_stamp(path: Path) -> tuple[int, int] | None:
    """The size and modification time of `path`; None if it has none, as for an array photo."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def read_thumbnail_fingerprint(path: Path) -> Fingerprint | None:
    """For `compute_similarity` only, since the levels are sRGB-encoded. None if unreadable."""
    try:
        return Fingerprint.from_image(read_thumbnail(path))
    except InputError:
        return None


@cache
def _hash_installation() -> str:
    """Changes with the release and with any pretrained model, which makes results outdated."""
    models = sorted(p for p in PRETRAINED_DIRECTORY.rglob("*") if p.suffix in (".onnx", ".npz"))
    return hash_values(refsep.__version__, [zlib.crc32(path.read_bytes()) for path in models])


def _hash_file(path: Path) -> str:
    if not path.exists():  # The name of an array photo is made from its pixels.
        return path.name
    with prefix_errors_with_path(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _get_relative_path(path: Path, start: Path) -> str:
    """Relative, so that a directory of photos and results can be moved as a whole."""
    absolute = Path(os.path.realpath(path.parent), path.name)
    try:
        return absolute.relative_to(start.resolve(), walk_up=True).as_posix()
    except ValueError:  # On Windows, they are on different drives.
        return absolute.as_posix()
