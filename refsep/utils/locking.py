"""Mutual exclusion between the processes and threads that write one file."""

import hashlib
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from refsep.utils.files import PathLike


@contextmanager
def lock_path(path: PathLike) -> Iterator[None]:
    """Hold an exclusive advisory lock on `path`, which need not exist. It is not reentrant.

    The operating system releases the lock if the process dies.
    """
    from filelock import FileLock  # Slow to import, and most commands lock nothing at first.

    target = Path(path).resolve()
    target.parent.stat()  # FileLock would create a missing directory.
    name_hash = hashlib.sha256(ascii(normalise_name(target.name)).encode()).hexdigest()[:16]
    lock_file = target.with_name(f".refsep-{name_hash}.lock")
    with FileLock(lock_file, poll_interval=0.005):
        try:
            yield
        finally:
            # A waiter notices that its file was unlinked, and retries. On Windows an open file
            # cannot be unlinked, and FileLock removes it on release.
            with suppress(OSError):
                lock_file.unlink()


def normalise_name(name: str) -> str:
    """Map names to one string if a case- and normalisation-insensitive file system equates them."""
    return unicodedata.normalize("NFC", name).casefold()
