"""The rows below a header, in a CSV file or a sheet. None is dropped but empty ones and the totals, with a note."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence

from validated.base import wording
from validated.base.errors import InputFailure
from validated.files import naming, sample, totals
from validated.files.chunk import Chunk
from validated.files.layout import Layout
from validated.files.options import FileOptions

CHUNK_CELLS = 10_000
MOST_LOOKED_BACK = 10


class Grid(ABC):
    unit = "line"

    def __init__(self, name: str, layout: Layout, options: FileOptions) -> None:
        self.name, self.layout = name, layout
        self.notes: list[str] = []
        self.last_row: Sequence[str] = []
        if layout.title_lines:
            self.notes.append(
                f"Skipped {wording.count(layout.title_lines, f'title {self.unit}')} at the top of {name}."
            )
        self.names = naming.columns(name, layout.names, options, self.notes)
        self.rows_at_once = max(CHUNK_CELLS // len(self.names), 1)
        self._empty_rows = 0
        self._use_header([])

    @abstractmethod
    def chunks(self) -> Iterator[Chunk]: ...

    def summary(self) -> Chunk:
        """A chunk with no rows, which tells of the file as a whole."""
        empty = [f"Skipped {wording.count(self._empty_rows, 'empty row')} of {self.name}."] if self._empty_rows else []
        codes = [name for place, name in enumerate(self.names) if place in self.layout.codes]
        columns: dict[str, Sequence[str]] = dict.fromkeys(self.names, ())
        return Chunk([], columns, delimiter=self.layout.dialect.delimiter, notes=self.notes + empty, codes=codes)

    def _use_header(self, cells: Sequence[str]) -> None:
        self._header = list(cells)
        # Where files were joined, a second header may start with its own BOM.
        self._header_starts = {start for one in cells[:1] for start in (one, f"\ufeff{one}", f'\ufeff"{one}"')}

    def _of_rows(self, rows: Sequence[Sequence[str]], starts: Sequence[int]) -> Chunk:
        width = len(self.names)
        columns = list(zip(*rows, strict=True)) if set(map(len, rows)) == {width} else []
        if columns and self._is_all_data(columns[0]):
            self.last_row = rows[-1]
            return self._of_columns(starts, columns, {})
        kept = [place for place, row in enumerate(rows) if not self._is_empty(row)]
        self._empty_rows += len(rows) - len(kept)
        rows, starts = [rows[place] for place in kept], [starts[place] for place in kept]
        self.last_row = rows[-1] if rows else self.last_row
        flaws = {place: flaw for place, row in enumerate(rows) if (flaw := self._flaw(row))}
        fitted = ([""] * width if place in flaws or not row else row[:width] for place, row in enumerate(rows))
        return self._of_columns(starts, zip(*fitted, strict=True), flaws)

    def _of_columns(self, starts: Sequence[int], columns: Iterable[Sequence[str]], flaws: dict[int, str]) -> Chunk:
        return Chunk(starts, dict(zip(self.names, map(self._cells, columns), strict=bool(starts))), flaws)

    def _is_all_data(self, first_column: Sequence[str]) -> bool:
        """Whether none of the rows can be empty or a second header."""
        return self._header_starts.isdisjoint(first_column) and all(map(str.strip, first_column))

    def _is_empty(self, row: Sequence[str]) -> bool:
        return not sample.span(row)

    def _flaw(self, row: Sequence[str]) -> str | None:
        width, found = len(self.names), max(len(row), 1)
        is_header = width > 1 and bool(row) and row[0] in self._header_starts and [*row[1:]] == self._header[1:]
        if found in self.layout.widths and sample.span(row) <= width and not is_header:
            return None
        reason = "a second header" if is_header else f"{wording.count(found, 'cell')}, not {width}"
        return f"{reason}: {self.layout.dialect.line(cell or '' for cell in self._cells(row))}"

    def _cells(self, texts: Sequence[str]) -> Sequence[str | None]:
        return texts if all(texts) else [text or None for text in texts]


def without_totals(grid: Grid, start: Callable[[], Grid]) -> Iterator[Chunk]:
    """Read a grid's rows, and then its summary. `start` gives the same grid afresh."""
    last = None
    for chunk in grid.chunks():
        if last:
            yield last
        last = chunk
    if last and (last := _without_last_totals(last, grid, start)).lines:
        yield last
    yield grid.summary()


def _without_last_totals(last: Chunk, grid: Grid, start: Callable[[], Grid]) -> Chunk:
    row, line, labels = grid.last_row, last.lines[-1], next(iter(last.cells.values()))
    for early, label in zip(last.lines[-MOST_LOOKED_BACK:-1], labels[-MOST_LOOKED_BACK:-1], strict=True):
        if totals.is_bare([label or ""]):
            grid.notes.append(
                f"{grid.unit.title()} {early:,} of {grid.name} is read as a row: it says total, but is not the last."
            )
            break
    says_total, place = totals.says_total(row), f"{grid.unit} {line:,} of {grid.name}"
    # Few files end like this, so only those are read again for their sums.
    if (says_total or totals.has_no_label(row)) and (
        totals.has_no_sums(row) or totals.adds_up(row, line, start().chunks())
    ):
        if not says_total:
            advice = 'Write "Total" in its first cell, and it is skipped. If it is a record, move it up.'
            raise InputFailure(f"The {place} has no label, and the sums of the rows above it.", advice)
        grid.notes.append(f"Skipped the row of totals on {place}.")
        return last.without_last()
    if says_total:
        grid.notes.append(f"{place[0].upper()}{place[1:]} is read as a row: it says total, but does not add up.")
    return last
