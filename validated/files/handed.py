"""The data of a Python program as a file, which is then read like any other.

pandas, Polars and pyarrow are never imported here: whoever has their tables has imported them.
"""

import math
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from itertools import chain, islice
from pathlib import Path
from typing import Any
from uuid import UUID

lazy from pyarrow.parquet import ParquetWriter

from validated.base import exact_json, formats
from validated.base.errors import InputFailure, UsageFailure
from validated.engines.duckdb import ROOMY_SHARE, DuckDB
from validated.engines.engine import QueryError
from validated.files.paths import HANDED

RECORDS_AT_ONCE = 1000
KINDS_OF_DATA = "Give a path, an iterable of dicts, or a pandas, Polars or Arrow table."
_PLAIN = {str, int, bool, type(None), date, datetime, time, UUID}


def write(data: Any, folder: Path) -> Path:
    """Put a table or records into a folder."""
    path = folder / f"{HANDED}.parquet"
    if _is_a(data, "pandas", "DataFrame"):
        data = _write_pandas(data, path)
    elif _is_a(data, "polars", "DataFrame", "LazyFrame"):
        data = _write_polars(data, path)
    elif _is_a(data, "pyarrow", "Table", "RecordBatch", "RecordBatchReader"):
        data = _write_arrow(data, path)
    elif isinstance(data, str | bytes | Mapping) or not isinstance(data, Iterable):
        raise UsageFailure(f"The data is a {type(data).__name__}.", KINDS_OF_DATA)
    if data is not None:
        with (path := path.with_suffix(".jsonl")).open("wb") as file:
            file.writelines(_lines(iter(data)))
    return path


def _is_a(data: Any, library: str, *classes: str) -> bool:
    module = sys.modules.get(library)
    return module is not None and isinstance(data, tuple(getattr(module, name) for name in classes))


def _suit_parquet(names: list[str]) -> bool:
    if len(set(names)) < len(names):
        raise UsageFailure(f'The data has the column "{max(names, key=names.count)}" twice.', "Rename one.")
    return len({name.lower() for name in names if name}) == len(names) > 0


def _write_pandas(frame: Any, path: Path) -> Iterable[dict[str, Any]] | None:
    """Write the frame, or return its records if a column holds Python objects or durations."""
    if indexes := [name for name in frame.index.names if name not in (None, *frame.columns)]:
        frame = frame.reset_index(level=indexes)
    frame = frame.set_axis(names := list(map(str, frame.columns)), axis=1)
    if _suit_parquet(names) and not any(_needs_python(frame[name]) for name in names):
        with closing(DuckDB(path.parent, memory_share=ROOMY_SHARE)) as engine, suppress(QueryError):
            engine.write_frame(frame, path)
            return None
    columns = [frame[name].array for name in names]  # a row would make doubles of short floats
    return (dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True))


def _needs_python(column: Any) -> bool:
    """Whether a pandas column holds durations, or objects other than text."""
    is_doubtful = column.dtype == object or column.dtype.kind == "m"
    return bool(is_doubtful and sys.modules["pandas"].api.types.infer_dtype(column) != "string")


def _write_polars(frame: Any, path: Path) -> Iterable[dict[str, Any]] | None:
    schema = frame.collect_schema()
    if not _suit_parquet(schema.names()) or re.search("Object|Duration|Int128", str(schema.dtypes())):
        return (record for record in frame.lazy().collect().iter_rows(named=True))
    frame.lazy().sink_parquet(path, compression="uncompressed")
    return None


def _write_arrow(table: Any, path: Path) -> Iterable[dict[str, Any]] | None:
    batches = table.to_batches() if hasattr(table, "to_batches") else [table] if hasattr(table, "num_rows") else table
    if not _suit_parquet(table.schema.names) or "duration[" in str(table.schema.types):
        return (record for batch in batches for record in batch.to_pylist())
    with ParquetWriter(path, table.schema, compression="none") as writer:
        for batch in batches:
            writer.write_batch(batch)
    return None


def _lines(records: Iterator[Any]) -> Iterator[bytes]:
    count = 0
    while some := _next_records(records):
        if not _are_plain(some):
            some = [_plain_record(record, number) for number, record in enumerate(some, count + 1)]
        count += len(some)
        try:
            yield exact_json.strict_encoder.encode_lines(some)
        except ValueError:  # a lone surrogate, which rejects its record
            yield b"".join(exact_json.dumps(record) + b"\n" for record in some)


def _next_records(records: Iterator[Any]) -> list[Any]:
    try:
        # A generator may fill one dict again and again.
        return [record.copy() if type(record) is dict else record for record in islice(records, RECORDS_AT_ONCE)]
    except Exception as error:
        problem = f"The data raised {type(error).__name__}: {error}."
        raise InputFailure(problem, "Correct it and run again.", quote=str(error)) from error


def _are_plain(records: list[Any]) -> bool:
    """Whether JSON has all that the records hold, without looking at each value in Python."""
    level: list[Any] = records
    while level:
        types = set(map(type, level))
        if (level is records and types != {dict}) or types - _PLAIN - {float, Decimal, dict, list}:
            return False
        if float in types and (math.inf in level or -math.inf in level):
            return False
        if Decimal in types and not all(value.is_finite() for value in level if type(value) is Decimal):
            return False
        inner = (one.values() if type(one) is dict else one for one in level if type(one) in (dict, list))
        level = (
            list(chain.from_iterable(map(dict.values, level) if types == {dict} else inner))
            if types & {dict, list}
            else []
        )
    return True


def _plain_record(record: Any, number: int) -> Any:
    record = record._asdict() if hasattr(record, "_asdict") else record
    if not isinstance(record, Mapping):
        raise UsageFailure(f"Row {number:,} of the data is a {type(record).__name__}, not a dict.", KINDS_OF_DATA)
    return {str(name): plain(value, f'"{name}" in row {number:,} of the data') for name, value in record.items()}


def plain(value: Any, what: str) -> Any:
    """A value of Python, NumPy or pandas as one that JSON has."""
    try:
        return _plain(value)
    except (TypeError, RecursionError) as error:
        raise UsageFailure(f"{what} holds {error}, which JSON lacks.", "Convert it first.") from None


def _plain(value: Any) -> Any:
    """A value as one that JSON has. Infinity stays, and rejects its record."""
    if type(value) in _PLAIN:
        return value
    if isinstance(value, Mapping):
        return {str(name): _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple) or getattr(value, "shape", ()) != ():
        return list(map(_plain, value))
    if (
        type(value).__name__ in ("NAType", "NaTType")
        or (isinstance(value, Decimal) and value.is_nan())
        or value != value
    ):
        return None
    if isinstance(value, Enum):
        return _plain(value.value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return formats.duration(value)
    if isinstance(value, float | Decimal) or type(value).__name__.startswith("float"):
        return Decimal(str(value)) if isinstance(value, Decimal) or math.isinf(value) else float(str(value))
    if isinstance(value, str | UUID) or type(value).__name__ in ("datetime64", "Period", "Interval"):
        return str(value)
    if type(value).__module__ == "numpy" and type(value.item()) in (int, bool):
        return value.item()
    raise TypeError(f"a value of type {type(value).__name__}")
