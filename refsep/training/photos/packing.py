"""Training photos and real pairs as small ZIP archives of WebP files, which are easy to copy."""

import io
import zipfile
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image

MIN_SHORT_SIDE, PHOTO_SHORT_SIDE, PHOTO_QUALITY = 300, 448, 80
PAIR_SHORT_SIDE, PAIR_QUALITY = 640, 93


def open_resized(source: Path | io.BytesIO, short_side: int) -> Image.Image:
    """Decode an RGB image, reduced so that its shorter side is at most `short_side`."""
    image = Image.open(source).convert("RGB")
    scale = min(1, short_side / min(image.size))
    size = round(image.width * scale), round(image.height * scale)
    return image.resize(size, Image.Resampling.LANCZOS)


def encode_webp(image: Image.Image, quality: int) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "WEBP", quality=quality, method=1)
    return buffer.getvalue()


def pack_photos(paths: Iterable[Path], archive_path: Path, stride: int = 1) -> None:
    """Write every `stride`-th of the photos that are large enough for a training crop."""
    images = (open_resized(path, PHOTO_SHORT_SIDE) for path in paths)
    usable = (image for image in images if min(image.size) >= MIN_SHORT_SIDE)
    with zipfile.ZipFile(archive_path, "w") as archive:
        for index, image in enumerate(islice(usable, 0, None, stride)):
            archive.writestr(f"{index}.webp", encode_webp(image, PHOTO_QUALITY))


def pack_pairs(pairs: Iterable[tuple[Path, Path]], archive_path: Path) -> None:
    """Write each `(photo through glass, ground truth)` as two consecutive members."""
    with zipfile.ZipFile(archive_path, "w") as archive:
        for path in (path for pair in pairs for path in pair):
            data = encode_webp(open_resized(path, PAIR_SHORT_SIDE), PAIR_QUALITY)
            archive.writestr(f"{path.parent.name}/{path.stem}.webp", data)


def read_archive(path: Path) -> dict[str, bytes]:
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def decode_image(data: bytes, short_side: int) -> np.ndarray:
    return np.array(open_resized(io.BytesIO(data), short_side))
