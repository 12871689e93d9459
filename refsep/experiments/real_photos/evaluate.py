"""The stages that score simulated users on the validation or test photos with ground truth."""

from typing import Any

import numpy as np

from refsep.evaluation.bsds import list_photo_paths
from refsep.evaluation.config import load_config
from refsep.evaluation.datasets import describe_missing_dataset, is_dataset_present
from refsep.evaluation.intervals import compute_bootstrap_interval
from refsep.evaluation.photos.fine_patterns import measure_remaining_fractions
from refsep.evaluation.photos.metrics import Scores
from refsep.evaluation.photos.pairs import Split, list_photo_pairs
from refsep.evaluation.project import DATA, write_metrics
from refsep.experiments.real_photos.config import RealPhotosConfig
from refsep.experiments.real_photos.trials import run_trials, score_clean_photo
from refsep.experiments.shards import run_shards
from refsep.images import read_image
from refsep.prior.storage import PRETRAINED_DIRECTORY


def main(split: Split = "test") -> None:
    if not is_dataset_present("with-truth"):
        print(describe_missing_dataset("with-truth"))
        return
    config = load_config("real_photos", RealPhotosConfig)
    name = "real_photos" if split == "test" else f"real_photos_{split}"
    pairs = list_photo_pairs(DATA / "with-truth", split, config.training_scenes)[
        : config.max_photo_count
    ]
    jobs = [(*map(read_image, pair), index, split, config) for index, pair in enumerate(pairs)]
    inputs = [
        *sorted(PRETRAINED_DIRECTORY.glob("photo*.onnx")),
        PRETRAINED_DIRECTORY / "gmm200.npz",
    ]
    results = run_shards(name, run_trials, jobs, inputs=inputs)
    metrics = summarise_trials([f"{path.parent.name}/{path.stem}" for path, _ in pairs], results)

    # The photo model never trains on BSDS300 test, so its photos serve as those without glass.
    clean_paths = list_photo_paths("test")[split == "test" :: 2][: config.clean_photo_count]
    clean_jobs = [(read_image(path),) for path in clean_paths]
    psnrs = run_shards(f"{name}_clean", score_clean_photo, clean_jobs, inputs=inputs)
    metrics["clean"] = {
        "count": len(psnrs),
        "median_psnr": np.median(psnrs),
        "min_psnr": min(psnrs),
    }
    scenes = [image for (image,) in clean_jobs[: config.fine_pattern_count]]
    metrics["fine_remaining"] = measure_remaining_fractions(scenes)
    write_metrics(name, metrics)


def summarise_trials(names: list[str], results: list[dict[str, Scores]]) -> dict[str, Any]:
    """Return each trial's mean gains with intervals, and each photo's PSNR gains."""
    gains = {
        trial: np.array([np.subtract(r[trial], r["photo"]) for r in results if trial in r])
        for trial in results[0]
        if trial != "photo"
    }
    darkenings = [trial for trial in gains if trial.startswith("darkening/")]
    for trial in sorted(darkenings, key=lambda trial: gains[trial][:, 0].mean())[:-1]:
        del gains[trial]
    return {
        "photo_count": len(results),
        "photo": dict(
            zip(Scores._fields, np.mean([r["photo"] for r in results], axis=0), strict=True)
        ),
        "gains": {
            trial: {
                **{
                    key: compute_bootstrap_interval(x)
                    for key, x in zip(Scores._fields, values.T, strict=True)
                },
                "worst_psnr": values[:, 0].min(),
                "improved_count": int((values[:, 0] > 0).sum()),
                "photo_count": len(values),
            }
            for trial, values in gains.items()
        },
        "psnr_gains_by_photo": {
            name: {
                trial: result[trial].psnr - result["photo"].psnr
                for trial in gains
                if trial in result
            }
            for name, result in zip(names, results, strict=True)
        },
    }
