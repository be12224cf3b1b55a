"""What the readers of both formats give."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Chunk:
    lines: Sequence[int]  # where each row starts
    cells: dict[str, Sequence[Any]]  # by column: text, or JSON text in a Raw
    flaws: dict[int, str] = field(default_factory=dict)  # by place: why a row is malformed, and its text
    originals: Sequence[str] | None = None  # JSON Lines: each row as it was written
    delimiter: str | None = None
    notes: list[str] = field(default_factory=list)
    codes: list[str] = field(default_factory=list)  # the columns whose numbers are no quantities

    def without_last(self) -> "Chunk":
        flaws = {place: flaw for place, flaw in self.flaws.items() if place < len(self.lines) - 1}
        return Chunk(self.lines[:-1], {name: cells[:-1] for name, cells in self.cells.items()}, flaws)
