"""Filling `data/<name>/` from the local copies in `REFSEP_DATA`, or else by download."""

import hashlib
import os
import re
import tarfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated

from pydantic import Field

from refsep.evaluation.config import Config, load_config
from refsep.evaluation.project import BUILD, DATA, write_bytes
from refsep.utils.errors import InputError

DOWNLOADS = BUILD / "downloads"
RETRY_COUNT = 2
TIMEOUT_SECONDS = 60

type Sha256 = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
type Files = dict[str, bytes]
"""File contents by POSIX path, relative to the data set's directory."""


class DatasetUnavailableError(InputError):
    """The data set has no local copy, and has no download or its download failed."""


class RemoteFile(Config):
    url: str
    sha256: Sha256


class Archive(Config):
    url: str
    local_copy: str  # A tar archive, or a directory of the extracted files, in REFSEP_DATA.
    members: dict[re.Pattern[str], str]  # From a member's name to a template for its file name.
    sha256: list[Sha256]  # The accepted values of `compute_content_hash`.


class LocalFiles(Config):
    directory: str  # In REFSEP_DATA.
    patterns: list[str]
    description: str


class DatasetConfig(Config):
    archive: Archive | None = None
    files: dict[str, RemoteFile] = {}
    local: LocalFiles | None = None


def download_dataset(name: str) -> None:
    """Write all files of the data set `name`, or none. Nothing that is already valid is fetched."""
    config = load_config(f"data.{name}", DatasetConfig)
    (DATA / name).mkdir(parents=True, exist_ok=True)
    files = {
        file_name: _fetch_file(f"{name}/{file_name}", source)
        for file_name, source in config.files.items()
    }
    if config.archive:
        files |= _fetch_archive(name, config.archive)
    if config.local:
        files |= _read_local_files(name, config.local)
    for file_name, content in files.items():
        write_bytes(DATA / name / file_name, content)


def is_dataset_present(name: str) -> bool:
    return bool(_list_files(DATA / name))


def describe_missing_dataset(name: str) -> str:
    """Return a message that says how to get the data set `name`."""
    if local := load_config(f"data.{name}", DatasetConfig).local:
        remedy = f"{local.description} Put the files in {DATA / name}"
    else:
        remedy = f"Run `python -m refsep.experiments download {name}`"
    return f"{DATA / name} is empty. {remedy}, then run `dvc repro`."


def compute_content_hash(files: Mapping[str, bytes]) -> str:
    """Return the SHA-256 of the sorted `sha256sum` listing, which repacking does not change."""
    listing = "".join(f"{_compute_sha256(files[name])}  {name}\n" for name in sorted(files))
    return _compute_sha256(listing.encode())


def _fetch_file(relative_path: str, source: RemoteFile) -> bytes:
    existing_path = DATA / relative_path
    if existing_path.is_file():
        content = existing_path.read_bytes()
        if _compute_sha256(content) == source.sha256:
            return content
    path = _find_local_copy(relative_path) or _download(relative_path, source.url, source.sha256)
    content = path.read_bytes()
    _check_hash(path, _compute_sha256(content), [source.sha256])
    return content


def _fetch_archive(name: str, source: Archive) -> Files:
    existing = _read_files(DATA / name, _list_files(DATA / name))
    if compute_content_hash(existing) in source.sha256:
        return {}
    if path := _find_local_copy(source.local_copy):
        files = _read_archive(path, source)
    else:
        path = _download(source.local_copy, source.url, None)
        try:
            files = _read_archive(path, source)
        except InputError as error:
            raise DatasetUnavailableError(f"the download from {source.url}: {error}") from error
        finally:
            path.unlink()
    if unexpected := sorted(existing.keys() - files.keys()):
        raise InputError(f"{DATA / name / unexpected[0]} is not part of {name}: move it elsewhere")
    return files


def _read_archive(path: Path, source: Archive) -> Files:
    files = {}
    if path.is_dir():
        files = _read_files(path, path.glob("[!.]*.jpg"))
    else:
        try:
            with tarfile.open(path) as archive:
                for member in archive:
                    for pattern, template in source.members.items():
                        match = pattern.fullmatch(member.name)
                        if match and (file := archive.extractfile(member)):
                            files[match.expand(template)] = file.read()
        except (tarfile.TarError, EOFError, OSError) as error:
            raise InputError(f"{path} is not a complete tar archive") from error
    _check_hash(path, compute_content_hash(files), source.sha256)
    return files


def _read_local_files(name: str, source: LocalFiles) -> Files:
    files = {}
    if directory := _find_local_copy(source.directory):
        paths = (path for pattern in source.patterns for path in directory.glob(pattern))
        files = _read_files(directory, (path for path in paths if not path.name.startswith(".")))
    if not files and not is_dataset_present(name):
        raise DatasetUnavailableError(f"{name} has no download and no copy in REFSEP_DATA")
    # These files have no hash to check, so one that the user put in `data/` is never replaced.
    return {path: content for path, content in files.items() if not (DATA / name / path).exists()}


def _find_local_copy(relative_path: str) -> Path | None:
    directory = os.environ.get("REFSEP_DATA")
    if not directory:
        return None
    if not Path(directory).is_dir():
        raise InputError(f"REFSEP_DATA must be a directory, got {directory!r}")
    path = Path(directory, relative_path)
    return path if path.exists() else None


def _download(relative_path: str, url: str, sha256: str | None) -> Path:
    import pooch

    cache = pooch.create(
        DOWNLOADS,
        base_url="",
        registry={relative_path: sha256},
        urls={relative_path: url},
        retry_if_failed=RETRY_COUNT,
    )
    downloader = pooch.HTTPDownloader(progressbar=True, timeout=TIMEOUT_SECONDS)
    try:
        return Path(cache.fetch(relative_path, downloader=downloader))
    except (OSError, ValueError) as error:  # Pooch raises ValueError for a hash mismatch.
        raise DatasetUnavailableError(
            f"could not download {url} ({error}): try again, or set REFSEP_DATA to a directory "
            f"that contains {relative_path}"
        ) from error


def _list_files(directory: Path) -> list[Path]:
    """Hidden files are placeholders, temporary files, or the operating system's metadata."""
    return [path for path in directory.rglob("[!.]*") if path.is_file()]


def _read_files(directory: Path, paths: Iterable[Path]) -> Files:
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


def _compute_sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _check_hash(path: Path, actual: str, accepted: list[str]) -> None:
    if actual not in accepted:
        raise InputError(f"{path} is corrupt: its SHA-256 is {actual}, expected {accepted[0]}")
