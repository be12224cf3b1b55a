"""A run's rows joined with those that a CSV file already holds."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from target_validated import bookkeeping
from target_validated.bookkeeping import DELETED_AT, VERSION
from target_validated.destinations import shared
from target_validated.destinations.csv.cells import Spelling, unescaped
from target_validated.destinations.csv.folder import FileEntry
from target_validated.destinations.protocol import CheckedTable
from validated.base.errors import DestinationFailure
from validated.base.kinds import Kind
from validated.engines.duckdb import MEGABYTE, DuckDB, file_name, parquet
from validated.engines.engine import QueryError
from validated.engines.sql import count_where, string
from validated.tables import as_text
from validated.tables.staged import Part, StagedRows
from validated.tables.text_table import TextColumn

LINE_SIZES = [2 * MEGABYTE, 16 * MEGABYTE, 512 * MEGABYTE]


def header_of(path: Path, delimiter: str, quotechar: str) -> list[str]:
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        try:
            return next(csv.reader(file, delimiter=delimiter, quotechar=quotechar), [])
        except csv.Error:
            return []


def read_stored(engine: DuckDB, path: Path, entry: FileEntry) -> StagedRows:
    columns = [TextColumn(name, kind, f"c{number}") for number, (name, kind) in enumerate(entry.columns.items())]
    types = ", ".join(f"{column.id}: 'varchar'" for column in columns)
    # A key must match whether or not this run escapes it.
    escaped = [name for name in entry.key if entry.escape_formulas and entry.columns.get(name) is Kind.TEXT]
    cells = ", ".join(
        f"{unescaped(column.id) if column.name in escaped else column.id} as {column.id}" for column in columns
    )
    quote = string(entry.quotechar)
    copy = engine.new_path(".parquet")
    # DuckDB's buffers grow with the longest line that it is told to expect.
    for line_size in LINE_SIZES:
        source = (
            f"read_csv({file_name(path)}, auto_detect = false, header = true, columns = {{{types}}},"
            f" delim = {string(entry.delimiter)}, quote = {quote}, escape = {quote}, allow_quoted_nulls = false,"
            f" max_line_size = {line_size}, buffer_size = {2 * line_size}, parallel = false, hive_partitioning = false)"
        )
        try:
            engine.copy(f"select row_number() over () as seq, {cells} from {source}", copy, "format parquet")
            count = engine.value(f"select count(*) from {parquet([copy])}")
        except QueryError as error:
            reason = str(error)
        else:
            return StagedRows(
                engine, columns, [Part(copy, {column.id: column.kind for column in columns}, 1, count)], count
            )
    raise DestinationFailure(
        f"{path} has been edited, and is no longer sound UTF-8 CSV: {reason}.", "Correct that line, then run again."
    )


@dataclass
class Merge:
    """Stored rows keep their places, and new ones follow."""

    table: CheckedTable
    stored: StagedRows | None
    kinds: dict[str, Kind]  # the file's columns after this run
    spelling: Spelling
    hard_delete: bool
    matched: int = 0
    retired: int = 0
    unversioned: int = 0

    @property
    def _ids(self) -> dict[str, str]:
        return {name: f"m{number}" for number, name in enumerate(self.kinds)}

    def chunks(self, place: str) -> Iterator[bytes]:
        engine = self.table.rows.engine
        merged = (
            self._joined(place) if self.stored else f"(select 0 as stored_seq, * from {self._side(self.table.rows)})"
        )
        cells = self._ids
        kept = "true"
        if self.table.retiring_version is not None:
            merged = self._with_retired(merged, cells)
            counts = ["count(*)", count_where("retired"), count_where("retired is null")]
            rows, self.retired, self.unversioned = engine.measure(merged, counts)
            if self.hard_delete:
                if 0 < self.retired == rows and not self.table.allow_empty:
                    raise shared.would_be_emptied(place)
                kept = "retired is not true"
            else:
                cells[DELETED_AT] = f"if(retired, {string(bookkeeping.now())}, {cells[DELETED_AT]})"
        path = engine.new_path(".csv")
        query = f"select {', '.join(cells.values())} from {merged} where {kept} order by stored_seq nulls last, seq"
        engine.copy(query, path, f"format csv, header false, {self.spelling.options}")
        with path.open("rb") as file:
            yield from iter(partial(file.read, MEGABYTE), b"")
        path.unlink()

    def _side(self, rows: StagedRows) -> str:
        """The rows in the file's columns and spelling, with their key as one value."""
        cells = {
            name: self.spelling.cell(column.id, column.kind, kind) if (column := rows.by_name.get(name)) else "null"
            for name, kind in self.kinds.items()
        }
        listed = ", ".join(f"cast({cell} as varchar) as m{number}" for number, cell in enumerate(cells.values()))
        ids = self._ids
        key = ", ".join(as_text.key(ids[name], self.kinds[name]) for name in self.table.target.key)
        whole_key = f"cast(to_json([{key}]) as varchar)" if len(self.table.target.key) > 1 else key or "null"
        return f"(select *, {whole_key} as key from (select seq, {listed} from {rows.relation}))"

    def _joined(self, place: str) -> str:
        assert self.stored
        old, new = self._side(self.stored), self._side(self.table.rows)
        self.matched, distinct = self.table.rows.engine.row(
            f"select count(*), count(distinct new.seq) from {old} as old join {new} as new using (key)"
        )
        if self.matched > distinct and self.table.target.mode == "upsert":
            raise shared.ambiguous_key(place, self.table.target.key)
        self.matched = distinct
        refreshed = set(shared.refreshed(self.table, self.stored.by_name))
        cells = ", ".join(
            f"if({'new.seq is not null' if name in refreshed else 'old.seq is null'}, new.{id_}, old.{id_}) as {id_}"
            for name, id_ in self._ids.items()
        )
        return (
            f"(select old.seq as stored_seq, new.seq, coalesce(old.key, new.key) as key, {cells}"
            f" from {old} as old full join {new} as new on old.key = new.key)"
        )

    def _with_retired(self, merged: str, cells: dict[str, str]) -> str:
        """Add the column `retired`. It is null for a row that has no version to tell by."""
        retired = f"try_cast({cells[VERSION]} as hugeint) < {self.table.retiring_version}"
        if not self.hard_delete:
            retired += f" and {cells[DELETED_AT]} is null"
        if self.table.spared:
            retired += f" and not coalesce(key in (select key from {self._side(self.table.spared)}), false)"
        return f"(select *, {retired} as retired from {merged})"
