"""Ctrl-C, SIGTERM and SIGHUP all unwind the run in the same way, until it is too late to undo it."""

import os
import signal
import threading
from collections.abc import Callable
from functools import cache
from types import FrameType

from validated.base.errors import InputFailure

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_received: list[str] = []
_stoppers: list[Callable[[], None]] = []


def catch() -> None:
    for number in _SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # respect nohup
            signal.signal(number, _unwind)
    _watch()


def stop_with(stop: Callable[[], None]) -> None:
    """Call a function, from another thread, when a signal comes. A long query keeps Python's own handler waiting."""
    _stoppers.append(stop)


def ignore() -> None:
    """From here on the run finishes: it is committing, or already cleaning up."""
    for number in _SIGNALS:
        signal.signal(number, signal.SIG_IGN)


def failure() -> InputFailure | None:
    """Libraries turn an interrupt into errors of their own, so callers ask here what really happened."""
    return InputFailure(f"The run was stopped by {_received[0]}.", "Run it again.") if _received else None


def _unwind(number: int, _: FrameType | None) -> None:
    _received.append(signal.Signals(number).name)
    ignore()
    raise KeyboardInterrupt


@cache
def _watch() -> None:
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    signal.set_wakeup_fd(writing, warn_on_full_buffer=False)

    def wait() -> None:
        while os.read(reading, 1):
            for stop in _stoppers:
                stop()

    threading.Thread(target=wait, daemon=True).start()
