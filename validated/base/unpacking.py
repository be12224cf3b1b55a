"""Opening a gzip file, unless it would expand without measure."""

import gzip
import os
from typing import IO

from validated.base import limits
from validated.base.errors import InputFailure

MOST_DEFLATE_RATIO = 1032
BLOCK_BYTES = 1 << 20


def opened(file: IO[bytes], name: str) -> gzip.GzipFile:
    """Its size is tried first, which takes a small part of the time that reading its records would."""
    size = file.seek(0, os.SEEK_END)
    allowed, expanded = max(limits.GZIP_RATIO * size, limits.GZIP_BYTES), 0
    file.seek(0)
    content = gzip.GzipFile(fileobj=file, mode="rb")
    while MOST_DEFLATE_RATIO * size > allowed and (block := content.read(BLOCK_BYTES)):
        if (expanded := expanded + len(block)) > allowed:
            raise InputFailure(
                f"{name} expands to more than {limits.GZIP_RATIO} times its size, which is the limit.",
                "If it is sound, unpack it and give that file.",
            )
    content.seek(0)
    return content
