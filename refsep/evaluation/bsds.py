"""The photos of BSDS300, in `data/bsds300/`."""

from pathlib import Path

import numpy as np
from PIL import Image

from refsep.evaluation.project import DATA
from refsep.utils.errors import InputError


def list_photo_paths(split: str) -> list[Path]:
    """Return the files of `split`, `"train"` or `"test"`, sorted by name."""
    directory = DATA / "bsds300" / split
    paths = sorted(directory.glob("[!.]*.jpg"))
    if not paths:
        raise InputError(f"{directory} is empty: run `dvc repro download@bsds300`")
    return paths


def read_photo(path: Path, *, colour: bool = False) -> np.ndarray:
    """Return the encoded values over 255 as float32, not linearised. Grey is Pillow's `L`."""
    with Image.open(path) as photo:
        return np.asarray(photo.convert("RGB" if colour else "L"), dtype=np.float32) / 255


def load_photos(split: str, *, colour: bool = False) -> list[np.ndarray]:
    return [read_photo(path, colour=colour) for path in list_photo_paths(split)]
