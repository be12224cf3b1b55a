"""A corrected workbook of rejects, as the Singer lines that a replay loads."""

import re
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

from msgspec import UNSET, Raw

from target_validated.rejects_workbook import CUT, KEPT, PICTURES, bad_fields, fields_of, shown, unpacked
from validated.base import exact_json, formats, wording
from validated.base.errors import Failure, InputFailure, UsageFailure
from validated.base.kinds import Kind
from validated.engines.duckdb import DuckDB
from validated.engines.sql import string
from validated.files import opening
from validated.files.amounts import PERCENT
from validated.files.guess import Guess
from validated.files.typed import MALFORMED
from validated.files.workbook import Workbook, is_error, is_workbook, spelled
from validated.runs import row_files
from validated.schema.drafts import Schema
from validated.schema.types import TypeReader
from validated.singer import messages
from validated.tables.as_text import JSON_NUMBER

_WRITE_IT = "`validated rejects RUN_FOLDER FILE.xlsx` writes one to correct."
_CONTROLS = {picture: code for code, picture in PICTURES.items()}
_PLAIN = {
    Kind.DATE: formats.DATE,
    Kind.DATE_TIME: formats.DATE_TIME,
    Kind.INTEGER: JSON_NUMBER,
    Kind.NUMBER: JSON_NUMBER,
}


def is_workbook_at(path: Path) -> bool:
    if path.suffix.lower() == ".csv":
        raise UsageFailure(
            f"{path} is only to look at: a spreadsheet changes a CSV file's values when it saves.",
            f"Replay a workbook. {_WRITE_IT}",
        )
    if not path.is_file():
        return False
    with opening.opened(str(path)) as file:
        return is_workbook(str(path), file)


def lines(path: Path, engine: DuckDB) -> Generator[bytes]:
    with opening.opened(str(path)) as file:
        book, has_any = Workbook(str(path), file), False
        for name in book.sheets:
            rows = enumerate(book.sheet(name).rows(), 1)
            header = next((row for _, row in rows if any(str(cell).startswith(KEPT) for cell in row)), None)
            if header:
                has_any = True
                yield from _Corrections(f"{path} sheet {name}", spelled(header), engine).lines(list(rows))
            elif any(row[:2] == ["line", "reasons"] for row in book.sheet(name).top()):
                raise InputFailure(f"{path} sheet {name} has lost its hidden columns.", _WRITE_IT)
        if not has_any:
            raise UsageFailure(
                f"{path} is not a workbook of rejects.", f"{_WRITE_IT} For others, see `validated load`."
            )


@dataclass(frozen=True)
class _Typed:
    """A number or a date as a person spelled it, which only the file's own conventions can read."""

    text: str
    kind: Kind


