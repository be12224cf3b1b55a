"""The few things that a folder of tables needs from a file system."""

import os
import shutil
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path

from validated.base import durable, locks


class Disk:
    """This machine's file system. Paths are text, since those of other file systems are URLs."""

    def names(self, folder: str) -> list[str]:
        return os.listdir(folder) if Path(folder).is_dir() else []  # noqa: PTH208 - thousands of Paths are slow

    def exists(self, path: str) -> bool:
        return os.path.lexists(path)

    def is_folder(self, path: str) -> bool:
        return Path(path).is_dir()

    def make_folder(self, path: str) -> None:
        Path(path).mkdir(parents=True, exist_ok=True)

    def read(self, path: str) -> bytes:
        return Path(path).read_bytes()

    def write(self, path: str, chunks: Iterable[bytes], mode: int = 0o666) -> None:
        durable.write(Path(path), chunks, mode)

    def move(self, source: str, path: str) -> None:
        """Rename a file or a folder. A file takes the place and the permissions of one that is there."""
        if Path(path).is_file():
            shutil.copymode(path, source)
        Path(source).replace(path)

    def remove(self, path: str) -> None:
        if self.is_folder(path):
            shutil.rmtree(path, ignore_errors=True)
        else:
            Path(path).unlink(missing_ok=True)

    def sync(self, path: str) -> None:
        durable.sync(Path(path))

    def turn(self, folder: str) -> AbstractContextManager[object]:
        """Keep all others out of a folder for the length of a short block."""
        return locks.locked(Path(folder))

    def claim(self, path: str, what: str, seconds: float) -> AbstractContextManager[object]:
        """Hold a lock file, which may take until another run has ended."""
        return locks.exclusively(Path(path), what, seconds)
