"""Stage: the default method on simulated pairs from a hand-held, automatic camera."""

from typing import Any, NamedTuple

import numpy as np

from refsep.evaluation import bsds
from refsep.evaluation.config import load_config
from refsep.evaluation.intervals import compute_bootstrap_interval
from refsep.evaluation.metrics import compute_psnr
from refsep.evaluation.polarizer_camera import sample_photo_pairs
from refsep.evaluation.polarizer_consumer_camera import (
    ConsumerCameraConfig,
    SimulatedPair,
    simulate_consumer_pair,
)
from refsep.evaluation.polarizer_metrics import fit_gain
from refsep.evaluation.project import write_metrics
from refsep.experiments.polarizer.config import ConsumerPairsConfig
from refsep.experiments.shards import run_shards
from refsep.images import encode_for_display
from refsep.polarized.captures import validate_captures
from refsep.polarized.unmixing import align_captures, apply_model, fit_aligned_model
from refsep.utils.errors import InputError
from refsep.utils.parallel import make_chunk_slices


class PairScores(NamedTuple):
    """The defaults are those of a refused pair."""

    psnr_gain: float = 0.0  # of the transmission over the less reflective capture, with EXIF
    named_with_exif: bool = False
    named_without_exif: bool = False
    silently_swapped_without_exif: bool = False
    fallback: bool = True


def main() -> None:
    config = load_config("polarizer.consumer_pairs", ConsumerPairsConfig)
    metrics: dict[str, Any] = {}
    for name, split in config.splits.items():
        photos = bsds.load_photos(split.photos, colour=True)
        pairs = list(sample_photo_pairs(photos, split.count, split.seed))
        jobs = [
            (pairs[chunk], config.camera, split.seed, chunk.start)
            for chunk in make_chunk_slices(len(pairs), config.shard_size)
        ]
        gains, *flags = np.concatenate(
            run_shards(f"polarizer_consumer_{name}", score_pairs, jobs)
        ).T
        metrics[name] = {
            "pairs": len(gains),
            "psnr_gain": compute_bootstrap_interval(gains, np.median),
            "worse_than_capture": np.mean(gains < -0.1),
            **dict(zip(PairScores._fields[1:], np.mean(flags, axis=1), strict=True)),
        }
    write_metrics("polarizer_consumer_pairs", metrics)


def score_pairs(
    pairs: list[np.ndarray], camera: ConsumerCameraConfig, seed: int, first_index: int
) -> np.ndarray:
    """Return a row of `PairScores` for each pair of photos."""
    return np.array(
        [
            _score_pair(
                simulate_consumer_pair(photos, camera, np.random.default_rng([seed, index]))
            )
            for index, photos in enumerate(pairs, first_index)
        ]
    )


def _score_pair(pair: SimulatedPair) -> PairScores:
    try:
        captures = validate_captures(pair.captures)
        aligned = align_captures(captures)
        model = fit_aligned_model(aligned, exposures=np.array(pair.exposures))
        result = apply_model(model, captures)
        model_without_exif = fit_aligned_model(aligned)
    except InputError:
        return PairScores()
    ground_truth = pair.layers[0]
    after, before = (
        compute_psnr(
            np.mean((fit_gain(encode_for_display(image), ground_truth) - ground_truth) ** 2)
        )
        for image in (result.in_shot_units()[0], pair.captures[0])
    )
    # The layers are swapped exactly if the more reflective capture is taken for the other.
    is_named = model_without_exif.min_reflection_index == 0
    return PairScores(
        float(after - before),
        result.model.min_reflection_index == 0,
        is_named,
        not is_named and model_without_exif.note is None,
        result.is_fallback,
    )
