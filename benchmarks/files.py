"""Reading a photo and writing its two layers, in each format, and the annotation file."""

import functools
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image

from benchmarks.timing import Measurement, process_cost, warm_seconds
from refsep import Pick, load_annotations, save_annotations, write_image
from refsep.images import read_image_info, read_thumbnail
from refsep.images.curves import SRGB
from refsep.images.profiles import build_cicp_profile
from refsep.images.samples import normalise_samples

SIZES = {12: (3000, 4000), 50: (6144, 8192)}  # by megapixels
CASES = (
    (12, "JPEG", ".jpg", np.uint8),
    (12, "8-bit PNG", ".png", np.uint8),
    (12, "16-bit PNG", ".png", np.uint16),
    (12, "16-bit TIFF", ".tif", np.uint16),
    (12, "lossless WebP", ".webp", np.uint8),
    (12, "AVIF", ".avif", np.uint8),
    (12, "lossless JPEG XL", ".jxl", np.uint8),
    (50, "JPEG", ".jpg", np.uint8),
)
TARGET_SECONDS_PER_12_MP = {".jpg": 1, ".avif": 6}
READ_AND_WRITE = """
import sys
from refsep.images import read_image, write_images
photo, first, second = sys.argv[1:]
image = read_image(photo)
image *= 0.5
write_images({first: image, second: image}, like=photo, private=[second])
"""


def make_large_photo(megapixels: int) -> np.ndarray:
    """Return an upsampled sample photo with sensor noise, which dominates the coding time."""
    rows, cols = SIZES[megapixels]
    upsampled = Image.fromarray(skimage.data.coffee()).resize(
        (cols, rows), Image.Resampling.BICUBIC
    )
    image = SRGB.decode(normalise_samples(np.arange(256, dtype=np.uint8)))[np.asarray(upsampled)]
    image += 0.004 * np.random.default_rng(0).standard_normal((rows, cols, 1), np.float32)
    return image


def _measure_photo_files(directory: Path) -> Iterator[Measurement]:
    # Like a phone's photo, each file has the Display P3 profile, which costs a colour conversion.
    profiled = directory / "profiled.png"
    Image.new("RGB", (1, 1)).save(profiled, icc_profile=build_cicp_profile("RGB", 12, 13))
    get_image = functools.lru_cache(1)(make_large_photo)
    for megapixels, name, suffix, dtype in CASES:
        paths = [directory / f"{stem}{suffix}" for stem in ("photo", "first", "second")]
        write_image(paths[0], get_image(megapixels), like=profiled, dtype=dtype)
        seconds, peak = process_cost("-c", READ_AND_WRITE, *paths)
        yield Measurement(
            "read a photo, write two layers",
            "library",
            f"{megapixels} MP {name}, Display P3",
            seconds,
            target_seconds=TARGET_SECONDS_PER_12_MP.get(suffix, 3) * megapixels / 12,
            peak_gb=peak,
            note="a fresh process",
        )
    photo = directory / "photo.jpg"
    for reader in (read_image_info, read_thumbnail):
        seconds = warm_seconds(functools.partial(reader, photo))
        yield Measurement(reader.__name__, "library", "50 MP JPEG", seconds)


def _measure_annotation_file(path: Path) -> Iterator[Measurement]:
    rng, image = np.random.default_rng(0), np.zeros((321, 481))
    picks = [Pick(*rng.integers(321, size=2), 8, *rng.normal(size=(2, 8, 8))) for _ in range(700)]
    saving = warm_seconds(lambda: save_annotations(path, picks, image))
    yield Measurement("save_annotations", "library", "700 picks", saving)
    loading = warm_seconds(lambda: load_annotations(path))
    yield Measurement("load_annotations", "library", "700 picks", loading)


def run() -> Iterator[Measurement]:
    with tempfile.TemporaryDirectory() as directory:
        yield from _measure_photo_files(Path(directory))
        yield from _measure_annotation_file(Path(directory, "photo.refsep.json"))
