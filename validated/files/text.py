"""A file's lines, as text."""

import codecs
import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, NamedTuple

from validated.base import limits
from validated.base.errors import InputFailure
from validated.engines.duckdb import DuckDB
from validated.files import encoding_advice, opening

BLOCK_CHARACTERS = 64 << 10
PIECE_CHARACTERS = 256 << 10
ENCODINGS_WITH_BOM = ("utf-8-sig", "utf-16", "utf-32")

_UNDECODED = "\udfff"  # no decoder gives a lone surrogate of its own accord
codecs.register_error("validated-mark", lambda error: (_UNDECODED, error.end))


class Passage(NamedTuple):
    """Some whole lines of a file."""

    text: str
    lines: range  # their numbers

    @classmethod
    def of(cls, text: str, first_line: int) -> "Passage":
        ends = text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)
        return cls(text, range(first_line, first_line + ends + (text[-1] not in "\r\n")))

    def split(self) -> list[str]:
        return io.StringIO(self.text, newline="").readlines()


@dataclass(frozen=True)
class Text:
    """An open file, which can be read more than once."""

    name: str
    file: IO[bytes]
    encoding: str
    show_values: bool
    engine: DuckDB | None = None  # if a reader may have it put rows on disk

    @classmethod
    def of(
        cls, name: str, file: IO[bytes], encoding: str | None, show_values: bool, engine: DuckDB | None = None
    ) -> "Text":
        """A BOM decides a file's encoding, then `encoding`, and else it is UTF-8."""
        marked = json.detect_encoding(opening.head(file, 4))
        return cls(name, file, marked if marked in ENCODINGS_WITH_BOM else encoding or "utf-8", show_values, engine)

    def start(self) -> str:
        """Its first characters, which tell what it is."""
        with self._decoding() as text:
            return text.read(BLOCK_CHARACTERS).removeprefix("\ufeff")

    def passages(self) -> Iterator[Passage]:
        """Read from the start: whole lines with their endings, many at a time."""
        with self._decoding() as text:
            first, start = 1, text.readline(limits.LINE_BYTES).removeprefix("\ufeff")
            while block := start + text.read(BLOCK_CHARACTERS):
                block += text.readline(limits.LINE_BYTES) if block[-1] != "\n" else ""
                passage = Passage.of(block, first)
                if len(block) >= limits.LINE_BYTES or _UNDECODED in block:
                    self._refuse_a_line(passage)
                yield passage
                first, start = passage.lines.stop, ""

    def blocks(self) -> Iterator[list[str]]:
        return map(Passage.split, self.passages())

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

    def _refuse_a_line(self, passage: Passage) -> None:
        for number, line in enumerate(passage.split(), passage.lines.start):
            if len(line) >= limits.LINE_BYTES:
                raise InputFailure(
                    f"Line {number:,} of {self.name} is {limits.OVER_THE_LINE_LIMIT}.", "Check the file."
                )
            if _UNDECODED in line:
                raise self._undecoded(number)

    def _undecoded(self, line: int) -> InputFailure:
        self.file.seek(0)
        return InputFailure(
            f"Line {line:,} of {self.name} is not {self.encoding.removesuffix('-sig').upper()}.",
            encoding_advice.advice(self.file, self.encoding, self.show_values),
        )
