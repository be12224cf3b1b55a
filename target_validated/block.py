"""Some lines of the input, and their messages."""

import io
import re
from collections.abc import Container, Iterator

from validated.singer import messages
from validated.singer.messages import Message, Record

Parsed = list[list[Record] | Message]
_ESCAPED_LETTER = re.compile(rb"\\u00(?:73|6[1358dD])")  # of "schema"


class Block:
    """Some whole lines. They are split and parsed only on demand, since a worker may do both instead."""

    def __init__(self, text: bytes, lines: list[bytes] | None = None, parsed: Parsed | None = None) -> None:
        self.text, self._lines, self._parsed = text, lines, parsed
        self.may_have_schema = _may_have_schema(text)
        self.count = _line_feeds(text) + (text[-1:] not in b"\n") if lines is None else len(lines)

    @classmethod
    def of(cls, lines: list[bytes]) -> Block:
        return cls(b"".join(lines), lines)

    @property
    def lines(self) -> list[bytes]:
        if self._lines is None:
            self._lines = io.BytesIO(self.text).readlines()
        return self._lines

    @property
    def parsed(self) -> Parsed:
        if self._parsed is None:
            self._parsed = messages.parse(self.lines, self.text)
        return self._parsed

    @property
    def ends_with_state(self) -> bool:
        return isinstance(self.parsed[-1], Message) and self.parsed[-1].type == "STATE"

    def cut_after(self, types: Container[str]) -> Iterator[Block]:
        first = start = end = 0
        for place, item in enumerate(self.parsed, 1):
            end += len(item) if isinstance(item, list) else 1
            if place == len(self.parsed) or (isinstance(item, Message) and item.type in types):
                lines = self.lines[start:end]
                yield self if len(lines) == self.count else Block(b"".join(lines), lines, self.parsed[first:place])
                first, start = place, end


def _line_feeds(text: bytes) -> int:
    return len(text) - len(text.replace(b"\n", b""))  # on lines of this length, six times as quick as `count`


def _may_have_schema(text: bytes) -> bool:
    """Whether a text may have the key "schema", however JSON spells it. Each first test is the quicker to rule out."""
    return (b"chema" in text and b'"schema"' in text) or (b"\\" in text and bool(_ESCAPED_LETTER.search(text)))
