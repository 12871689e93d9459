"""The Numba decorator that every compiled function uses."""

import functools
from collections.abc import Callable
from typing import Any

import numba


def compile_kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """`numba.njit(**options)` that releases the GIL and caches the machine code on disk.

    Use it bare or with options. If no cache directory is writable, each process compiles the
    function on its first call; `NUMBA_CACHE_DIR` names another directory.
    """
    if function is None:
        return functools.partial(compile_kernel, **options)
    try:
        return numba.njit(function, cache=True, nogil=True, **options)
    except RuntimeError:  # Numba has no narrower type for "no locator available".
        return numba.njit(function, nogil=True, **options)
