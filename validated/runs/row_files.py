"""The CSV files in a run's folder: rows for people to look at, most often in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from hashlib import sha256
from itertools import chain, islice
from pathlib import Path
from typing import Any

from validated.base import durable, exact_json, limits, wording
from validated.schema.fault import Fault

ROWS_AT_ONCE = 1000
NAME_BYTES = 100
OWN_COLUMNS = ["line", "reasons"]

_FORMULA = re.compile(r"'*\s*(?:=|[+\-@](?![0-9.,]*(?:[eE][+-]?[0-9]+)?\Z)(?s:.))")
_UNSAFE = re.compile(r"[^\w.-]")


def name_for(kind: str, stream: str, number: int | None = None) -> str:
    safe = _UNSAFE.sub("_", stream).encode()[:NAME_BYTES].decode(errors="ignore")
    digest = "" if safe == stream else f"_{sha256(stream.encode(errors='replace')).hexdigest()[:8]}"
    return f"{kind}-{safe}{digest}{'' if number is None else f'-{number}'}.csv"


def own_names(wanted: Sequence[str], taken: Iterable[str]) -> list[str]:
    """Names for our columns that none of a record's has."""
    names, taken = list(wanted), set(taken)
    while taken.intersection(names):
        names = [f"_{name}" for name in names]
    return names


def reasons(faults: Iterable[Fault], show_values: bool) -> str:
    fields = ((fault.field if show_values else wording.column_of(fault.field), fault) for fault in faults)
    return "; ".join(f"{field}{': ' * bool(field)}{fault.told(show_values)}" for field, fault in fields)


def cell_of(value: Any) -> str:
    """A record's value as a person would type it. An object or an array is JSON."""
    if type(value) is str or value is None:
        return value or ""
    return str(value) if type(value) in (int, Decimal) else exact_json.dumps(value).decode()


def append(path: Path, header: Sequence[str], rows: Iterable[Sequence[str | None]]) -> None:
    """Add rows to a file, or start it. If it has another header, it is written again with the columns of both."""
    csv.field_size_limit(limits.LINE_BYTES)
    header = list(map(_as_text, header))
    rows = ([cell if not cell or cell[0].isalnum() else _as_text(cell) for cell in row] for row in rows)
    stored = next(_read(path)) if path.exists() else []
    if stored != (both := list(dict.fromkeys([*stored, *header]))):
        earlier = ([*row, *[""] * (len(both) - len(row))] for row in islice(_read(path), 1, None)) if stored else ()
        # Excel needs the BOM to take it for UTF-8.
        durable.replace(path, chain([b"\xef\xbb\xbf"], _lines(chain([both], earlier))), durable.OWNER_ONLY)
    if both != header:
        rows = ([*map(dict(zip(header, row, strict=True)).get, both)] for row in rows)
    with durable.blaming(path), path.open("ab") as file:
        file.writelines(_lines(rows))


def read(path: Path) -> Iterator[dict[str, str]]:
    """A file's rows, with their cells as they were before any apostrophe."""
    header, *rows = (
        [cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell for cell in row] for row in _read(path)
    )
    return (dict(zip(header, row, strict=True)) for row in rows)


def _read(path: Path) -> Iterator[list[str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        yield from csv.reader(file)


def _lines(rows: Iterable[Sequence[str | None]]) -> Iterator[bytes]:
    rows = iter(rows)
    while some := list(islice(rows, ROWS_AT_ONCE)):
        csv.writer(text := io.StringIO()).writerows(some)
        yield text.getvalue().encode(errors="backslashreplace")


def _as_text(cell: str) -> str:
    """Put an apostrophe before what a spreadsheet would run."""
    return f"'{cell}" if _FORMULA.match(cell) else cell
