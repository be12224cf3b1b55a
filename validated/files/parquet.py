"""Parquet files, which DuckDB reads without Python."""

import shutil
from collections import defaultdict
from pathlib import Path

from validated.base.errors import InputFailure
from validated.base.kinds import Kind
from validated.engines.duckdb import DuckDB, file_name
from validated.engines.engine import MOST_DIGITS, QueryError
from validated.engines.sql import identifier
from validated.files import arrow_types, opening, partitions, paths
from validated.files.options import FileOptions
from validated.files.survey import LINES_PER_FILE, Survey
from validated.tables.staged import StagedRows
from validated.tables.table import Field, Table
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
    listed = ", ".join(file_name(_on_disk(engine, name)) for name in names)
    rows = f"read_parquet([{listed}], union_by_name = true, hive_partitioning = false)"
    columns = {name.lower() for name, _ in engine.describe(f"from {rows}")}
    _refuse_rounding(engine, listed, columns if len(names) > 1 else set())
    footers = engine.rows(f"select value from parquet_kv_metadata([{listed}]) where key = '{arrow_types.FOOTER_KEY}'")
    readings = arrow_types.readings([footer for (footer,) in footers] + [None] * (len(names) - len(footers)))
    read = ", ".join(f"{sql.format(identifier(name))} as {identifier(name)}" for name, sql in readings.items())
    seq = f"cast(file_index as bigint) * {LINES_PER_FILE} + file_row_number + 1"
    hidden = columns & {"file_index", "file_row_number"}  # a real column hides DuckDB's own
    every = f"* replace ({read})" if read else "*"
    return f"select {engine.row_number if hidden else seq} as _validated_seq, {every} from {rows}"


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


def _refuse_rounding(engine: DuckDB, listed: str, united: set[str]) -> None:
    """Refuse the columns that DuckDB would turn into doubles. `united` are those that several files may have."""
    for name, digits, is_mixed in engine.rows(
        "select lower(name), max(precision), bool_or(type = 'INT64') and bool_or(type in ('DOUBLE', 'FLOAT'))"
        f" from parquet_schema([{listed}]) group by 1"
    ):
        if digits and digits > MOST_DIGITS:
            raise QueryError(f'"{name}" holds decimals of over {MOST_DIGITS} digits, and would be rounded')
        if is_mixed and name in united:
            raise QueryError(f'"{name}" holds integers in some files and doubles in others, and would be rounded')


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
