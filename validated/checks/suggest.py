"""A first suite for a table. It states what is likely to stay true, and leaves the data room to move."""

import math
import re
from collections.abc import Iterator
from typing import Any

from validated.base import config, wording
from validated.base.errors import InputFailure, did_you_mean
from validated.base.kinds import Kind, names_an_identifier
from validated.engines.duckdb import DuckDB
from validated.engines.sql import count_where
from validated.expectations.column import Column
from validated.files import opening, parquet, readers, staging
from validated.files.options import FileOptions
from validated.files.paths import ARCHIVE, stem
from validated.files.singer import SingerStream
from validated.files.text import Text
from validated.files.typed import TypedFiles
from validated.tables.table import Table

Entry = dict[str, Any]

ENOUGH_ROWS = 20  # with fewer, a pattern is more likely chance
MOST_CATEGORIES = 12
ROWS_PER_CATEGORY = 10
_MESSAGE = re.compile(
    r'(?=.*"stream"\s*:)\s*\{.*"type"\s*:\s*"(?i:SCHEMA)"|\s*\{(?=.*"value"\s*:).*"type"\s*:\s*"STATE"'
)


def read(engine: DuckDB, source: str, stream: str | None, settings: dict[str, Any]) -> tuple[str, Table, list[str]]:
    """The name and the rows of a file or of a tap's stream, and notes for the user."""
    options = config.convert(settings | {"path": source}, FileOptions, "the file settings")
    first, *others = names = options.files()
    singer, is_singer = SingerStream(stream), False
    if parquet.are_all(names):
        staged, rows = staging.read(engine, names, options)
    else:
        with opening.opened(first) as content:
            file = Text.of(first, content, options.encoding, show_values=True)
            is_singer = any(map(_MESSAGE.match, file.start().splitlines()))
            chunks = {first: singer.chunks(file.blocks()) if is_singer else readers.chunks(file, options)}
            staged, rows = staging.stage(
                engine, chunks | {name: readers.read(name, options) for name in others}, options
            )
    if is_singer and singer.check is None:
        raise InputFailure(
            f"The tap sent no SCHEMA{f' for {stream}' if stream else ''}.", did_you_mean(stream or "", singer.others)
        )
    notes = staged.survey.notes
    files = TypedFiles.of(staged, options, singer.check or options.read_schema())
    if is_singer:  # the target's rules do not see undeclared fields as columns
        files = files.without(frozenset(staged.ids) - frozenset(files.asked.declared))
    if singer.others and not stream:
        notes.append(f"The suite is for {singer.name}. --stream chooses among {wording.listing(singer.others)}.")
    table = files.table(f"(from {staged.relation} where {staged.flaw} is null) as good", rows.count)
    return singer.name or stem(source if source.lower().endswith(ARCHIVE) else first), table, notes


def suite(name: str, table: Table) -> dict[str, Any]:
    rows = table.count()
    entries = [_entry("table_columns_to_match_set", column_set=table.names, exact_match=False)] if table.names else []
    for field in table.fields if rows else []:
        entries += _for_column(Column(table, field.name), rows, is_first=field is table.fields[0])
    return {"name": name, "expectations": entries, "meta": {}}


def _for_column(column: Column, rows: int, is_first: bool) -> Iterator[Entry]:
    present, distinct = column.table.measure(f"count({column.identity})", f"count(distinct {column.identity})")
    named = {"column": column.name}
    if present == rows:
        yield _entry("column_values_to_not_be_null", **named)
    elif present >= 0.9 * rows:
        yield _entry(
            "column_values_to_not_be_null", "warning", **named, mostly=math.floor(present / rows * 20 - 1) / 20
        )
    is_identifier = column.kind in (Kind.TEXT, Kind.INTEGER) and names_an_identifier(column.name)
    is_own_key = (is_first and rows >= ENOUGH_ROWS) or column.name.lower() in ("id", "uuid") or rows >= 10 * ENOUGH_ROWS
    if is_identifier and is_own_key and distinct == present == rows:
        yield _entry("column_values_to_be_unique", **named)
    if column.kind.is_numeric and present and not is_identifier:
        yield from _range(column, present)
    elif column.kind is Kind.TEXT and present >= ENOUGH_ROWS:
        yield from _text_shape(column, present, distinct)


def _range(column: Column, present: int) -> Iterator[Entry]:
    low, high = column.table.measure(f"min({column.number})", f"max({column.number})")
    reach = 3 * max(abs(low), abs(high))
    if low >= 0:
        yield _entry("column_values_to_be_between", column=column.name, min_value=0)
    if present >= ENOUGH_ROWS and 0 < reach < 1e300:
        edge = 10 ** math.ceil(math.log10(reach))
        bounds = {"max_value": edge} | ({"min_value": -edge} if low < 0 else {})
        yield _entry("column_values_to_be_between", "warning", column=column.name, **bounds)


def _text_shape(column: Column, present: int, distinct: int) -> Iterator[Entry]:
    length = column.length.value
    shortest, longest, emails = column.table.measure(
        f"min({length})", f"max({length})", count_where(column.engine.matches(column.text, "^[!-?A-~]+@[!-?A-~]+$"))
    )
    if emails == present:
        yield _entry("column_values_to_match_regex", column=column.name, regex=r"^[^@\s]+@[^@\s]+$")
    elif distinct <= MOST_CATEGORIES and longest <= 40 and (values := _categories(column)):
        yield _entry("column_values_to_be_in_set", "warning", column=column.name, value_set=values)
    elif shortest == longest and distinct >= ENOUGH_ROWS:
        yield _entry("column_value_lengths_to_equal", "warning", column=column.name, value=longest)


def _categories(column: Column) -> list[str]:
    """A column's few values, if each is common. A rare one hints at others that were not seen at all."""
    counted = column.engine.rows(f"select {column.text}, count(*) from {column.present.relation} group by 1 order by 1")
    return [value for value, _ in counted] if min(copies for _, copies in counted) >= ROWS_PER_CATEGORY else []


def _entry(type_: str, severity: str = "critical", **kwargs: Any) -> Entry:
    return {"type": f"expect_{type_}", "kwargs": kwargs, "severity": severity, "meta": {}}
