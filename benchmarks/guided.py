"""The library's guided separation, on scikit-image's photos, which nothing was tuned on."""

import io
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from skimage import data

import refsep
from benchmarks.timing import Measurement, process_cost, warm_seconds
from refsep.evaluation.pick_simulator import sample_edge_locations, simulate_picks
from refsep.guided.methods import METHODS
from refsep.guided.separation import preview
from refsep.workflows.demo_photo import make_demo_photo, simulate_demo_annotations

REPOSITORY = Path(__file__).parents[1]
TIMING_SCRIPT = Path(__file__).with_name("time_sum.py")
BASELINE_COMMIT = "3e5715e"
PAPER_SHAPE, PAPER_PICK_COUNT, TENFOLD_SHAPE = (321, 481), 700, (1015, 1521)
TARGET_SECONDS = {"gmm-c": 2.4, "learned": 0.5}
MAX_TENFOLD_RATIO = 11
FIRST_CALL = "import numpy, refsep; refsep.candidates(numpy.eye(8), 3, 3)"


class Mixture(NamedTuple):
    image: np.ndarray
    reflection: np.ndarray
    picks: list[refsep.Pick]


def make_mixture(shape: tuple[int, int], seed: int = 0) -> Mixture:
    """Return a grey sum with simulated picks as dense as 700 in a 481×321 image."""
    rng = np.random.default_rng(seed)
    photos = data.camera(), data.coffee()[..., 1], data.chelsea()[..., 1], data.astronaut()[..., 1]
    layers = []
    for index in rng.permutation(len(photos))[:2]:
        top, left = rng.integers(200, size=2)
        tiled = np.pad(photos[index], [(0, side) for side in shape], mode="symmetric")
        layers.append(tiled[top : top + shape[0], left : left + shape[1]] / np.float32(255))
    image = layers[0] + layers[1]
    pick_count = round(PAPER_PICK_COUNT * image.size / np.prod(PAPER_SHAPE))
    locations = sample_edge_locations(image, pick_count, rng)
    picks = simulate_picks(image, layers[0], locations, rng, prior=refsep.load_prior())
    return Mixture(image, layers[1], picks)


def _separate_sum(mixture: Mixture, method: str = "gmm-c") -> np.ndarray:
    layers = refsep.separate(mixture.image, mixture.picks, method=method, reflection_share=0.5)
    return layers.reflection


def _measure_candidates() -> Iterator[Measurement]:
    image, rows = data.camera() / 255, iter(range(20, 500, 9))
    seconds = warm_seconds(lambda: refsep.candidates(image, next(rows), 250), repeats=40)
    yield Measurement("candidates", "library", "warm, a new patch", seconds, 0.008)
    seconds, peak = process_cost("-c", FIRST_CALL)
    yield Measurement("candidates", "library", "first call, with start-up", seconds, 2, peak, 1)


def _measure_sums() -> Iterator[Measurement]:
    small, large = make_mixture(PAPER_SHAPE), make_mixture(TENFOLD_SHAPE)
    for method in METHODS:
        feature = f"separate, {method}"
        seconds = warm_seconds(partial(_separate_sum, small, method))
        description = f"481×321 sum, {len(small.picks)} picks"
        yield Measurement(feature, "library", description, seconds, TARGET_SECONDS.get(method))
        start = time.perf_counter()
        _separate_sum(large, method)
        large_seconds = time.perf_counter() - start
        yield Measurement(
            feature,
            "library",
            f"ten times the area, {len(large.picks)} picks",
            large_seconds,
            MAX_TENFOLD_RATIO * seconds,
            note=f"{large_seconds / seconds:.1f} times the time",
        )


def _compare_with_baseline_commit(directory: Path) -> Iterator[Measurement]:
    """Time GMM-C from this checkout and from `BASELINE_COMMIT`, each in a fresh process."""
    archive = subprocess.run(
        ["git", "archive", BASELINE_COMMIT, "refsep"], cwd=REPOSITORY, stdout=subprocess.PIPE
    )
    if archive.returncode:
        print(f"skipped: this clone lacks commit {BASELINE_COMMIT}", file=sys.stderr)
        return
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(directory, filter="data")
    image, reflection, picks = make_mixture(PAPER_SHAPE)
    path = directory / "mixture.npz"
    np.savez(
        path,
        image=image,
        reflection=reflection,
        locations=[(pick.row, pick.col, pick.size) for pick in picks],
        layers=[(pick.transmission, pick.reflection) for pick in picks],
        components=[pick.components for pick in picks],
    )
    command = [sys.executable, TIMING_SCRIPT, path, "gmm-c"]
    (seconds, psnr), (baseline_seconds, baseline_psnr) = (
        map(
            float,
            subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(root)}).split(),
        )
        for root in (REPOSITORY, directory)
    )
    yield Measurement(
        "separate, gmm-c",
        "library",
        f"481×321 sum, against commit {BASELINE_COMMIT}",
        seconds,
        baseline_seconds / 2,
        process_cost(*command[1:])[1],
        1.5,
        f"{baseline_seconds / seconds:.1f} times its speed, and {psnr - baseline_psnr:+.2f} dB",
    )


def _measure_photos() -> Iterator[Measurement]:
    demo = make_demo_photo()
    annotations = simulate_demo_annotations(demo)
    large = demo.image.repeat(7, axis=0).repeat(7, axis=1)
    for image in (demo.image, large):
        size = f"{image[..., 0].size / 1e6:.2g} MP"
        for feature, function in (("preview", preview), ("separate, learned", refsep.separate)):
            seconds = warm_seconds(partial(function, image, annotations), repeats=1)
            yield Measurement(feature, "library", f"a new {size} colour photo", seconds)
        layers = refsep.separate(image, annotations)
        seconds = warm_seconds(partial(refsep.suggest, image, annotations, layers=layers))
        yield Measurement("suggest", "library", f"{size}, given the layers", seconds, 0.1)


def run() -> Iterator[Measurement]:
    yield from _measure_candidates()
    yield from _measure_sums()
    with tempfile.TemporaryDirectory() as directory:
        yield from _compare_with_baseline_commit(Path(directory))
    yield from _measure_photos()
