"""Long computations, split into shards that run in parallel and resume after a kill."""

import functools
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import joblib
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from refsep.evaluation.project import BUILD
from refsep.experiments.cluster import map_on_cluster
from refsep.experiments.sources import compute_digests, find_imported_files
from refsep.utils.errors import InputError
from refsep.utils.files import atomic_path

type Job = tuple[Any, ...]


def run_shards[Result](
    name: str,
    function: Callable[..., Result],
    jobs: Sequence[Job],
    *,
    inputs: Iterable[Path] = (),
    keep_cache: bool = False,
) -> list[Result]:
    """Return `[function(*job) for job in jobs]`, computed on all cores or at `REFSEP_SCHEDULER`.

    Each result is cached under `build/shards/<name>` until all are done, or with `keep_cache`
    indefinitely. It is reused only for the same arguments, the same source of `function` and of
    its imports, and the same `inputs`: the files, such as a prior, that `function` reads.
    """
    directory = BUILD / "shards" / name
    directory.mkdir(parents=True, exist_ok=True)
    digests = compute_digests([*find_imported_files(function.__module__), *inputs])
    code_hash = joblib.hash((function.__qualname__, digests))
    paths = [directory / f"{joblib.hash((code_hash, job))}.pkl" for job in jobs]
    calls = [
        functools.partial(_run_shard, index, function, job)
        for index, (job, path) in enumerate(zip(jobs, paths, strict=True))
        if not path.exists()
    ]
    if scheduler_address := os.environ.get("REFSEP_SCHEDULER"):
        completed = map_on_cluster(scheduler_address, calls, digests)
    else:
        completed = _map_locally(calls)
    cached_count = len(jobs) - len(calls)
    for index, result in tqdm(completed, name, len(jobs), initial=cached_count, unit="shard"):
        with atomic_path(paths[index]) as temporary_path:
            joblib.dump(result, temporary_path)

    results = [joblib.load(path) for path in paths]
    if not keep_cache:
        shutil.rmtree(directory)
    return results


def _run_shard[Result](index: int, function: Callable[..., Result], job: Job) -> tuple[int, Result]:
    # Threads would change the order of BLAS's sums, and with it the results' last bits.
    threadpool_limits(1)
    return index, function(*job)


def _map_locally[Result](calls: Sequence[Callable[[], Result]]) -> Iterator[Result]:
    worker_count = max(min(_get_worker_count(), len(calls)), 1)
    parallel = joblib.Parallel(
        worker_count, return_as="generator_unordered", batch_size=1, max_nbytes=None
    )
    # A single worker is this process, whose thread limits must be restored afterwards.
    with threadpool_limits(1):
        yield from parallel(joblib.delayed(call)() for call in calls)


def _get_worker_count() -> int:
    value = os.environ.get("REFSEP_WORKERS")
    if not value:
        return joblib.cpu_count()
    if not value.isdecimal() or int(value) < 1:
        raise InputError(f"REFSEP_WORKERS must be a positive integer, got {value!r}")
    return int(value)
