"""A file's lines, as text."""

import codecs
import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO

from validated.base import limits
from validated.base.errors import InputFailure
from validated.files import encoding_advice, opening

BLOCK_CHARACTERS = 64 << 10
PIECE_CHARACTERS = 256 << 10
ENCODINGS_WITH_BOM = ("utf-8-sig", "utf-16", "utf-32")

_UNDECODED = "\udfff"  # no decoder gives a lone surrogate of its own accord
codecs.register_error("validated-mark", lambda error: (_UNDECODED, error.end))


@dataclass(frozen=True)
class Text:
    """An open file, which can be read more than once."""

    name: str
    file: IO[bytes]
    encoding: str
    show_values: bool

    @classmethod
    def of(cls, name: str, file: IO[bytes], encoding: str | None, show_values: bool) -> "Text":
        """A BOM decides a file's encoding, then `encoding`, and else it is UTF-8."""
        marked = json.detect_encoding(opening.head(file, 4))
        return cls(name, file, marked if marked in ENCODINGS_WITH_BOM else encoding or "utf-8", show_values)

    def start(self) -> str:
        """Its first characters, which tell what it is."""
        with self._decoding() as text:
            return text.read(BLOCK_CHARACTERS).removeprefix("\ufeff")

    def blocks(self) -> Iterator[list[str]]:
        """Read from the start: whole lines with their endings, many at a time."""
        with self._decoding() as text:
            lines_before, block = 0, text.readline(limits.LINE_BYTES).removeprefix("\ufeff")
            while block := block + text.read(BLOCK_CHARACTERS):
                block += text.readline(limits.LINE_BYTES) if block[-1] != "\n" else ""
                lines = io.StringIO(block, newline="").readlines()
                if len(lines[-1]) >= limits.LINE_BYTES or len(lines[0]) >= limits.LINE_BYTES:
                    number = lines_before + (1 if len(lines[0]) >= limits.LINE_BYTES else len(lines))
                    raise InputFailure(
                        f"Line {number:,} of {self.name} is {limits.OVER_THE_LINE_LIMIT}.", "Check the file."
                    )
                if _UNDECODED in block:
                    raise self._undecoded(
                        lines_before + next(n for n, line in enumerate(lines, 1) if _UNDECODED in line)
                    )
                yield lines
                lines_before, block = lines_before + len(lines), ""

    def pieces(self) -> Iterator[str]:
        """Read from the start, with no regard for lines."""
        with self._decoding() as text:
            lines_before, piece = 0, text.read(PIECE_CHARACTERS).removeprefix("\ufeff")
            while piece:
                if _UNDECODED in piece:
                    raise self._undecoded(lines_before + piece.count("\n", 0, piece.index(_UNDECODED)) + 1)
                yield piece
                lines_before, piece = lines_before + piece.count("\n"), text.read(PIECE_CHARACTERS)

    @contextmanager
    def _decoding(self) -> Iterator[IO[str]]:
        self.file.seek(0)
        text = io.TextIOWrapper(self.file, self.encoding, "validated-mark", newline="")
        try:
            yield text
        except UnicodeError:  # Python's utf-16 and utf-32 insist on a BOM
            advice = f'Set "encoding" to "{self.encoding}-le" or "{self.encoding}-be".'
            raise InputFailure(f"{self.name} has no BOM.", advice) from None
        finally:
            if not self.file.closed:
                text.detach()  # or it would close the file

    def _undecoded(self, line: int) -> InputFailure:
        self.file.seek(0)
        return InputFailure(
            f"Line {line:,} of {self.name} is not {self.encoding.removesuffix('-sig').upper()}.",
            encoding_advice.advice(self.file, self.encoding, self.show_values),
        )
