"""Parquet files. A number is an exact decimal, with as many places as its column needs."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from validated.base import durable, wording
from validated.base.errors import DestinationFailure, InputFailure
from validated.base.kinds import Kind
from validated.base.wording import Note
from validated.destinations.files.form import ReadStored
from validated.destinations.files.merge import common_kind
from validated.destinations.folder import FileEntry
from validated.destinations.protocol import TableSpec
from validated.engines.duckdb import DuckDB, parquet
from validated.engines.engine import MOST_DIGITS, QueryError
from validated.engines.sql import identifier
from validated.tables import as_text, sql_types
from validated.tables.rejects import Misfit
from validated.tables.sql_types import Digits
from validated.tables.staged import StagedRows
from validated.tables.table import Field
from validated.tables.text_table import TextColumn

MARK = "written by singer-validated"  # in each file's footer
APPENDED_PLACES = (9, 18)  # with room to spare, so that a table's files keep one type
GROUP_CELLS = 1_000_000
_TYPES = {Kind.BOOLEAN: "boolean", Kind.DATE: "date", Kind.DATE_TIME: "timestamptz"}


@dataclass(frozen=True)
class Parquet:
    name: ClassVar[str] = "Parquet"
    suffix: ClassVar[str] = ".parquet"
    keeps_spelling: ClassVar[bool] = False

    def entry(self, engine: DuckDB, spec: TableSpec, kinds: dict[str, Kind]) -> FileEntry:
        folded = [name.lower() for name in kinds]
        for name in (name for name in kinds if not name or "\0" in name or folded.count(name.lower()) > 1):
            raise InputFailure(
                f'The stream "{spec.stream}" has the column {wording.show(name)}. Readers of Parquet need names that'
                " are not empty, and that differ in more than letter case.",
                'Rename it with "select".',
            )
        return FileEntry(wording.printable(spec.stream), kinds, list(kinds), spec.key)

    def is_as_written(self, path: Path, entry: FileEntry) -> bool:
        with path.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - 4096 - 8 * len(entry.columns), 0))
            return MARK.encode() in file.read()

    def read(self, engine: DuckDB, path: Path, entry: FileEntry | None, like: StagedRows) -> StagedRows:
        """A file's rows, read as text where they lie."""
        rows = parquet([path])
        try:
            types = dict(engine.describe(f"from {rows}"))
            count, _ = engine.measure(rows, ["count(*)", "max(hash(*columns(*)))"])  # damage shows now or never
        except QueryError, ValueError:
            raise DestinationFailure(f"{path} is damaged.", "Restore it, or move it away.") from None
        if entry and list(types) != entry.header:
            raise DestinationFailure(
                f"{path} does not have the columns that we last wrote, so it will not be merged into.",
                'Restore ".validated" from the same time, or load once with "mode": "replace".',
            )
        texts = {}
        for number, (name, type_) in enumerate(zip(entry.columns if entry else types, types.values(), strict=True)):
            kind, text, _ = engine.column_sql(id_ := f"c{number}", type_)
            texts[TextColumn(name, _kind_of(kind, type_, entry.columns[name] if entry else kind), id_)] = text
        return StagedRows.of_file(engine, path, count, texts)

    def misfits(self, rows: StagedRows, spec: TableSpec, stored: ReadStored) -> list[Misfit]:
        """The numbers that no decimal of their column holds, and the times that are finer than a microsecond."""
        old = stored()
        typed = [one for one in rows.columns if one.kind.is_numeric or one.kind is Kind.DATE_TIME]
        kinds = {one: common_kind(old, rows, one.name) for one in typed}  # a column of text holds any value
        numbers = [one for one in typed if one.kind.is_numeric and kinds[one].is_numeric]
        kept = [old.by_name[one.name] for one in numbers if old and one.name in old.by_name]
        stored_digits = _digits(old, [one for one in kept if one.kind.is_numeric]) if old else {}
        misfits = []
        for name, needed in _digits(rows, numbers).items():
            column, least = rows.by_name[name], stored_digits.get(name, Digits(0, 0))
            if sum(map(max, needed, least, strict=True)) > MOST_DIGITS:
                whole, places = _significant(column.id)
                best = _best_places(rows, column, least)
                reason = (
                    f"does not fit its column, a decimal of {MOST_DIGITS} digits with {wording.count(best, 'place')}"
                )
                misfits.append(Misfit(column, f"{whole} > {MOST_DIGITS - best} or {places} > {best}", reason))
        reason = "is finer than a microsecond, which Parquet's readers keep"
        return misfits + [
            Misfit(column, f"length({column.id}) > 26 and {as_text.is_finer_than_microseconds(column.id)}", reason)
            for column in typed
            if column.kind is kinds[column] is Kind.DATE_TIME
        ]

    def write(
        self, rows: StagedRows, entry: FileEntry, path: Path, mode: int, earlier: list[Path] | None
    ) -> list[Note]:
        rows = rows.settled()  # a join loses their order
        engine, digits = rows.engine, _digits(rows, [one for one in rows.columns if one.kind.is_numeric])
        before = dict(engine.describe(f"from {parquet(earlier[:1])}")) if earlier else {}
        cells = []
        for column, name in zip(rows.columns, entry.header, strict=True):
            text = as_text.published(column.id, column.kind, column.kind.published)
            type_ = _TYPES.get(column.kind, "varchar")
            if column.kind.is_numeric:
                type_ = _number_type(rows, column, digits[column.name], before.get(name, ""), earlier is not None)
            cells.append(f"{sql_types.cast(engine, Field(name, Kind.TEXT, text, text), type_)} as {identifier(name)}")
        query = f"select {', '.join(cells)} from {rows.relation}"
        durable.write(path, [], mode)
        size = max(GROUP_CELLS // len(cells), 2048)
        engine.copy(
            query, path, f"format parquet, use_tmp_file false, row_group_size {size}, kv_metadata {{note: '{MARK}'}}"
        )
        durable.sync(path)
        changed = [name for name, type_ in engine.describe(query) if before.get(name, type_) != type_] if before else []
        return [f"The type of {wording.listing(changed)} differs from that in the earlier files."] if changed else []

    def notes_on(self, rows: StagedRows, kinds: dict[str, Kind]) -> list[Note]:
        return []


def _kind_of(found: Kind, type_: str, known: Kind) -> Kind:
    """A stored column's kind. The ledger only says what the type cannot, since the file may be an older one."""
    is_text = found is Kind.TEXT and known in (Kind.TIME, Kind.JSON)
    return known if is_text or (known is Kind.INTEGER and type_.endswith(",0)")) else found


def _digits(rows: StagedRows, columns: Sequence[TextColumn]) -> dict[str, Digits]:
    found = sql_types.most_digits(rows.engine, rows.measure, [column.id for column in columns])
    return {column.name: digits for column, digits in zip(columns, found, strict=True)}


def _significant(text: str) -> tuple[str, str]:
    """SQL for a number's digits on either side of the point, without the zeros at its ends. NaN has too many."""
    key = as_text.key(text, Kind.NUMBER)
    point = f"coalesce(try_cast(split_part({key}, 'e', 2) as bigint), if({key} = '0', 0, {2 * MOST_DIGITS}))"
    places = f"length(trim(split_part({key}, 'e', 1), '-0')) - {point}"
    return f"if({text} is not null, greatest({point}, 0), null)", f"if({text} is not null, greatest({places}, 0), null)"


def _best_places(rows: StagedRows, column: TextColumn, least: Digits) -> int:
    """The places at which the most rows fit, and all the stored ones."""
    whole, places = _significant(column.id)
    sizes = rows.engine.rows(
        f"select {whole}, {places}, count(*) from {rows.relation} where {column.id} is not null group by all"
    )

    def fitting(scale: int) -> int:
        return sum(count for before, after, count in sizes if before + scale <= MOST_DIGITS and after <= scale)

    return max(range(least.places, max(MOST_DIGITS - least.whole, least.places) + 1), key=fitting)


def _number_type(rows: StagedRows, column: TextColumn, digits: Digits, before: str, is_appended: bool) -> str:
    if column.kind is Kind.INTEGER and not before.startswith("DECIMAL"):
        beyond = f"count({column.id}) - count(try_cast({column.id} as bigint))"
        if digits.whole <= 18 or not rows.measure([beyond])[0]:
            return "bigint"
    if sum(digits) > MOST_DIGITS:
        digits = Digits(*(size or 0 for size in rows.measure([f"max({size})" for size in _significant(column.id)])))
    roomy = [int(before[:-1].partition(",")[2])] if before.startswith("DECIMAL") else []
    roomy += APPENDED_PLACES if is_appended and column.kind is Kind.NUMBER else ()
    places = next((scale for scale in roomy if digits.places <= scale <= MOST_DIGITS - digits.whole), digits.places)
    return f"decimal({MOST_DIGITS}, {places})"
