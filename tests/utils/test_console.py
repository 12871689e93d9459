import ctypes
import signal
import time

import pytest

from refsep.utils.console import TerminationInterrupt, raise_on_termination


def test_interrupt_wrapped_in_another_exception_is_raised_again():
    with pytest.raises(TerminationInterrupt), raise_on_termination():
        try:
            raise TerminationInterrupt(signal.SIGTERM)
        except KeyboardInterrupt as interrupt:
            raise SystemError from interrupt


def test_interrupt_discarded_by_a_native_callback_is_raised_again():
    @ctypes.CFUNCTYPE(None)
    def raise_in_callback():
        raise TerminationInterrupt(signal.SIGTERM)

    with pytest.raises(TerminationInterrupt), raise_on_termination():
        raise_in_callback()
        for _ in range(1000):
            time.sleep(0.01)


def test_other_exceptions_and_the_signal_handler_are_unchanged():
    expected = signal.getsignal(signal.SIGTERM)
    with pytest.raises(ValueError, match="unrelated"), raise_on_termination():
        raise ValueError("unrelated")
    assert signal.getsignal(signal.SIGTERM) is expected
