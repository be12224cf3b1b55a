"""Ctrl-C, SIGTERM and SIGHUP all unwind the run in the same way, until it is too late to undo it."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

from validated.base.errors import InputFailure

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_received: list[str] = []


def catch(stop_queries: Callable[[], None] | None = None) -> None:
    """Raise KeyboardInterrupt on a signal. A long query keeps that waiting, so another thread stops it first."""
    for number in _SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # respect nohup
            signal.signal(number, _unwind)
    if stop_queries:
        reading, writing = os.pipe()
        os.set_blocking(writing, False)
        signal.set_wakeup_fd(writing, warn_on_full_buffer=False)
        threading.Thread(target=lambda: os.read(reading, 1) and stop_queries(), daemon=True).start()


def ignore() -> None:
    """Let the run finish from here on: it is committing, or already cleaning up."""
    for number in _SIGNALS:
        signal.signal(number, signal.SIG_IGN)


@contextmanager
def deferred() -> Iterator[None]:
    """Keep a signal waiting until the block ends, so that a commit and the record of it stay together."""
    caught = [number for number in _SIGNALS if signal.getsignal(number) is _unwind]
    waiting: list[int] = []
    for number in caught:
        signal.signal(number, lambda received, _: waiting.append(received))
    try:
        yield
    finally:
        for number in caught:
            signal.signal(number, _unwind)
    if waiting:
        _unwind(waiting[0], None)


def failure() -> InputFailure | None:
    """The failure for a signal, if one came. Libraries turn an interrupt into errors of their own."""
    return InputFailure(f"The run was stopped by {_received[0]}.", "Run it again.") if _received else None


def _unwind(number: int, _: FrameType | None) -> None:
    _received.append(signal.Signals(number).name)
    ignore()
    raise KeyboardInterrupt
