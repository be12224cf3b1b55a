"""A file's lines, as text."""

import codecs
import io
import json
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from validated.base import gzipped, limits
from validated.base.errors import InputFailure
from validated.files import encoding_advice
from validated.files.options import STDIN

BLOCK_CHARACTERS = 64 << 10
GZIP_MARK = b"\x1f\x8b"
BINARY_MARKS = (b"PK\x03\x04", b"PAR1", b"%PDF", b"\xd0\xcf\x11\xe0", b"\x89PNG", b"SQLite format", b"\xff\xd8\xff")
ENCODINGS_WITH_BOM = ("utf-8-sig", "utf-16", "utf-32")

_UNDECODED = "\udfff"  # no decoder gives a lone surrogate of its own accord
_CONTROL = re.compile("[\x00-\x08\x0e-\x19]")
codecs.register_error("validated-mark", lambda error: (_UNDECODED, error.end))


@dataclass(frozen=True)
class Text:
    """An open file, which can be read more than once."""

    name: str
    file: IO[bytes]
    encoding: str
    show_values: bool

    def blocks(self) -> Iterator[list[str]]:
        """Read from the start: whole lines with their endings, many at a time."""
        self.file.seek(0)
        text = io.TextIOWrapper(self.file, self.encoding, "validated-mark", newline="")
        try:
            yield from self._checked_blocks(text)
        finally:
            if not self.file.closed:
                text.detach()  # or it would close the file

    def _checked_blocks(self, text: IO[str]) -> Iterator[list[str]]:
        lines_before, block = 0, text.readline(limits.LINE_BYTES).removeprefix("\ufeff")
        if _CONTROL.search(block):
            raise _binary(self.name)
        while block := block + text.read(BLOCK_CHARACTERS):
            block += text.readline(limits.LINE_BYTES) if block[-1] != "\n" else ""
            lines = io.StringIO(block, newline="").readlines()
            if len(lines[-1]) >= limits.LINE_BYTES or len(lines[0]) >= limits.LINE_BYTES:
                number = lines_before + (1 if len(lines[0]) >= limits.LINE_BYTES else len(lines))
                raise InputFailure(
                    f"Line {number:,} of {self.name} is {limits.OVER_THE_LINE_LIMIT}.", "Check the file."
                )
            if _UNDECODED in block:
                number = lines_before + next(place for place, line in enumerate(lines, 1) if _UNDECODED in line)
                self.file.seek(0)
                raise InputFailure(
                    f"Line {number:,} of {self.name} is not {self.encoding.removesuffix('-sig').upper()}.",
                    encoding_advice.advice(self.file, self.encoding, self.show_values),
                )
            yield lines
            lines_before, block = lines_before + len(lines), ""


@contextmanager
def opened(name: str, encoding: str | None, content: bytes | None = None, show_values: bool = True) -> Iterator[Text]:
    """Open a file, stdin, or a file's content. A BOM decides its encoding, then `encoding`, and else it is UTF-8."""
    try:
        with ExitStack() as stack:
            file = _open(name, content, stack)
            if (head := file.read(16)).startswith(BINARY_MARKS):
                raise _binary(name)
            marked = json.detect_encoding(head)
            yield Text(name, file, marked if marked in ENCODINGS_WITH_BOM else encoding or "utf-8", show_values)
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or "it is damaged or cut short"
        raise InputFailure(f"Cannot read {name}: {reason}.", "Check the file.") from None
    except UnicodeError:  # Python's utf-16 and utf-32 insist on a BOM
        raise InputFailure(f"{name} has no BOM.", f'Set "encoding" to "{encoding}-le" or "{encoding}-be".') from None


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
    return stack.enter_context(gzipped.opened(file, name)) if is_gzip else file


def _binary(name: str) -> InputFailure:
    return InputFailure(
        f"{name} is a binary file, not CSV or JSON Lines.",
        'Save it as CSV. If it is UTF-16 with no BOM, set "encoding" to "utf-16-le", or give --encoding utf-16-le.',
    )
