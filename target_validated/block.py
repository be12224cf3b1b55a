"""Some lines of the input, and their messages."""

from collections.abc import Container, Iterator
from typing import NamedTuple

from validated.singer import messages
from validated.singer.messages import Message, Record


class Block(NamedTuple):
    lines: list[bytes]
    text: bytes  # the lines, joined
    parsed: list[list[Record] | Message]

    @classmethod
    def of(cls, lines: list[bytes]) -> "Block":
        text = b"".join(lines)
        return cls(lines, text, messages.parse(lines, text))

    @property
    def ends_with_state(self) -> bool:
        return isinstance(self.parsed[-1], Message) and self.parsed[-1].type == "STATE"

    def cut_after(self, types: Container[str]) -> Iterator["Block"]:
        first = start = end = 0
        for place, item in enumerate(self.parsed, 1):
            end += len(item) if isinstance(item, list) else 1
            if place == len(self.parsed) or (isinstance(item, Message) and item.type in types):
                lines = self.lines[start:end]
                yield self if len(lines) == len(self.lines) else Block(lines, b"".join(lines), self.parsed[first:place])
                first, start = place, end
