"""Refusing work that cannot fit in memory, before it starts."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from refsep.utils.errors import InputError

_CGROUP_ROOT = Path("/sys/fs/cgroup")
_CGROUP_MEMBERSHIP = Path("/proc/self/cgroup")


def check_memory(byte_count: float, subject: str) -> None:
    """Raise `InputError` if this process cannot allocate `byte_count` more bytes for `subject`."""
    available = max(0, min(_list_allocation_limits()))
    if byte_count > available:
        raise InputError(
            f"not enough memory: {subject} needs about {byte_count / 1e9:.1f} GB, "
            f"and {available / 1e9:.1f} GB is available"
        )


def _list_allocation_limits() -> Iterator[int]:
    """Yield the bytes that each limit leaves. Other processes are ignored: they can be swapped."""
    usage = psutil.Process().memory_info()
    yield psutil.virtual_memory().total + psutil.swap_memory().total - usage.rss
    if sys.platform == "linux":
        import resource

        for name, used in ((resource.RLIMIT_AS, usage.vms), (resource.RLIMIT_DATA, usage.data)):
            if (limit := resource.getrlimit(name)[0]) != resource.RLIM_INFINITY:
                yield limit - used
        yield from (limit - usage.rss for limit in _read_cgroup_limits())


def _read_cgroup_limits() -> Iterator[int]:
    """Yield the memory limits of this process's control group and its ancestors."""
    paths = [_CGROUP_ROOT / "memory/memory.limit_in_bytes"]  # version 1, inside a container
    with suppress(OSError):
        group = Path(_CGROUP_MEMBERSHIP.read_text().rpartition("::/")[2].strip())
        paths += [_CGROUP_ROOT / parent / "memory.max" for parent in (group, *group.parents)]
    for path in paths:
        with suppress(OSError, ValueError):  # The file is absent, or contains "max".
            yield int(path.read_text())
