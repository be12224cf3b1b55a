"""A file's lines, as text."""

import codecs
import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import IO

from validated.base import limits
from validated.base.errors import InputFailure
from validated.engines.duckdb import DuckDB
from validated.files import encoding_advice, opening

PASSAGE_BYTES = 64 << 10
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
    engine: DuckDB | None = None  # if a reader may have it put rows on disk

    @classmethod
    def of(
        cls, name: str, file: IO[bytes], encoding: str | None, show_values: bool, engine: DuckDB | None = None
    ) -> Text:
        """A BOM decides a file's encoding, then `encoding`, and else it is UTF-8."""
        marked = json.detect_encoding(opening.head(file, 4))
        return cls(name, file, marked if marked in ENCODINGS_WITH_BOM else encoding or "utf-8", show_values, engine)

    def start(self) -> str:
        """Its first characters, which tell what it is."""
        with self._decoding() as text:
            return text.read(PASSAGE_BYTES).removeprefix("\ufeff")

    def passages(self) -> Iterator[bytes]:
        """Read from the start: whole lines with their endings, many at a time. They are UTF-8 if `lines` finds so."""
        unended: list[bytes] = []
        size, is_first = 0, True
        for piece in self._as_utf8():
            piece, is_first = piece.removeprefix(codecs.BOM_UTF8 * is_first), False
            end = max(piece.rfind(b"\n"), piece.rfind(b"\r", 0, -1)) + 1  # a last CR may be half of a CRLF
            size += len(piece)
            if size >= limits.LINE_BYTES and size - len(piece) + len(piece.splitlines(True)[0]) >= limits.LINE_BYTES:
                raise self._refusal()
            if end:
                yield b"".join([*unended, memoryview(piece)[:end]])
                unended, size = [], len(piece) - end
            unended.append(piece[end:])
        if size:
            yield b"".join(unended)

    def lines(self, passage: bytes) -> list[str]:
        try:
            return io.StringIO(passage.decode(), newline="").readlines()
        except UnicodeDecodeError:
            raise self._refusal() from None

    def blocks(self) -> Iterator[list[str]]:
        return map(self.lines, self.passages())

    def pieces(self) -> Iterator[str]:
        """Read from the start, with no regard for lines."""
        with self._decoding() as text:
            lines_before, piece = 0, text.read(PIECE_CHARACTERS).removeprefix("\ufeff")
            while piece:
                if _UNDECODED in piece:
                    raise self._undecoded(lines_before + piece.count("\n", 0, piece.index(_UNDECODED)) + 1)
                yield piece
                lines_before, piece = lines_before + piece.count("\n"), text.read(PIECE_CHARACTERS)

    def _as_utf8(self) -> Iterator[bytes]:
        """Its bytes, recoded if need be. What does not decode stays invalid."""
        with self._decoding() as text:
            if codecs.lookup(self.encoding).name.startswith("utf-8"):
                yield from iter(partial(self.file.read, PASSAGE_BYTES), b"")
            else:
                yield from (
                    piece.encode(errors="surrogatepass") for piece in iter(partial(text.read, PASSAGE_BYTES), "")
                )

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

    def _refusal(self) -> InputFailure:
        """Read the file again, to find the first line that is too long or does not decode."""
        with self._decoding() as text:
            for number, line in enumerate(iter(partial(text.readline, limits.LINE_BYTES), ""), 1):
                if len(line.encode(errors="replace")) >= limits.LINE_BYTES:
                    return InputFailure(
                        f"Line {number:,} of {self.name} is {limits.OVER_THE_LINE_LIMIT}.", "Check the file."
                    )
                if _UNDECODED in line:
                    return self._undecoded(number)
        return InputFailure(f"{self.name} changed while it was read.", "Run again when it is complete.")

    def _undecoded(self, line: int) -> InputFailure:
        self.file.seek(0)
        return InputFailure(
            f"Line {line:,} of {self.name} is not {self.encoding.removesuffix('-sig').upper()}.",
            encoding_advice.advice(self.file, self.encoding, self.show_values),
        )
