"""The pipeline: its five long stages on a sample of mixtures, a figure, and the quick profile."""

import functools
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.timing import Measurement, process_cost, warm_seconds
from refsep.evaluation.bsds import load_photos
from refsep.evaluation.config import load_config
from refsep.evaluation.datasets import download_dataset
from refsep.evaluation.mixtures.config import MixtureSetConfig, ProtocolConfig, UserConfig
from refsep.evaluation.mixtures.crops import sample_crop_pairs
from refsep.evaluation.mixtures.sets import compute_squared_error, make_mixtures
from refsep.experiments.learned_method import evaluate as learned
from refsep.experiments.springer_weiss import baselines
from refsep.experiments.springer_weiss.annotate import annotate_shard
from refsep.experiments.springer_weiss.scoring import score_shard
from refsep.prior.storage import load_prior

MIXTURE_COUNT = 50
# On one core. It corresponds to 18.5 minutes for 8,000 mixtures on two.
TARGET_SECONDS_PER_MIXTURE = 0.28


def run() -> Iterator[Measurement]:
    yield from measure_long_stages()
    command = "-m", "refsep.experiments"
    with tempfile.TemporaryDirectory() as directory:
        seconds, peak = process_cost(*command, "figure", "figure6", "-o", Path(directory, "6.pdf"))
    yield Measurement("Redraw Figure 6", "stage", "committed metrics", seconds, peak_gb=peak)
    seconds, peak = process_cost(*command, "quick")
    yield Measurement("Quick profile", "stage", "every stage", seconds, 180, peak, 4)


def measure_long_stages() -> Iterator[Measurement]:
    config = load_config("mixtures.paper", MixtureSetConfig)
    protocol, user = load_config("protocol", ProtocolConfig), load_config("users.paper", UserConfig)
    download_dataset("bsds300")
    layers = sample_crop_pairs(load_photos(config.split), MIXTURE_COUNT, config.shape, config.seed)
    counts = user.get_annotation_counts(config.shape)
    annotate = functools.partial(annotate_shard, layers, 0, max(counts), protocol, user)
    prior_hash = np.array(load_prior(protocol.component_count).hash)
    mixtures = make_mixtures(layers, annotate() | {"prior_hash": prior_hash})
    solvers = {
        name.upper(): baselines.make_solver(baselines.load_solver_config(name))
        for name in baselines.METHODS
    }
    stages = {"Annotate": annotate} | {
        f"Evaluate {name}": functools.partial(
            score_shard, solver.solve, mixtures, counts, compute_squared_error
        )
        for name, solver in (solvers | {"learned": learned.make_solver()}).items()
    }
    description = f"{MIXTURE_COUNT} mixtures, {len(counts)} densities, one core"
    total_seconds = 0.0
    for name, stage in stages.items():
        with threadpool_limits(1):
            seconds = warm_seconds(stage, repeats=1)
        total_seconds += seconds
        yield Measurement(name, "stage", description, seconds)
    target_seconds = MIXTURE_COUNT * TARGET_SECONDS_PER_MIXTURE
    yield Measurement("Those five together", "stage", description, total_seconds, target_seconds)
