"""Parquet files, which DuckDB reads without Python."""

import shutil
from collections import defaultdict
from pathlib import Path

from validated.base.errors import InputFailure
from validated.base.kinds import Kind
from validated.engines.duckdb import DuckDB, file_name
from validated.engines.engine import MOST_DIGITS, QueryError
from validated.engines.sql import identifier
from validated.files import arrow_types, opening, pandas_index, partitions, paths
from validated.files.options import FileOptions
from validated.files.survey import LINES_PER_FILE, Survey
from validated.tables.staged import StagedRows
from validated.tables.table import Field, Table, matching
from validated.tables.text_table import TextColumn


def are_all(names: list[str]) -> bool:
    """Whether the files are Parquet. Refuses a mix."""
    others = [name for name in names if paths.suffix(name) not in paths.PARQUET_SUFFIXES]
    if 0 < len(others) < len(names):
        raise InputFailure(
            f"{others[0]} and the files with it are a mix of Parquet and other kinds.", "Read them apart."
        )
    return not others


def query(engine: DuckDB, names: list[str]) -> str:
    """A query for the files' rows. Its first column, `_validated_seq`, holds each row's file and place."""
    files = [_on_disk(engine, name) for name in names]
    listed = ", ".join(map(file_name, files))
    rows = f"read_parquet([{listed}], union_by_name = true, hive_partitioning = false)"
    described = engine.describe(f"from {rows}")
    _refuse_changes(engine, listed, {name.lower(): type_.lower() for name, type_ in described})
    found = engine.rows(f"select file_name, key::varchar, value from parquet_kv_metadata([{listed}])")
    footers = {(Path(file), key): value for file, key, value in found}
    ids = [f"c{number}" for number in range(len(described))]  # or a column named file_index would hide DuckDB's own
    cells = {name: id_ for (name, _), id_ in zip(described, ids, strict=True)}
    for name, sql in arrow_types.readings(
        footers.get((one.absolute(), arrow_types.FOOTER_KEY)) for one in files
    ).items():
        if column := matching(name, cells):
            cells[column] = sql.format(cells[column])
    for name, sql in _indexes([footers.get((one.absolute(), pandas_index.FOOTER_KEY)) for one in files]).items():
        column = matching(name, cells) or name
        cells[column] = f"coalesce({cells[column]}, {sql})" if column in cells else sql
    seq = f"cast(file_index as bigint) * {LINES_PER_FILE} + file_row_number + 1"
    named = ", ".join(f"{sql} as {identifier(name)}" for name, sql in cells.items())
    return f"select {seq} as _validated_seq, {named} from {rows} as file({', '.join(ids)})"


def stage(engine: DuckDB, survey: Survey, options: FileOptions) -> StagedRows:
    """Put the rows on disk as text, as the readers' cells are. The survey gets their own types."""
    try:
        numbered = partitions.with_columns(engine, query(engine, survey.files), survey.files, options.paths)
        table = Table.of_numbered(engine, numbered)
        alike: dict[str, list[Field]] = defaultdict(list)
        for field in table.fields:
            alike[options.column_name(field.name)].append(field)
        texts = {"flaw": "null", "original": "null"}
        texts |= {f"cell {name}": _as_one(table, name, fields) for name, fields in alike.items()}
        columns = [TextColumn(name, Kind.TEXT, f"c{number}") for number, name in enumerate(texts)]
        cells = ", ".join(f"{engine.text(texts[column.name])} as {column.id}" for column in columns)
        rows = StagedRows.of_query(engine, f"select seq, {cells} from {table.relation}", columns)
    except QueryError as error:
        raise InputFailure(f"Cannot read {survey.files[0]}: {error}.", "Check the file.", quote=str(error)) from None
    survey.kinds = {name: fields[0].kind for name, fields in alike.items()}
    survey.names, survey.units = dict.fromkeys(alike), dict.fromkeys(range(len(survey.files)), "row")
    return rows


def _indexes(footers: list[bytes | None]) -> dict[str, str]:
    """SQL for each index of pandas that some of the files have no column for."""
    cases: dict[str, str] = defaultdict(str)
    for number, footer in enumerate(footers):
        for index in pandas_index.unwritten(footer):
            cases[str(index.name)] += f" when {number} then {index.start} + {index.step} * file_row_number"
    return {name: f"(case file_index{whens} end)" for name, whens in cases.items()}


def _refuse_changes(engine: DuckDB, listed: str, columns: dict[str, str]) -> None:
    """Refuse the columns that DuckDB would turn into doubles, or rename. `columns` has its types, in lower case."""
    for name, digits, is_mixed, spellings in engine.rows(
        "select lower(name), max(precision), bool_or(type = 'INT64') and bool_or(type in ('DOUBLE', 'FLOAT'))"
        f" and count(distinct file_name) > 1, count(distinct name) from parquet_schema([{listed}]) group by 1"
    ):
        if digits and digits > MOST_DIGITS:
            raise QueryError(f'"{name}" holds decimals of over {MOST_DIGITS} digits, and would be rounded')
        if is_mixed and name in columns:
            raise QueryError(f'"{name}" holds integers in some files and doubles in others, and would be rounded')
        if spellings > 1 and any(f"{name}_1" in text for column in columns.items() for text in column):
            raise QueryError(f'it has two columns named "{name}", in different letter case')


def _as_one(table: Table, name: str, fields: list[Field]) -> str:
    """SQL for the columns that `rename` gives one name. They must be of one kind, and from different files."""
    if len(fields) > 1:
        filled = " + ".join(f"({field.text} is not null)::integer" for field in fields)
        if len({field.kind for field in fields}) > 1 or table.measure(f"bool_or({filled} > 1)")[0]:
            raise QueryError(f'"{fields[0].name}" and "{fields[1].name}" cannot both be the column "{name}"')
    return f"coalesce({', '.join(field.text for field in fields)})"


def _on_disk(engine: DuckDB, name: str) -> Path:
    if not (paths.split(name)[1] or name.endswith(".gz")):
        return Path(name)
    with opening.opened(name) as packed, (path := engine.new_path(".parquet")).open("wb") as file:
        shutil.copyfileobj(packed, file)
    return path
