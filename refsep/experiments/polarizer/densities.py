"""Stage: Kernel ICA against FastICA on truly independent sources, as Bach and Jordan test it."""

from typing import Any

import numpy as np

from refsep.evaluation.config import load_config
from refsep.evaluation.intervals import compute_bootstrap_interval
from refsep.evaluation.polarizer_metrics import compute_amari_error
from refsep.evaluation.project import write_metrics
from refsep.experiments.polarizer.config import DensityConfig, SyntheticSourcesConfig
from refsep.experiments.shards import run_shards
from refsep.polarized.kernel_ica import fit_kernel_ica
from refsep.polarized.methods import CONTRASTS
from refsep.polarized.published import fit_fast_ica
from refsep.utils.parallel import make_chunk_slices


def main() -> None:
    config = load_config("polarizer.densities", SyntheticSourcesConfig)
    jobs = [(config, trials) for trials in make_chunk_slices(config.trials, config.shard)]
    errors = np.concatenate(run_shards("polarizer_densities", compute_amari_errors, jobs))
    metrics: dict[str, Any] = {
        "trials": len(errors),
        "ica": compute_bootstrap_interval(errors[:, 0]),
    }
    for column, contrast in enumerate(CONTRASTS, 1):
        metrics[contrast] = compute_bootstrap_interval(errors[:, column])
        metrics[f"{contrast}_over_ica"] = compute_bootstrap_interval(
            errors[:, [column, 0]], _compute_ratio_of_means
        )
    write_metrics("polarizer_densities", metrics)


def compute_amari_errors(config: SyntheticSourcesConfig, trials: slice) -> np.ndarray:
    """A row for each trial: FastICA's error, then Kernel ICA's with each contrast."""
    errors = []
    for trial in range(trials.start, trials.stop):
        rng = np.random.default_rng([config.seed, trial])
        shapes = [config.shapes[index] for index in rng.choice(len(config.shapes), 2)]
        sources = np.array([sample_source(shape, config.samples, rng) for shape in shapes])
        rotations, _ = np.linalg.qr(rng.normal(size=(2, 2, 2)))
        mixing = rotations[0] * [1, rng.uniform(1, config.largest_condition)] @ rotations[1]
        samples = mixing @ sources
        estimates = [
            fit_fast_ica(samples),
            *(fit_kernel_ica(samples, contrast) for contrast in CONTRASTS),
        ]
        errors.append([compute_amari_error(matrix, mixing) for matrix in estimates])
    return np.array(errors)


def sample_source(shape: DensityConfig, count: int, rng: np.random.Generator) -> np.ndarray:
    """Standardised samples of one of NumPy's densities, repeated at weighted `centres`."""
    values = getattr(rng, shape.density)(*shape.arguments, size=count)
    if shape.centres:
        weights = np.array(shape.weights)
        values += rng.choice(shape.centres, count, p=weights / weights.sum())
    return (values - values.mean()) / values.std()


def _compute_ratio_of_means(columns: np.ndarray) -> float:
    return columns[:, 0].mean() / columns[:, 1].mean()
