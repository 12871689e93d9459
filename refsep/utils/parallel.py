"""Thread pools for work that releases the GIL, and the BLAS thread limit that goes with them."""

import functools
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import numpy  # noqa: F401  (loads the BLAS that threadpoolctl looks for)
from threadpoolctl import ThreadpoolController

_limit_lock = threading.RLock()
_unlimited_thread_count: int | None = None  # Set while `limit_blas_threads` holds the limit.
_thread_state = threading.local()


def get_thread_count() -> int:
    """Return how many threads to use: as many as BLAS has outside `limit_blas_threads`.

    `OMP_NUM_THREADS`, joblib and `threadpoolctl.threadpool_limits` therefore limit refsep too.
    """
    with _limit_lock:
        if _unlimited_thread_count is not None:
            return _unlimited_thread_count
        if libraries := _find_blas(len(sys.modules)).lib_controllers:
            return min(library.num_threads for library in libraries)
    # threadpoolctl cannot query Accelerate, which NumPy uses on Apple Silicon.
    requested = os.environ.get("OMP_NUM_THREADS", "")
    return (int(requested) if requested.isdecimal() else 0) or os.process_cpu_count() or 1


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread in a block or a decorated function; safe to nest or overlap.

    The limit is process-wide. Only the caller that finds it unset sets and restores it, because
    an overlapping caller would record 1 as the value to restore.
    """
    global _unlimited_thread_count
    limiter = None
    try:
        with _limit_lock:
            if _unlimited_thread_count is None:
                thread_count = get_thread_count()
                # Only as a context manager does threadpoolctl let other threads set limits again.
                limiter = ExitStack()
                limiter.enter_context(_find_blas(len(sys.modules)).limit(limits=1))
                _unlimited_thread_count = thread_count
        yield
    finally:
        if limiter is not None:
            with _limit_lock:
                limiter.close()
                _unlimited_thread_count = None


def thread_map[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> list[Result]:
    """Return `list(map(function, items))`, computed on all cores. A nested call is serial."""
    items = list(items)
    is_serial = len(items) < 2 or getattr(_thread_state, "is_worker", False)
    if is_serial or (thread_count := min(len(items), get_thread_count())) == 1:
        return [function(item) for item in items]
    with limit_blas_threads(), ThreadPoolExecutor(thread_count, initializer=_mark_worker) as pool:
        return list(pool.map(function, items))


def make_chunk_slices(length: int, chunk_size: int) -> list[slice]:
    """Return consecutive slices of at most `chunk_size` items that cover `range(length)`."""
    return [slice(start, min(start + chunk_size, length)) for start in range(0, length, chunk_size)]


@functools.lru_cache(maxsize=1)
def _find_blas(module_count: int) -> ThreadpoolController:
    """`module_count` is the cache key, since any import can load another BLAS, as SciPy does."""
    return ThreadpoolController().select(user_api="blas")


def _mark_worker() -> None:
    _thread_state.is_worker = True
