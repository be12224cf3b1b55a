"""What is known of a stream's files, besides their rows. Here their columns are matched."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from validated.base import limits, wording
from validated.base.errors import InputFailure
from validated.base.kinds import Kind
from validated.files import paths
from validated.files.chunk import Chunk
from validated.files.options import FileOptions
from validated.schema.types import TypeReader

LINES_PER_FILE = 1 << 40  # a row's `seq` holds its file's number and its line


class Survey:
    def __init__(self, files: list[str], options: FileOptions, earlier: Sequence[str] = ()) -> None:
        """`earlier` are the columns of the files that earlier runs read."""
        self.files = files
        self.names: dict[str, None] = {}
        self.known = dict.fromkeys(name.lower() if options.lowercase_columns else name for name in earlier)
        self.columns_of: dict[int, dict[str, str]] = {}  # by a CSV file's number: the column for each of its names
        self.codes: set[str] = set()
        self.native: set[str] = set()
        self.errors: dict[str, set[str]] = defaultdict(set)
        self.currencies: dict[str, str] = {}
        self.units: dict[int, str] = {}  # by a file's number: what counts its rows
        self.kinds: dict[str, Kind] | None = None  # where the files have types of their own
        self.delimiters: set[str] = set()
        self.is_json = False
        self.notes = []
        self._options = options
        self._gists: dict[str, tuple[int, str, int]] = {}
        if others := options.passed_over():
            self.notes.append(
                f"Passed over {wording.listing(Path(name).name for name in others)}: by name, of no kind that we read."
            )

    def add(self, number: int, chunk: Chunk) -> dict[str, Sequence[Any]]:
        """Take note of a chunk of the file with that number. Returns its cells by column."""
        cells = chunk.cells
        if chunk.originals is None and cells:
            if number not in self.columns_of:
                self.columns_of[number] = self._match(self.files[number], cells)
            cells = {self.columns_of[number][name]: column for name, column in cells.items()}
            column_of = self.columns_of[number].__getitem__
            self.codes.update(map(column_of, chunk.codes))
            self.native.update(map(column_of, chunk.native))
            for name, texts in chunk.errors.items():
                self.errors[column_of(name)].update(texts)
        self.units[number] = chunk.unit
        self.names |= dict.fromkeys(cells)
        self.delimiters |= {chunk.delimiter} if chunk.delimiter else set()
        self.is_json |= chunk.originals is not None
        for note in chunk.notes:
            self._note(note, self.files[number])
        if self.is_json and self.columns_of:
            raise InputFailure(
                f"{self.files[number]} and the files before it are a mix of JSON and other kinds.", "Read them apart."
            )
        if len(self.names) > limits.COLUMNS:
            raise InputFailure(f"{self.files[0]} has more than {limits.COLUMNS:,} columns.", "Nest some of the fields.")
        return cells

    def locate(self, seq: int) -> str:
        return f"{self.label(seq // LINES_PER_FILE)} {seq % LINES_PER_FILE}"

    def label(self, number: int) -> str:
        """What stands before the number of a row of that file, as in "a.xlsx sheet May row"."""
        name = self.files[number]
        return "row" if paths.stem(name) == paths.HANDED else f"{name} {self.units.get(number, 'line')}"

    def _note(self, note: str, file: str) -> None:
        """Add a note. Files whose titles or totals were skipped alike share one."""
        gist = re.sub(r"[0-9,]+|s\b| sheet .*", "", note.replace(file, "")) if note.startswith("Skipped") else note
        place, first, count = self._gists.get(gist, (len(self.notes), note, 0))
        self._gists[gist] = place, first, count + 1
        self.notes[place : place + 1] = [f"{first[:-1]}, and likewise in {count:,} more." if count else note]

    def _match(self, file: str, names: Collection[str]) -> dict[str, str]:
        """Find each name among the known columns, in any letter case. Stop at what may be a renamed column."""
        unmatched = {known.casefold(): known for known in self.known if known not in names}
        columns = {name: name if name in self.known else unmatched.pop(name.casefold(), name) for name in names}
        added, lacking = [column for column in columns.values() if column not in self.known], list(unmatched.values())
        if added and lacking and not {name.casefold() for name in added + lacking} <= self._accounted_for():
            new, old = wording.show(added[0]), wording.show(lacking[0])
            raise InputFailure(
                f"{file} has {wording.listing(added)} and lacks {wording.listing(lacking)}, unlike earlier files.",
                f'If a column was renamed, set "rename": {{{new}: {old}}}. '
                'If they are different columns, declare them all in "types" or "schema". '
                "If they are different tables, give each file a stream.",
            )
        self.known |= dict.fromkeys(added)
        return columns

    def _accounted_for(self) -> set[str]:
        """The names that the settings mention, in folded case."""
        check, rename = self._options.read_schema(), self._options.rename
        declared = TypeReader(check.schema).properties(check.schema.root) if check else {}
        return {name.casefold() for name in (*declared, *self._options.types, *rename, *rename.values())}
