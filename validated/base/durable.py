"""Files that survive a crash: whole or absent, never half written."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

OWNER_ONLY = 0o600  # for files that hold whole records


@contextmanager
def blaming(path: Path | str) -> Iterator[None]:
    """Give a path to an error that has none, as when a write finds the disk full."""
    try:
        yield
    except OSError as error:
        error.filename = error.filename or str(path)
        raise


def write(path: Path, chunks: Iterable[bytes], mode: int = 0o666, how: str = "wb") -> None:
    with blaming(path), open(path, how, opener=partial(os.open, mode=mode)) as file:
        file.writelines(chunks)
        file.flush()
        os.fsync(file.fileno())


def replace(path: Path, chunks: Iterable[bytes], mode: int = 0o666) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        write(draft, chunks, mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync(path.parent)


def append(path: Path, chunks: Iterable[bytes], mode: int = 0o666) -> None:
    """Add to a file, or make it. If that fails, the file stays as it was."""
    if not path.exists():
        return replace(path, chunks, mode)
    size = path.stat().st_size
    try:
        return write(path, chunks, how="ab")
    except BaseException:
        os.truncate(path, size)
        raise


def sync(path: Path) -> None:
    """Flush a file's content, or a folder's names, to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
