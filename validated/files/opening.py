"""A file's bytes, whether it is on disk, on stdin, gzipped or in an archive."""

import io
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile

from validated.base import unpacking
from validated.base.errors import InputFailure
from validated.files import paths

GZIP_MARK = b"\x1f\x8b"


@contextmanager
def opened(name: str, content: bytes | None = None) -> Iterator[IO[bytes]]:
    """Open a file, or its content, so that it can be read more than once."""
    try:
        with ExitStack() as stack:
            yield _open(name, content, stack)
    except (OSError, EOFError, zlib.error, BadZipFile) as error:
        reason = getattr(error, "strerror", None) or "it is damaged or cut short"
        raise InputFailure(f"Cannot read {name}: {reason}.", "Check the file.") from None


def head(file: IO[bytes], size: int) -> bytes:
    file.seek(0)
    start = file.read(size)
    file.seek(0)
    return start


def _open(name: str, content: bytes | None, stack: ExitStack) -> Any:
    file: IO[bytes] = io.BytesIO(content or b"")
    if content is None:
        outer, member = paths.split(name)
        file = sys.stdin.buffer if name == paths.STDIN else stack.enter_context(Path(outer).open("rb"))  # noqa: SIM115
        try:
            file = stack.enter_context(unpacking.zipped(file, outer).open(member)) if member else file
        except RuntimeError:
            raise InputFailure(f"{name} has a password, or is packed in a way that we lack.", "Unpack it.") from None
    # Seeking in an archive unpacks it again, and a workbook is all seeks.
    if (
        not file.seekable()
        or file.tell()
        or (content is None and member and paths.suffix(name) in paths.WORKBOOK_SUFFIXES)
    ):
        pipe, file = file, stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(pipe, file)
    return stack.enter_context(unpacking.gzipped(file, name)) if head(file, 2) == GZIP_MARK else file
