"""Prior files: NumPy archives of `refsep_prior` (the format version), weights and covariances."""

import functools
import zipfile
import zlib
from numbers import Integral
from pathlib import Path
from typing import BinaryIO

import numpy as np

from refsep.prior.matlab import read_matlab_prior
from refsep.prior.mixture import MAX_COMPONENTS, Prior, check_component_count
from refsep.utils.errors import InputError
from refsep.utils.files import PathLike, atomic_path
from refsep.utils.paths import PRETRAINED_DIRECTORY

VERSION = 1
MAX_BYTES = 64 << 20  # Several times what `MAX_COMPONENTS` covariances take in double precision.


def load_prior(components: int | PathLike = 200) -> Prior:
    """Return the pretrained prior with 50 or 200 components, or the prior saved at a path.

    A path that ends in `.mat` is read in the layout of Springer and Weiss's `gmm.mat`.
    """
    if isinstance(components, Integral | int):
        return _load_pretrained(int(components))
    return _read_prior(Path(components))


def save_prior(path: PathLike, prior: Prior) -> None:
    """Write `prior` to `path`, atomically."""
    with atomic_path(path) as temporary_path, temporary_path.open("wb") as file:
        np.savez_compressed(
            file,
            refsep_prior=VERSION,
            weights=prior.weights.astype(np.float32),
            covariances=prior.covariances.astype(np.float32),
        )


@functools.cache
def _load_pretrained(component_count: int) -> Prior:
    if component_count not in (50, 200):
        raise InputError(f"a pretrained prior has 50 or 200 components, got {component_count}")
    return _read_prior(PRETRAINED_DIRECTORY / f"gmm{component_count}.npz")


def _read_prior(path: Path) -> Prior:
    try:
        with path.open("rb") as file:
            # `save_prior` writes its own format under any name.
            if path.suffix.lower() != ".mat" or zipfile.is_zipfile(path):
                return _read_archive(file)
            _check_size(path.stat().st_size)
            return read_matlab_prior(file)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except KeyError, MemoryError, TypeError, ValueError, zipfile.BadZipFile, zlib.error:
        raise InputError(f"{path} is not a refsep prior, or is damaged") from None


def _read_archive(file: BinaryIO) -> Prior:
    with zipfile.ZipFile(file) as archive:

        def read_array(name: str) -> np.ndarray:
            _check_size(archive.getinfo(f"{name}.npy").file_size)
            with archive.open(f"{name}.npy") as member:
                return np.lib.format.read_array(member)

        if (version := int(read_array("refsep_prior"))) != VERSION:
            raise InputError(f"the prior has format version {version}: upgrade refsep to open it")
        weights = read_array("weights")
        check_component_count(weights.size)
        return Prior(weights, read_array("covariances"))


def _check_size(byte_count: int) -> None:
    if byte_count > MAX_BYTES:
        raise InputError(
            f"{byte_count >> 20} MiB is too large: a prior has at most {MAX_COMPONENTS} components"
        )
