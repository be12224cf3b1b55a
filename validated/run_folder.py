"""A run's folder, and the scratch space that lasts only as long as the run."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path


def new_id() -> str:
    """Ids sort by time: the suffix is the fraction of the second."""
    now = datetime.now(UTC)
    return f"{now:%Y%m%dT%H%M%S}-{now.microsecond * 0x10000 // 1_000_000:04x}"


def create(runs_path: Path) -> Path:
    runs_path.mkdir(parents=True, exist_ok=True)
    while True:
        folder = runs_path / new_id()
        with suppress(FileExistsError):
            folder.mkdir()
            return folder


@contextmanager
def scratch(run_folder: Path) -> Iterator[Path]:
    """Beside the runs, since /tmp is often memory. A lock tells a live run's files from a killed one's."""
    root = run_folder.parent / ".staging"
    root.mkdir(exist_ok=True)
    folder = root / run_folder.name
    with locked(root):
        for other in root.iterdir():
            with suppress(OSError), locked(other, wait=False):
                shutil.rmtree(other)
                (run_folder.parent / other.name).rmdir()  # only if the killed run left it empty
        folder.mkdir(mode=0o700)
        held = _lock(folder, wait=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        os.close(held)


@contextmanager
def locked(path: Path, wait: bool = True) -> Iterator[None]:
    """Without `wait`, raises BlockingIOError when another process holds the lock."""
    descriptor = _lock(path, wait)
    try:
        yield
    finally:
        os.close(descriptor)


def _lock(path: Path, wait: bool) -> int:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except BaseException:
        os.close(descriptor)
        raise
    return descriptor
