"""Ctrl-C, SIGTERM and SIGHUP all unwind the run in the same way, until it is too late to undo it.

Python can lose a signal. It does not act on one that comes just before a wait, and it drops what a handler raises
inside a finaliser. So a thread repeats the signal until the run has stopped.
"""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

from validated.base.errors import InputFailure

REPEAT_SECONDS = 0.05
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_received: list[int] = []


@contextmanager
def caught(stop_queries: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Have a signal end the block with a failure that names it. After the block, signals are ignored.

    A long query would keep the signal waiting, so another thread calls `stop_queries`.
    """
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    signal.set_wakeup_fd(writing, warn_on_full_buffer=False)
    threading.Thread(target=_insist, args=[reading, stop_queries], daemon=True).start()
    sys.unraisablehook = lambda dropped: None if _received else sys.__unraisablehook__(dropped)
    try:
        for number in _SIGNALS:
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # respect nohup
                signal.signal(number, _unwind)
        yield
        ignore()  # here too, so that a signal at this very moment still gets its message
    except Exception, KeyboardInterrupt:  # libraries turn an interrupt into errors of their own
        if not _received:
            raise
        raise InputFailure(f"The run was stopped by {signal.Signals(_received[0]).name}.", "Run it again.") from None
    finally:
        ignore()


def ignore() -> None:
    """Let the run finish from here on: it is committing, or already cleaning up."""
    for number in _SIGNALS:
        signal.signal(number, signal.SIG_IGN)


@contextmanager
def deferred() -> Iterator[None]:
    """Keep a signal waiting until the block ends, so that a commit and the record of it stay together."""
    handled = [number for number in _SIGNALS if signal.getsignal(number) is _unwind]
    _stop_if_told()
    for number in handled:
        signal.signal(number, lambda received, _: _received.append(received))
    try:
        yield
    finally:
        for number in handled:
            signal.signal(number, _unwind)
    _stop_if_told()


def _stop_if_told() -> None:
    if _received:
        raise KeyboardInterrupt


def _unwind(number: int, frame: FrameType | None) -> None:
    """Raise KeyboardInterrupt, unless that would cut a clean-up short or leave a lock held."""
    is_cleaning_up = bool(_received and sys.exception())
    _received.append(number)
    if not (is_cleaning_up or (frame and frame.f_code.co_name in ("__enter__", "__exit__"))):
        raise KeyboardInterrupt


def _insist(wakeups: int, stop_queries: Callable[[], None]) -> None:
    """Wait for a signal. Then stop the queries, and repeat it whenever it is neither deferred nor ignored."""
    while (number := os.read(wakeups, 1)[0]) not in _SIGNALS:
        pass
    while signal.getsignal(number) is not _unwind:
        time.sleep(REPEAT_SECONDS)
    stop_queries()
    while True:
        time.sleep(REPEAT_SECONDS)
        if signal.getsignal(number) is _unwind:
            signal.pthread_kill(threading.main_thread().ident or 0, number)
