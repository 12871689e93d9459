"""Running shards on a Dask cluster whose workers have the same code and models as the client."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from refsep.experiments.sources import PACKAGE_DIRECTORY, compute_digests
from refsep.utils.errors import InputError


def map_on_cluster[Result](
    scheduler_address: str, calls: Sequence[Callable[[], Result]], digests: Mapping[str, str]
) -> Iterator[Result]:
    """Yield the result of each of `calls`, in order of completion.

    Each call first compares its worker's files with `digests`, so a worker that joins late is
    checked too. With no worker connected, the calls wait in the scheduler's queue.
    """
    package_digests = {key: value for key, value in digests.items() if not Path(key).is_absolute()}
    with _connect(scheduler_address) as client:
        from distributed import as_completed

        if not client.nthreads():
            print(f"Waiting for workers to join {scheduler_address}.", flush=True)
        futures = [client.submit(_run_checked, call, package_digests, pure=False) for call in calls]
        for future in as_completed(futures):
            yield future.result()


def _run_checked[Result](call: Callable[[], Result], expected_digests: Mapping[str, str]) -> Result:
    from distributed import get_worker

    current_digests = compute_digests(PACKAGE_DIRECTORY / key for key in expected_digests)
    for key, expected in expected_digests.items():
        if not expected == current_digests.get(key) == _get_initial_digests().get(key):
            raise InputError(
                f"refsep/{key} on the Dask worker {get_worker().address} differs from the "
                "client's: install the client's checkout there and restart the worker"
            )
    return call()


@functools.cache
def _get_initial_digests() -> dict[str, str]:
    """A worker keeps the modules and models that it has loaded when their files are updated."""
    paths = PACKAGE_DIRECTORY.rglob("*")
    return compute_digests(path for path in paths if path.parent.name != "__pycache__")


def _connect(scheduler_address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("REFSEP_SCHEDULER requires Dask: install refsep's `dask` extra") from None
    try:
        return Client(scheduler_address)
    except (OSError, ValueError) as error:
        message = f"cannot connect to a Dask scheduler at REFSEP_SCHEDULER={scheduler_address}"
        raise InputError(message) from error
