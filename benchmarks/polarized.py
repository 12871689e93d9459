"""Unmixing polarizer captures."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from skimage import data

from benchmarks.timing import Measurement, process_cost, warm_seconds
from refsep.images import write_image
from refsep.polarized.kernel_ica import fit_kernel_ica
from refsep.polarized.methods import CONTRASTS, METHODS
from refsep.polarized.mosaic import split_mosaic
from refsep.polarized.unmixing import unmix
from refsep.polarized.warping import warp_image
from refsep.widgets.unmixer.widget import Unmixer

MIXING = np.array([[0.5, 0.1], [0.5, 0.4]], np.float32)
NOISE_SIGMA = 0.002
SHAKE = np.array([[1, -0.01, 12.3], [0.01, 1, -20.6], [0, 0, 1]])
UNMIX_SAVED_ARRAYS = "import sys, numpy, refsep; refsep.unmix(numpy.load(sys.argv[1]))"


def make_captures(rows: int, cols: int) -> np.ndarray:
    """Return two colour captures of two sample photos, with noise for the denoiser to remove."""
    photos = [Image.fromarray(photo) for photo in (data.astronaut(), data.coffee())]
    layers = np.array([photo.resize((cols, rows), Image.Resampling.BICUBIC) for photo in photos])
    noise = NOISE_SIGMA * np.random.default_rng(0).standard_normal(layers.shape, np.float32)
    return np.tensordot(MIXING, (layers / np.float32(255)) ** 2, 1) + noise


def run() -> Iterator[Measurement]:
    rng = np.random.default_rng(0)
    samples = MIXING @ np.array([rng.laplace(size=2000), rng.exponential(size=2000)])
    for contrast in CONTRASTS:
        seconds = warm_seconds(partial(fit_kernel_ica, samples, contrast), repeats=5)
        yield Measurement(f"Kernel ICA, {contrast}", "library", "2,000 samples", seconds, 0.07)

    small = make_captures(321, 481)[..., 1]
    for method in METHODS:
        seconds = warm_seconds(partial(unmix, small, method=method))
        yield Measurement(f"unmix, {method}", "library", "0.15 MP grey pair", seconds)

    mosaic = np.empty((2048, 2448), np.float32)
    views = make_captures(1024, 1224)[..., 1]
    mosaic[::2, ::2], mosaic[1::2, 1::2] = views
    mosaic[::2, 1::2] = mosaic[1::2, ::2] = views.mean(axis=0)
    seconds = warm_seconds(lambda: unmix(split_mosaic(mosaic)), repeats=1)
    yield Measurement("unmix, mosaic", "library", "5 MP grey mosaic", seconds)

    rows, cols = np.indices(mosaic.shape)
    views = make_captures(*mosaic.shape)
    views = np.array([views[0], views.mean(axis=0), views[1]])
    mosaic = views[rows % 2 + cols % 2, rows, cols, rows // 2 % 2 + cols // 2 % 2]
    seconds = warm_seconds(lambda: unmix(split_mosaic(mosaic)), repeats=1)
    yield Measurement("unmix, colour mosaic", "library", "5 MP colour mosaic", seconds)

    with tempfile.TemporaryDirectory() as directory:
        yield from _measure_twelve_megapixels(Path(directory))


def _measure_twelve_megapixels(directory: Path) -> Iterator[Measurement]:
    large = make_captures(3000, 4000)
    for feature in ("unmix, tripod", "unmix, hand-held"):
        if feature.endswith("hand-held"):
            large[1] = np.nan_to_num(warp_image(large[1], SHAKE))
        np.save(directory / "shots.npy", large)
        _, peak = process_cost("-c", UNMIX_SAVED_ARRAYS, directory / "shots.npy")
        seconds = warm_seconds(partial(unmix, large), repeats=1)
        yield Measurement(feature, "library", "12 MP colour pair", seconds, 5, peak, 2)

    paths = [directory / "a.jpg", directory / "b.jpg"]
    for path, capture in zip(paths, large, strict=True):
        write_image(path, capture)
    command = "import sys; from refsep.cli import main; sys.exit(main())"
    seconds, peak = process_cost("-c", command, "unmix", *paths, "-o", directory / "layers")
    yield Measurement("refsep unmix", "CLI", "12 MP hand-held JPEG pair", seconds, 6, peak, 2)

    widget = Unmixer(paths)
    levels = iter([0.1, 0.2, 0.3, 0.4])
    seconds = warm_seconds(lambda: setattr(widget.scene_slider, "value", next(levels)))
    yield Measurement("Unmixer slider", "widget", "12 MP colour pair", seconds)
