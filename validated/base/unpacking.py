"""Opening gzip files and zip archives, unless they would expand without measure."""

import gzip
import os
from typing import IO
lazy from zipfile import BadZipFile, ZipFile

from validated.base import limits
from validated.base.errors import InputFailure

MOST_DEFLATE_RATIO = 1032
BLOCK_BYTES = 1 << 20


def gzipped(file: IO[bytes], name: str) -> gzip.GzipFile:
    """Open a gzip file. Its size is tried first, which takes a small part of the time that its records would."""
    size, expanded = file.seek(0, os.SEEK_END), 0
    file.seek(0)
    content = gzip.GzipFile(fileobj=file, mode="rb")
    while MOST_DEFLATE_RATIO * size > _allowed(size) and (block := content.read(BLOCK_BYTES)):
        _refuse_beyond(size, expanded := expanded + len(block), name)
    content.seek(0)
    return content


def zipped(file: IO[bytes], name: str) -> ZipFile:
    """Open a zip archive. It lists its members' sizes, and none is read past its own."""
    try:
        archive = ZipFile(file)
    except BadZipFile, NotImplementedError, ValueError:
        raise InputFailure(f"Cannot read {name}: it is damaged or cut short.", "Check the file.") from None
    _refuse_beyond(file.seek(0, os.SEEK_END), sum(member.file_size for member in archive.infolist()), name)
    return archive


def _allowed(size: int) -> int:
    return max(limits.EXPANSION * size, limits.EXPANDED_BYTES)


def _refuse_beyond(size: int, expanded: int, name: str) -> None:
    if expanded > _allowed(size):
        raise InputFailure(
            f"{name} expands to more than {limits.EXPANSION} times its size, which is the limit.",
            "If it is sound, unpack it and give that file.",
        )
