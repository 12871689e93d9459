"""Stage: the error of the best of the N most probable candidates (section 5)."""

from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from refsep.evaluation.bsds import load_photos
from refsep.evaluation.config import Config, load_config
from refsep.evaluation.intervals import compute_bootstrap_interval
from refsep.evaluation.mixtures.config import ComponentCount
from refsep.evaluation.mixtures.crops import sample_crop_pairs
from refsep.evaluation.mixtures.sets import get_prior_path
from refsep.evaluation.project import write_metrics
from refsep.experiments.shards import run_shards
from refsep.experiments.springer_weiss.comparison import compute_accuracy
from refsep.prior.patches import PATCH_SIZE, to_coordinates
from refsep.prior.posterior import get_pair_posterior
from refsep.prior.storage import load_prior
from refsep.utils.parallel import make_chunk_slices

SHARD_SIZE = 250


class BestOfNConfig(Config):
    component_counts: list[ComponentCount]
    pair_count: PositiveInt
    candidate_counts: Annotated[list[PositiveInt], Field(min_length=1)]
    seed: NonNegativeInt


def main() -> None:
    config = load_config("best_of_n", BestOfNConfig)
    pairs, counts = sample_patch_pairs(config.pair_count, config.seed), config.candidate_counts
    metrics = {}
    for k in config.component_counts:
        jobs = [(pairs[chunk], k, counts) for chunk in make_chunk_slices(len(pairs), SHARD_SIZE)]
        shards = run_shards(f"best-of-n-{k}", compute_best_errors, jobs, inputs=[get_prior_path(k)])
        curves = compute_accuracy(np.concatenate(shards), counts)
        metrics[f"k{k}"] = {
            "nats_per_patch": compute_bootstrap_interval(load_prior(k).log_likelihood(pairs[:, 0])),
            "psnr": curves["psnr"],
            "pooled_psnr": curves["pooled"],
        }
    write_metrics("best_of_n", metrics)


def sample_patch_pairs(count: int, seed: int) -> np.ndarray:
    return sample_crop_pairs(load_photos("test"), count, (PATCH_SIZE, PATCH_SIZE), seed)


def compute_best_errors(pairs: np.ndarray, component_count: int, counts: list[int]) -> np.ndarray:
    """For `(m, 2, 8, 8)` patch pairs, return the minimum error among each count of candidates."""
    errors = score_candidates(pairs, component_count, max(counts))[1]
    return np.minimum.accumulate(errors, axis=1)[:, np.minimum(counts, errors.shape[1]) - 1]


def score_candidates(
    pairs: np.ndarray, component_count: int, n: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the first layer's `(m, n, 63)` candidates, and their mean squared errors."""
    ground_truth = to_coordinates(pairs[:, 0].astype(np.float64))
    sums = to_coordinates(pairs.sum(axis=1, dtype=np.float64))
    means = get_pair_posterior(load_prior(component_count)).find_modes(sums, n).means
    return means, np.square(means - ground_truth[:, None]).sum(axis=2) / PATCH_SIZE**2
