"""Ctrl-C, SIGTERM and SIGHUP all unwind the run in the same way, until it is too late to undo it."""

import signal
from types import FrameType

from validated.errors import InputFailure

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_received: list[str] = []


def catch() -> None:
    for number in _SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # respect nohup
            signal.signal(number, _unwind)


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
