"""What every reader gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple


class StoredRows(NamedTuple):
    """Rows that are on disk already."""

    path: Path  # a Parquet file with each one's `line`, and its cells as p0 and so on
    rows: int
    first_line: int  # as that file counts. Neighbours count on from each other, so that one query can read them all
    lines: int  # that they span


@dataclass
class Chunk:
    lines: Sequence[int]  # where each row starts
    cells: dict[str, Sequence[Any]]  # by column: text, or JSON text in a Raw
    flaws: dict[int, str] = field(default_factory=dict)  # by place: why a row is malformed, and its text
    originals: Sequence[str] | None = None  # JSON Lines: each row as it was written
    delimiter: str | None = None
    notes: list[str] = field(default_factory=list)
    codes: list[str] = field(default_factory=list)  # the columns whose numbers are no quantities
    native: list[str] = field(default_factory=list)  # those with a workbook's own numbers or dates, in our spelling
    errors: dict[str, list[str]] = field(default_factory=dict)  # by column: the texts of a workbook's error cells
    unit: str = "line"  # what `lines` counts
    stored: StoredRows | None = None  # then `cells` has only names, and `lines` has all that the rows span

    def without_last(self) -> Chunk:
        flaws = {place: flaw for place, flaw in self.flaws.items() if place < len(self.lines) - 1}
        cells = {name: cells[:-1] for name, cells in self.cells.items()}
        return replace(self, lines=self.lines[:-1], cells=cells, flaws=flaws)

    def outline(self) -> Chunk:
        """All that it tells of its file, without its rows."""
        originals: list[str] | None = None if self.originals is None else []
        return replace(self, lines=[], cells=dict.fromkeys(self.cells, ()), flaws={}, originals=originals)
