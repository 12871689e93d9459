"""Running a method on annotated mixtures, in shards."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from refsep.evaluation.mixtures.sets import Mixture, compute_squared_error, load_mixtures
from refsep.evaluation.project import SCORES, write_arrays
from refsep.experiments.shards import run_shards
from refsep.experiments.sources import find_imported_files
from refsep.utils.parallel import make_chunk_slices

SHARD_PIXEL_COUNT = 80_000

type Metric = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From `(m, counts, rows, cols)` transmissions and `(m, 1, rows, cols)` ground truth to scores."""


class Solver(NamedTuple):
    """`solve(mixtures, counts)` returns transmissions of shape `(m, counts, rows, cols)`."""

    solve: Callable[..., np.ndarray]
    module_name: str  # Cached shards are valid only for the same source of this module.
    model_paths: Sequence[Path] = ()


def evaluate_on_set(set_name: str, method: str, solver: Solver) -> None:
    """Write each mixture's squared errors to `results/scores/<set_name>_<method>.npz`."""
    mixtures, counts = load_mixtures(set_name)
    (errors,) = score_solvers(f"{set_name}-{method}", [solver], mixtures, counts)
    write_arrays(SCORES / f"{set_name}_{method}.npz", {"counts": counts, "errors": errors})


def score_solvers(
    cache_name: str,
    solvers: Sequence[Solver],
    mixtures: Sequence[Mixture],
    counts: list[int],
    metric: Metric = compute_squared_error,
    *,
    keep_cache: bool = False,
) -> np.ndarray:
    """Return the values of `metric`, with shape `(solvers, mixtures, counts, ...)`."""
    chunks = make_chunk_slices(len(mixtures), max(SHARD_PIXEL_COUNT // mixtures[0].image.size, 1))
    jobs = [(each.solve, mixtures[chunk], counts, metric) for each in solvers for chunk in chunks]
    modules = {metric.__module__, *(solver.module_name for solver in solvers)}
    inputs = {path for module in modules for path in find_imported_files(module)}
    inputs.update(*(solver.model_paths for solver in solvers))
    shards = run_shards(cache_name, score_shard, jobs, inputs=sorted(inputs), keep_cache=keep_cache)
    scores = np.concatenate(shards)
    return scores.reshape(len(solvers), len(mixtures), *scores.shape[1:])


def score_shard(
    solve: Callable[..., np.ndarray], mixtures: Sequence[Mixture], counts: list[int], metric: Metric
) -> np.ndarray:
    ground_truth = np.array([mixture.layers[:1] for mixture in mixtures])
    return metric(solve(mixtures, counts), ground_truth).astype(np.float32)
