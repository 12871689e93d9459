"""Cancellable background jobs, on a thread that exists only while there is work."""

import concurrent.futures.thread  # noqa: F401  (registers its exit hook first; see below)
import threading
from collections.abc import Callable, Hashable, Mapping
from typing import Any

from refsep.utils.progress import Progress

EXIT_TIMEOUT_SECONDS = 10

type Job = Callable[[Progress], object]

_running_threads: dict[threading.Thread, Worker] = {}
_is_exiting = threading.Event()


class JobCancelledError(Exception):
    """Raised by a job's `progress` once the job has been cancelled or replaced."""


class Worker:
    """Runs jobs one at a time, in the order of submission. `on_error` gets what they raise."""

    def __init__(self, on_error: Callable[[Exception], None]) -> None:
        self._on_error = on_error
        self._lock = threading.Lock()
        self._pending: dict[Hashable, Job] = {}
        self._running_key: Hashable = None
        self._cancelled = threading.Event()
        self._has_thread = False
        self._is_closed = False

    @property
    def pending_count(self) -> int:
        return len(self._pending)

    def submit(self, job: Job, key: Hashable = None) -> None:
        """Queue `job`. It replaces a job with the same `key`, whether pending or running."""
        self.submit_all({key: job})

    def submit_all(self, jobs: Mapping[Any, Job]) -> None:
        """`submit` each job under its key, before any of them starts."""
        with self._lock:
            if self._is_closed or _is_exiting.is_set():
                return
            if self._running_key in jobs:
                self._cancelled.set()
            self._pending |= jobs
            if not self._has_thread:
                self._has_thread = True
                thread = threading.Thread(target=self._run_jobs, name="refsep-worker", daemon=True)
                thread.start()
                _running_threads[thread] = self

    def cancel(self) -> None:
        """Drop the pending jobs, and stop the running one at its next report of progress."""
        with self._lock:
            self._pending.clear()
            self._cancelled.set()

    def close(self) -> None:
        self._is_closed = True
        self.cancel()

    def _run_jobs(self) -> None:
        while job := self._take_job():
            try:
                job(self._check_cancelled)
            except JobCancelledError:
                pass
            except Exception as error:
                self._on_error(error)

    def _take_job(self) -> Job | None:
        with self._lock:
            if not self._pending:
                self._has_thread = False
                del _running_threads[threading.current_thread()]
                return None
            self._cancelled.clear()
            self._running_key = next(iter(self._pending))
            return self._pending.pop(self._running_key)

    def _check_cancelled(self, fraction: float) -> None:
        if self._cancelled.is_set():
            raise JobCancelledError


def _stop_workers() -> None:
    _is_exiting.set()
    running = dict(_running_threads)
    for worker in running.values():
        worker.close()
    for thread in running:
        thread.join(EXIT_TIMEOUT_SECONDS)


# Jobs use thread pools, which refuse work from their own hook on. These hooks run in reverse order
# of registration, and all before those of the `atexit` module.
threading._register_atexit(_stop_workers)  # type: ignore[attr-defined]
