"""Keeping other runs out. A wait for a whole run is bounded, so that runs cannot pile up or wait for each other."""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path

from validated.base import console
from validated.base.errors import DestinationFailure

POLL_SECONDS = 0.1


def number(name: str) -> int:
    return int(sha256(name.encode()).hexdigest()[:15], 16)


def wait_for(try_lock: Callable[[], bool], what: str, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    if try_lock():
        return
    console.say(f"Another run is using {what}. Waiting up to {seconds:g} s.")
    while time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
        if try_lock():
            return
    raise DestinationFailure(f"Another run is still using {what}.", 'Run again when it ends, or raise "lock_wait".')


@contextmanager
def exclusively(path: Path, what: str, seconds: float) -> Iterator[int]:
    """Gives a descriptor. Children that inherit it keep the lock if we are killed, and only then."""

    def try_lock() -> bool:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    with path.open("a") as file:
        wait_for(try_lock, what, seconds)
        try:
            yield file.fileno()
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)


@contextmanager
def locked(path: Path, wait: bool = True) -> Iterator[None]:
    """For short stretches, with no bound on the wait. Without `wait`, raises BlockingIOError instead."""
    descriptor = take(path, wait)
    try:
        yield
    finally:
        os.close(descriptor)


def take(path: Path, wait: bool) -> int:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except BaseException:
        os.close(descriptor)
        raise
    return descriptor