class _Corrections:
    def __init__(self, name: str, header: Sequence[str], engine: DuckDB) -> None:
        self._name, self._engine = name, engine
        self._first_hidden = next(place for place, cell in enumerate(header) if cell.startswith(KEPT))
        # A column that someone added beside them has a name of its own.
        self._hidden = [
            place
            for place, cell in enumerate(header)
            if place == self._first_hidden
            or (place > self._first_hidden and re.fullmatch("|[A-Za-z0-9+/=]{40,}", cell))
        ]
        about = exact_json.loads(self._unpacked(header, 1))
        self._columns = {place: about["columns"][cell] for place, cell in enumerate(header) if cell in about["columns"]}
        if len(set(self._columns.values())) < len(self._columns):
            raise InputFailure(f"{name} has a column twice.", "Remove one.")
        self._schemas: list[str] = about["schemas"]
        self._stream, self._kinds = "", []
        self._quoted: list[set[str]] = []  # by schema: the columns whose numbers must be JSON strings
        for message in map(exact_json.loads, map(str.encode, self._schemas)):
            types = TypeReader(schema := Schema.of(message["schema"]))
            rules = types.properties(schema.root)
            self._kinds.append({name: types.kind(rule) for name, rule in rules.items()})
            self._quoted.append({name for name, rule in rules.items() if types.is_quoted_number(rule)})
            self._stream, self._guess = message["stream"], Guess.in_schema(message["schema"])
        added = [
            cell for place, cell in enumerate(header[2:], 2) if cell and place not in (*self._columns, *self._hidden)
        ]
        if added and (lacking := about["columns"].keys() - set(header)):
            raise InputFailure(
                f"{name} has {wording.listing(added)} and lacks {wording.listing(sorted(lacking))}.",
                "Give a renamed column its name again.",
            )

    def lines(self, rows: list[tuple[int, list[Any]]]) -> Iterator[bytes]:
        corrected = [found for number, row in rows if (found := self._corrected(number, row))]
        values = self._read_typed([change for *_, change in corrected])
        schema_sent = None
        for schema, line, changes in corrected or [(0, b"", {})]:
            if schema != schema_sent:
                yield self._schemas[schema_sent := schema].encode()
            changes = {
                name: values[name, value] if isinstance(value, _Typed) else value for name, value in changes.items()
            }
            yield _changed(line, changes) if changes else line

    def _corrected(self, number: int, row: list[Any]) -> tuple[int, bytes, dict[str, Any]] | None:
        """A row's schema, the line that it came from, and the fields that differ from that."""
        cells = spelled(row)
        if not any(cells[place].strip() for place in self._columns) and not (cells[0] and cells[self._first_hidden]):
            return None
        place = f"{self._name} row {number}"
        if cells[self._first_hidden]:
            schema, _, line = self._unpacked(cells, number).partition(b" ")
        else:
            new = {"type": "RECORD", "stream": self._stream, "record": {}, "source": place, "errors": []}
            schema, line = b"%d" % (len(self._schemas) - 1), exact_json.dumps(new) + b"\n"
        message = exact_json.loads(line)
        fields, bad, changes = fields_of(message), bad_fields(message, list(self._columns.values())), {}
        for column, name in self._columns.items():
            text, old, kind = cells[column], fields.get(name), self._kinds[int(schema)].get(name, Kind.JSON)
            if is_error(type(row[column])) or (text.endswith(CUT) and text != shown(old)):
                raise InputFailure(f'The cell of "{name}" in {place} has no value that we can load.', "Type it again.")
            # Of a scalar with the wrong type, as "12" for a number, there is nothing else to correct.
            is_mistyped = (
                name in bad
                and not kind.is_json
                and isinstance(old, str | int | Decimal)
                and isinstance(old, str) != kind.is_string
            )
            if text != shown(old) or (is_mistyped and not text.endswith(CUT)):
                has_controls = row_files.cell_of(old).translate(PICTURES) != row_files.cell_of(old)
                changes[name] = _value(
                    text.translate(_CONTROLS) if has_controls else text, kind, old, f'"{name}" in {place}'
                )
                if type(row[column]) is str and kind.is_numeric and self._is_in_doubt(name, text):
                    changes[name] = text
                elif name in self._quoted[int(schema)]:
                    changes[name] = text.strip() or None
        if MALFORMED in fields and changes:
            changes[MALFORMED] = UNSET
        return int(schema), line, changes

    def _is_in_doubt(self, name: str, text: str) -> bool:
        """Whether a plain number may mean another: 7 among percentages, or 1.234 beside decimal commas."""
        if self._guess.currencies.get(name) == PERCENT:
            return bool(re.fullmatch(JSON_NUMBER, text.strip())) and abs(Decimal(text)) > 1
        has_commas = self._guess.decimal_mark == "," or (";" in self._guess.delimiters and not self._guess.decimal_mark)
        return has_commas and bool(re.fullmatch(r"\s*-?[1-9][0-9]{0,2}\.[0-9]{3}\s*", text))

    def _read_typed(self, changes: list[dict[str, Any]]) -> dict[tuple[str, _Typed], Any]:
        """Read such cells as their file's were read. What has no one meaning stays text, and is rejected again."""
        values: dict[tuple[str, _Typed], Any] = {}
        by_column = defaultdict(set)
        for name, typed in (one for change in changes for one in change.items() if isinstance(one[1], _Typed)):
            values[name, typed] = typed.text
            by_column[name, typed.kind].add(typed.text)
        for (name, kind), texts in by_column.items() if self._guess.delimiters else ():
            unit, nulls = self._guess.currencies.get(name), self._guess.nulls.get(name, [])
            values |= {(name, _Typed(text, kind)): None for text in texts if text.strip() in nulls}
            # Each is read alone, so that one odd cell decides nothing for the others.
            for text in (text for text in texts if text.strip() not in nulls):
                relation = f"(select 0 as seq, {string(text)} as cell)"
                with suppress(Failure):
                    column, found = self._guess.column(kind, self._engine, relation, self._stream, name, "cell")
                    if found == unit or (found is None and unit != PERCENT):
                        json = self._engine.value(f"select {column.json} from {relation}")
                        values[name, _Typed(text, kind)] = Raw(json or "null")
        return values

    def _unpacked(self, cells: Sequence[str], number: int) -> bytes:
        try:
            return unpacked([cells[place] for place in self._hidden])
        except ValueError:
            raise InputFailure(f"The hidden cells of {self._name} row {number} were changed.", _WRITE_IT) from None


def _value(text: str, kind: Kind, old: Any, place: str) -> Any:
    """What a cell that was typed over stands for."""
    bare = text.strip()
    if kind is Kind.TEXT or not bare:
        return text if text and kind is Kind.TEXT else None
    if kind is Kind.BOOLEAN:
        return {"true": True, "false": False}.get(bare.lower(), _Typed(text, kind))
    if kind in _PLAIN:
        if not re.fullmatch(_PLAIN[kind], bare):
            return _Typed(text, kind)
        return Raw(bare) if kind.is_numeric else bare
    if not kind.is_json or (isinstance(old, str) and bare[0] not in "[{"):
        return text
    try:
        return exact_json.loads(bare.encode())
    except ValueError, RecursionError:
        if isinstance(old, dict | list) and bare[0] in "[{":
            raise InputFailure(f"The cell of {place} is not valid JSON.", "Check its quotes and brackets.") from None
        return text


def _changed(line: bytes, changes: dict[str, Any]) -> bytes:
    """A rejected record's line with some new values. All else stays byte for byte."""
    message: dict[str, Any] = messages.decode_fields(line)
    try:
        fields: dict[str, Any] = messages.decode_fields(message["record"])
    except KeyError, ValueError:
        fields = fields_of(exact_json.loads(line))
    if "raw" in message:  # its own envelope is in there
        raw = exact_json.loads(exact_json.loads(bytes(message.pop("raw"))).encode())
        message = {key: raw[key] for key in raw.keys() & {"version", "time_extracted"}} | message
    record = {name: value for name, value in (fields | changes).items() if value is not UNSET}
    values = (b"%b:%b" % (exact_json.dumps(name), exact_json.dumps(value)) for name, value in record.items())
    return exact_json.dumps(message | {"record": Raw(b"{%b}" % b",".join(values))}) + b"\n"
