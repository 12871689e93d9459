"""Atomic file writes: an interrupted write leaves neither a partial nor a temporary file."""

import errno
import os
import signal
import stat
import threading
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType

PathLike = str | os.PathLike[str]

TERMINATION_SIGNALS = [
    getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)
]


@dataclass(eq=False)
class _Transaction:
    """Temporary files, each mapped to the file that it will replace."""

    targets: dict[Path, Path] = field(default_factory=dict)
    is_committing: bool = False

    def remove_temporary_files(self) -> None:
        for temporary_path in list(self.targets):
            with suppress(OSError):  # It was renamed or never created.
                temporary_path.unlink()


_open_transactions: set[_Transaction] = set()


@contextmanager
def atomic_path(path: PathLike, *, mode: int | None = None) -> Iterator[Path]:
    """Yield an empty temporary file with `path`'s suffix; it replaces `path` if the block succeeds.

    If `path` is a symbolic link, its target is replaced. A read-only file raises
    `PermissionError`. A replaced file keeps its permission bits, and a new one follows the umask.
    From its creation, the file grants group and others no permission that `mode` lacks.
    """
    with atomic_paths([path], mode=mode) as (temporary_path,):
        yield temporary_path


@contextmanager
def atomic_paths(paths: Iterable[PathLike], *, mode: int | None = None) -> Iterator[list[Path]]:
    """`atomic_path` for several files, of which none is replaced until all are written."""
    transaction = _Transaction()
    with clean_up_on_termination():
        _open_transactions.add(transaction)
        try:
            for path in paths:
                target = check_replaceable(path)
                temporary_path = target.with_name(f".{uuid.uuid4().hex}{Path(path).suffix}")
                transaction.targets[temporary_path] = target
                _create_temporary_file(temporary_path, target, mode)
            yield list(transaction.targets)
            transaction.is_committing = True
            for temporary_path, target in transaction.targets.items():
                temporary_path.replace(target)
        finally:
            transaction.remove_temporary_files()
            _open_transactions.discard(transaction)


def check_replaceable(path: PathLike) -> Path:
    """Return `path` with links resolved; raise `OSError` unless it is absent or a writable file."""
    target = Path(path).resolve()
    try:
        file_mode = target.stat().st_mode
    except FileNotFoundError:
        return target
    if stat.S_ISDIR(file_mode):
        raise IsADirectoryError(errno.EISDIR, "Is a directory", os.fspath(path))
    if not stat.S_ISREG(file_mode):
        raise OSError(errno.EINVAL, "Not a regular file", os.fspath(path))
    # A rename ignores the file's permissions, and so does `os.access` for the superuser.
    if not (file_mode & 0o222 and os.access(target, os.W_OK)):
        raise PermissionError(errno.EACCES, "The file is read-only", os.fspath(path))
    return target


@contextmanager
def clean_up_on_termination() -> Iterator[None]:
    """Remove all threads' temporary files if SIGTERM or SIGHUP ends the process in this block.

    Only the main thread can handle signals, so a program that writes from other threads must
    enter this block itself. A handler that the program has installed stays in place.
    """
    is_main_thread = threading.current_thread() is threading.main_thread()
    signal_numbers = [
        signal_number
        for signal_number in TERMINATION_SIGNALS
        if is_main_thread and signal.getsignal(signal_number) is signal.SIG_DFL
    ]
    try:
        for signal_number in signal_numbers:
            signal.signal(signal_number, _handle_termination)
        yield
    finally:
        for signal_number in signal_numbers:
            signal.signal(signal_number, signal.SIG_DFL)


def _create_temporary_file(temporary_path: Path, target: Path, mode: int | None) -> None:
    allowed_bits = 0o777 if mode is None else mode & 0o777 | 0o700
    try:
        if target.exists():
            temporary_path.touch(0o600, exist_ok=False)
            with suppress(OSError):  # FAT and some network file systems have no permission bits.
                temporary_path.chmod(target.stat().st_mode & allowed_bits | 0o600)
        else:
            temporary_path.touch(0o666 & allowed_bits, exist_ok=False)
    except OSError as error:
        error.filename = os.fspath(target)
        raise


def _handle_termination(signal_number: int, frame: FrameType | None) -> None:
    for transaction in list(_open_transactions):
        if transaction.is_committing:  # Some files may be replaced already, so replace the rest.
            for temporary_path, target in transaction.targets.items():
                with suppress(OSError):
                    temporary_path.replace(target)
        transaction.remove_temporary_files()
    signal.signal(signal_number, signal.SIG_DFL)
    signal.raise_signal(signal_number)
    os._exit(128 + signal_number)  # A container's first process ignores the default action.
