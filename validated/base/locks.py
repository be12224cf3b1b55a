"""Keeping other runs out. A wait for a whole run is bounded, so that runs cannot pile up or wait for each other."""

import fcntl
import logging
import os
import struct
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

lazy from tenacity import RetryError, Retrying, retry_if_not_result, stop_after_delay, wait_fixed

from validated.base import wording
from validated.base.errors import DestinationFailure

POLL_SECONDS = 0.1
_AT_ONCE = fcntl.LOCK_EX | fcntl.LOCK_NB

log = logging.getLogger(__name__)


def number(name: str) -> int:
    """The number that stands for a name, where locks have only numbers."""
    return int(sha256(name.encode()).hexdigest()[:15], 16)


def wait_for(try_lock: Callable[[], bool], what: str, seconds: float) -> None:
    if try_lock():
        return
    log.info("Another run is using %s. Waiting up to %g s.", wording.printable(what), seconds)
    polling = Retrying(retry=retry_if_not_result(bool), stop=stop_after_delay(seconds), wait=wait_fixed(POLL_SECONDS))
    try:
        polling(try_lock)
    except RetryError:
        advice = 'Run again when it ends, or raise "lock_wait".'
        raise DestinationFailure(f"Another run is still using {what}.", advice) from None


def _succeeds(lock: Callable[..., None], *arguments: Any) -> bool:
    try:
        lock(*arguments)
    except BlockingIOError, PermissionError:
        return False
    return True


def _nameless_file() -> int:
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


class NamedLocks:
    """Locks that last until we close. Each name is one byte of one file, so hundreds of them need one descriptor."""

    def __init__(self, path: Path | None, seconds: float) -> None:
        """Open the file that holds the locks. With no path, they keep no one out."""
        self._descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666) if path else _nameless_file()
        self._seconds = seconds

    def take(self, name: str, what: str) -> None:
        wait_for(partial(_succeeds, self._lock, number(name)), what, self._seconds)

    def _lock(self, place: int) -> None:
        if sys.platform == "linux":  # this kind belongs to the open file, so it also keeps out other threads
            fcntl.fcntl(
                self._descriptor, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", fcntl.F_WRLCK, os.SEEK_SET, place, 1, 0)
            )
        else:
            fcntl.lockf(self._descriptor, _AT_ONCE, 1, place)

    def close(self) -> None:
        os.close(self._descriptor)


@contextmanager
def exclusively(path: Path, what: str, seconds: float) -> Iterator[int]:
    """Hold a file's lock. Children that inherit the descriptor keep it if we are killed, and only then."""
    with path.open("a") as file:
        wait_for(partial(_succeeds, fcntl.flock, file, _AT_ONCE), what, seconds)
        try:
            yield file.fileno()
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)


@contextmanager
def locked(path: Path, wait: bool = True) -> Iterator[None]:
    """Hold a lock on a file or a folder. Without `wait`, raises BlockingIOError if it is taken."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX if wait else _AT_ONCE)
        yield
    finally:
        os.close(descriptor)
