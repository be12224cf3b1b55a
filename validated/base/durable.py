"""Files that survive a crash: whole or absent, never half written."""

import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path

OWNER_ONLY = 0o600  # for files that hold whole records


def write(path: Path, chunks: Iterable[bytes], mode: int = 0o666) -> None:
    with open(path, "wb", opener=partial(os.open, mode=mode)) as file:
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


def sync(path: Path) -> None:
    """Flush a file's content, or a folder's names, to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
