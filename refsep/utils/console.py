"""Terminal output and termination signals for a command-line program."""

import _thread
import errno
import os
import signal
import sys
import threading
import unicodedata
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from types import FrameType
from typing import Any, TextIO

from refsep.utils.files import TERMINATION_SIGNALS

_REPEAT_DELAY = 0.05  # Seconds, in which the callback that discarded an interrupt returns.


class TerminationInterrupt(KeyboardInterrupt):
    """SIGTERM or SIGHUP arrived. As after Ctrl+C, the stack unwinds and releases its resources."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal_number)
        self.signal_number = signal_number


def get_signal_number(interrupt: KeyboardInterrupt) -> int:
    return interrupt.signal_number if isinstance(interrupt, TerminationInterrupt) else signal.SIGINT


@contextmanager
def raise_on_termination() -> Iterator[None]:
    """Turn SIGTERM and SIGHUP into `TerminationInterrupt`, unless they are ignored or handled.

    An interrupt that arrives in native code, as in Numba's compiler, can be wrapped in another
    exception or discarded. This also applies to Ctrl+C, and both are raised again.
    """
    previous_hook = sys.unraisablehook

    def repeat_discarded_interrupt(unraisable: Any) -> None:
        if not isinstance(unraisable.exc_value, KeyboardInterrupt):
            return previous_hook(unraisable)
        signal_number = get_signal_number(unraisable.exc_value)
        return threading.Timer(_REPEAT_DELAY, _thread.interrupt_main, [signal_number]).start()

    def raise_interrupt(signal_number: int, frame: FrameType | None) -> None:
        raise TerminationInterrupt(signal_number)

    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            stack.callback(setattr, sys, "unraisablehook", previous_hook)
            sys.unraisablehook = repeat_discarded_interrupt
            for signal_number in TERMINATION_SIGNALS:
                if signal.getsignal(signal_number) is signal.SIG_DFL:
                    stack.callback(signal.signal, signal_number, signal.SIG_DFL)
                    signal.signal(signal_number, raise_interrupt)
        try:
            yield
        except Exception as error:
            cause = error.__context__
            while cause and not isinstance(cause, KeyboardInterrupt):
                cause = cause.__context__
            if cause:
                raise cause from None
            raise


class _TolerantStream:
    """Escapes what `stream` cannot encode, and discards output once its reader has gone."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        encoding = self._stream.encoding or "utf-8"
        try:
            self._stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
            self._stream.flush()
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.EINVAL):  # Windows reports EINVAL.
                raise
            null_descriptor = os.open(os.devnull, os.O_WRONLY)
            os.dup2(null_descriptor, self._stream.fileno())
            os.close(null_descriptor)
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def tolerate_closed_pipes() -> Iterator[None]:
    """Let the work continue after the reader of standard output or error exits, as `head` does."""
    stdout: Any = sys.stdout and _TolerantStream(sys.stdout)
    stderr: Any = sys.stderr and _TolerantStream(sys.stderr)
    with redirect_stdout(stdout), redirect_stderr(stderr):
        yield


def escape_control_characters(text: str) -> str:
    """Escape what a file name could use to start a new line or to control the terminal."""
    unsafe_categories = ("Cc", "Cs")  # Control characters, and bytes that are not text.
    return "".join(
        ascii(character)[1:-1]
        if unicodedata.category(character) in unsafe_categories
        else character
        for character in text
    )
