"""A file's lines, as text."""

import codecs
import gzip
import io
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

from validated import limits
from validated.errors import InputFailure
from validated.files.options import STDIN

HEAD_BYTES = 4 << 20
BLOCK_CHARACTERS = 64 << 10
GZIP_MARK = b"\x1f\x8b"
BINARY_MARKS = (b"PK\x03\x04", b"PAR1", b"%PDF", b"\xd0\xcf\x11\xe0", b"\x89PNG", b"SQLite format", b"\xff\xd8\xff")

_UNDECODED = "\udfff"  # no decoder gives a lone surrogate of its own accord
_CONTROL = re.compile("[\x00-\x08\x0e-\x19]")
codecs.register_error("validated-mark", lambda error: (_UNDECODED, error.end))


def blocks(name: str, encoding: str | None, notes: list[str], content: bytes | None = None) -> Iterator[list[str]]:
    """Whole lines with their endings, many at a time."""
    try:
        with ExitStack() as stack:
            file = _open(name, content, stack)
            head = file.read(HEAD_BYTES)
            file.seek(0)
            if encoding is None and (encoding := _encoding_of(head)) == "cp1252":
                notes.append(
                    f'{name} is not UTF-8, so it was read as Windows-1252. If accents look wrong, set "encoding".'
                )
            text = io.TextIOWrapper(file, encoding, "validated-mark", newline="")
            first_line = text.readline(limits.LINE_BYTES).removeprefix("\ufeff")
            if head.startswith(BINARY_MARKS) or _CONTROL.search(first_line):
                raise InputFailure(
                    f"{name} is a binary file, not CSV or JSON Lines.",
                    'Save it as CSV. If it is UTF-16 with no BOM, set "encoding".',
                )
            yield from _checked_blocks(text, first_line, name, text.encoding)
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or "it is damaged or cut short"
        raise InputFailure(f"Cannot read {name}: {reason}.", "Check the file.") from None


def _open(name: str, content: bytes | None, stack: ExitStack) -> Any:
    file: IO[bytes] = io.BytesIO(content or b"")
    if content is None:
        file = sys.stdin.buffer if name == STDIN else stack.enter_context(Path(name).open("rb"))  # noqa: SIM115
    if not file.seekable() or file.tell():
        pipe, file = file, stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(pipe, file)
        file.seek(0)
    is_gzip = file.read(2) == GZIP_MARK
    file.seek(0)
    return stack.enter_context(gzip.open(file)) if is_gzip else file


def _encoding_of(head: bytes) -> str:
    from bs4.dammit import UnicodeDammit

    # The head may end inside a character. Between two plain bytes at an even offset, it does not.
    cut = len(head) if len(head) < HEAD_BYTES else HEAD_BYTES - 2
    while cut and not head[cut : cut + 2].isascii():
        cut -= 2
    found = UnicodeDammit(head[: cut or None], user_encodings=["utf-8", "cp1252"]).original_encoding or ""
    return found if found.startswith(("utf-", "cp1252")) else "utf-8"  # any other answer is a guess


def _checked_blocks(text: IO[str], first_line: str, name: str, encoding: str) -> Iterator[list[str]]:
    lines_before, block = 0, first_line
    while block := block + text.read(BLOCK_CHARACTERS):
        block += text.readline(limits.LINE_BYTES) if block[-1] != "\n" else ""
        lines = io.StringIO(block, newline="").readlines()
        if len(lines[-1]) >= limits.LINE_BYTES or len(lines[0]) >= limits.LINE_BYTES:
            number = lines_before + (1 if len(lines[0]) >= limits.LINE_BYTES else len(lines))
            raise InputFailure(f"Line {number:,} of {name} is {limits.OVER_THE_LINE_LIMIT}.", "Check the file.")
        if _UNDECODED in block:
            number = lines_before + next(place for place, line in enumerate(lines, 1) if _UNDECODED in line)
            raise InputFailure(
                f"Line {number:,} of {name} has bytes that are not {encoding}.",
                'Set "encoding" to the right one, or correct that line.',
            )
        yield lines
        lines_before, block = lines_before + len(lines), ""
