"""The commands from file to file, each in a fresh process, and the annotation file."""

import os
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image

from benchmarks.timing import Measurement, process_cost, warm_seconds
from refsep import Stroke, candidates, load_annotations, save_annotations, write_image
from refsep.workflows import SeparationBatch, get_annotation_path, list_photos
from refsep.workflows.demo_photo import make_demo_photo, simulate_demo_annotations


def _measure_command(*arguments: object) -> tuple[float, float]:
    return process_cost("-m", "refsep", *arguments)


def _resize_layer(layer: np.ndarray, scale: float) -> np.ndarray:
    size = round(layer.shape[1] * scale), round(layer.shape[0] * scale)
    planes = (Image.fromarray(layer[..., channel]) for channel in range(3))
    return np.dstack([np.asarray(plane.resize(size, Image.Resampling.BICUBIC)) for plane in planes])


def _write_noisy_photo(path: Path, image: np.ndarray, seed: int) -> None:
    """Add sensor noise, which is what makes a real photo slow to encode and decode."""
    noise = np.random.default_rng(seed).standard_normal((*image.shape[:2], 1), np.float32)
    write_image(path, image + 0.002 * noise)


def _compute_scale(megapixels: float) -> float:
    rows, cols = make_demo_photo().image.shape[:2]
    return (megapixels * 1e6 / (rows * cols)) ** 0.5


def _measure_demo(directory: Path) -> Iterator[Measurement]:
    _measure_command("demo", "-o", directory / "warm-up")  # Any download is not timed.
    with mock.patch.dict(os.environ, NUMBA_CACHE_DIR=str(directory / "kernels")):
        first_seconds, _ = _measure_command("demo", "-o", directory / "first")
        seconds, peak = _measure_command("demo", "-o", directory / "later")
    yield Measurement("refsep demo", "CLI", "600×400", seconds, peak_gb=peak)
    yield Measurement("refsep demo", "CLI", "600×400, no kernel cache", first_seconds, seconds + 5)


def _measure_separate(directory: Path, megapixels: int, *, annotated: bool) -> Measurement:
    demo_photo, scale = make_demo_photo(), _compute_scale(megapixels)
    path = directory / f"{megapixels}-{annotated}.jpg"
    image = _resize_layer(demo_photo.image, scale)
    _write_noisy_photo(path, image, seed=0)
    marks = [
        replace(mark, points=np.multiply(mark.points, scale), radius=mark.radius * scale)
        for mark in (simulate_demo_annotations(demo_photo) if annotated else [])
    ]
    if annotated:
        save_annotations(get_annotation_path(path), marks, image)
    del image
    seconds, peak = _measure_command("separate", path)
    # The reflection is soft: 6 s and 2 GB at 12 MP, in proportion to the size.
    targets = 6 * megapixels / 12, 2 * megapixels / 12
    description = f"{megapixels} MP JPEG, {len(marks) or 'no'} marks"
    return Measurement("refsep separate", "CLI", description, seconds, targets[0], peak, targets[1])


def _measure_sharp_reflection(directory: Path) -> Measurement:
    """Blinds under a stroke over the whole photo, so that every tile is refined."""
    path, image = (
        directory / "sharp.jpg",
        _resize_layer(make_demo_photo().image, _compute_scale(12)),
    )
    image = 0.9 * image + np.float32(0.08) * (np.arange(len(image)) % 6 < 3)[:, None, None]
    _write_noisy_photo(path, image, seed=0)
    stroke = Stroke([np.divide(image.shape[:2], 2)], "reflection", max(image.shape))
    save_annotations(get_annotation_path(path), [stroke], image)
    del image
    seconds, peak = _measure_command("separate", path)
    return Measurement("refsep separate", "CLI", "12 MP JPEG, sharp all over", seconds, 15, peak, 2)


def _measure_directory(directory: Path, photo_count: int) -> Iterator[Measurement]:
    (photo_directory := directory / f"{photo_count} photos").mkdir()
    image = _resize_layer(make_demo_photo().image, 0.5)
    for index in range(photo_count):
        _write_noisy_photo(photo_directory / f"{index}.jpg", image, seed=index)
    description = f"{photo_count} JPEGs of 300×200"
    for state in ("", ", up to date"):
        seconds, peak = _measure_command("separate", photo_directory)
        yield Measurement("refsep separate", "CLI", description + state, seconds, peak_gb=peak)

    def get_statuses() -> None:
        batch = SeparationBatch(list_photos(photo_directory))
        for path in batch.photo_paths:
            batch.get_status(path)

    yield Measurement("export status", "library", description, warm_seconds(get_statuses))


def _measure_unmix(directory: Path, megapixels: int) -> Measurement:
    demo_photo = make_demo_photo()
    paths = [directory / f"capture-{megapixels}-{index}.jpg" for index in range(2)]
    for seed, (path, gain) in enumerate(zip(paths, (0.3, 1.5), strict=True)):
        mixture = demo_photo.transmission + np.float32(gain) * demo_photo.reflection
        _write_noisy_photo(path, _resize_layer(mixture, _compute_scale(megapixels)), seed)
    seconds, peak = _measure_command("unmix", *paths)
    return Measurement("refsep unmix", "CLI", f"two {megapixels} MP JPEGs", seconds, 6, peak, 2)


def _measure_annotation_file(directory: Path, pick_count: int) -> Iterator[Measurement]:
    image, path = make_demo_photo().image, directory / f"{pick_count}.json"
    locations = np.random.default_rng(0).integers(image.shape[:2], size=(pick_count // 100, 2))
    picks = [pick for location in locations for pick in candidates(image, *location, n=100)]
    description = f"{len(picks):,} picks"
    seconds = warm_seconds(lambda: save_annotations(path, picks, image))
    target_seconds = 0.02 if pick_count == 700 else None
    yield Measurement("save_annotations", "library", description, seconds, target_seconds)
    seconds = warm_seconds(lambda: load_annotations(path, image))
    yield Measurement("load_annotations", "library", description, seconds)


def run() -> Iterator[Measurement]:
    yield Measurement("refsep --help", "CLI", "", _measure_command("--help")[0], 0.5)
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        yield from _measure_annotation_file(directory, 700)
        yield from _measure_annotation_file(directory, 7000)
        yield from _measure_demo(directory)
        _measure_separate(directory, 1, annotated=True)  # Compiles the full-resolution kernels.
        yield _measure_separate(directory, 12, annotated=False)
        yield _measure_separate(directory, 12, annotated=True)
        yield _measure_sharp_reflection(directory)
        yield _measure_separate(directory, 50, annotated=True)
        yield from _measure_directory(directory, 20)
        yield from _measure_directory(directory, 200)
        _measure_unmix(directory, 1)
        yield _measure_unmix(directory, 12)
