"""`validated rejects`: a run's rejected records as a workbook, for someone to correct.

Every cell is text. A cell cannot tell null from "", or 1 from "1", so hidden columns keep each record as it was, and
a cell that still shows what it showed stands for its old value.
"""

import base64
import os
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

lazy import xlsxwriter

from validated.base import durable, exact_json, wording
from validated.base.errors import InputFailure, UsageFailure
from validated.result import REJECTED_FILE
from validated.runs import row_files
from validated.schema.types import properties_of
from validated.singer import messages

KEPT = "as rejected (leave as it is)"  # heads the hidden columns
CELL_CHARACTERS = 32_000  # a cell holds 32,767
CUT = " [too long to show; leave as it is]"
MOST_ROWS, MOST_COLUMNS, NAME_CHARACTERS = 1_048_575, 16_000, 31
WIDEST_COLUMN = 50

# Spreadsheets drop or change control characters, so each stands as its picture.
PICTURES = {code: 0x2400 + code for code in range(32) if chr(code) != "\n"}
_UNSTORABLE = re.compile("[\ud800-\udfff\ufffe\uffff]")


@dataclass
class _Sheet:
    widths: dict[str, int] = field(default_factory=dict)  # by column
    schemas: dict[bytes, int] = field(default_factory=dict)  # each SCHEMA line with its number
    rows: int = 0
    longest_line: int = 0


def shown(value: Any) -> str:
    text = _UNSTORABLE.sub("\ufffd", row_files.cell_of(value).translate(PICTURES))
    is_too_long = len(text) > CELL_CHARACTERS // 2 and len(text.encode("utf-16-le")) > 2 * CELL_CHARACTERS
    return text[:1000] + CUT if is_too_long else text


def fields_of(message: dict[str, Any]) -> dict[str, Any]:
    """A rejected record's fields, also if strict JSON could not hold it."""
    record = messages.record_in(message["raw"].encode()) if "raw" in message else message.get("record")
    return record if isinstance(record, dict) else {}


def unpacked(cells: list[str]) -> bytes:
    """What the hidden cells of a row hold. Raises ValueError."""
    unpacker = zlib.decompressobj()
    try:
        content = unpacker.decompress(base64.b64decode("".join(cells).removeprefix(KEPT)), 1 << 28)
    except zlib.error:
        raise ValueError from None
    if not unpacker.eof:
        raise ValueError
    return content


def write(run_folder: Path, path: Path) -> int:
    """Write the workbook, and return the number of its records."""
    source = run_folder if run_folder.is_file() else run_folder / REJECTED_FILE
    if path.suffix.lower() != ".xlsx":
        raise UsageFailure(f"{path} does not end in .xlsx.", "Give the name of the workbook to write.")
    if path.exists():
        raise UsageFailure(f"{path} exists, and may hold corrections.", "Give another name, or remove it.")
    if not source.exists():
        raise UsageFailure(f"{run_folder} has no rejected.singer.", "Give the folder of a load that rejected records.")
    sheets, draft = _survey(source), path.with_name(f".{path.name}.{os.getpid()}")
    try:
        durable.write(draft, [], durable.OWNER_ONLY)
        with xlsxwriter.Workbook(
            draft, {"constant_memory": True, "use_zip64": source.stat().st_size > 1 << 28}
        ) as book:
            for (stream, sheet), name in zip(sheets.items(), _names(list(sheets)), strict=True):
                _fill(book, book.add_worksheet(name), sheet, (one for one in _records(source) if one[0] == stream))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    return sum(sheet.rows for sheet in sheets.values())


def _records(source: Path) -> Iterator[tuple[str, bytes, bytes, dict[str, Any]]]:
    """Each record's stream, SCHEMA line, own line and message."""
    schemas: dict[str, bytes] = {}
    with source.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                message = exact_json.loads(line)
                if message["type"] == "SCHEMA":
                    schemas[message["stream"]] = line
                else:
                    yield message["stream"], schemas[message["stream"]], line, message | {"errors": message["errors"]}
            except ValueError, KeyError, TypeError:
                raise InputFailure(f"Line {number:,} of {source} is not as a run wrote it.", "Restore it.") from None


def _survey(source: Path) -> dict[str, _Sheet]:
    sheets: dict[str, _Sheet] = {}
    for stream, schema, line, message in _records(source):
        sheet = sheets.setdefault(stream, _Sheet())
        if schema not in sheet.schemas:
            sheet.schemas[schema] = len(sheet.schemas)
            sheet.widths |= {
                name: 0 for name in properties_of(exact_json.loads(schema)["schema"]) if name not in sheet.widths
            }
        for name, value in fields_of(message).items():
            sheet.widths[name] = max(sheet.widths.get(name, 0), len(row_files.cell_of(value)))
        sheet.rows, sheet.longest_line = sheet.rows + 1, max(sheet.longest_line, len(line), len(schema))
        if sheet.rows > MOST_ROWS or len(sheet.widths) > MOST_COLUMNS:
            raise UsageFailure(
                f'The rejects of "{stream}" have more rows or columns than a sheet holds.',
                f"Correct a copy of {source}.",
            )
    return sheets


def _names(streams: list[str]) -> list[str]:
    """A name for each stream that Excel allows a sheet."""
    names: dict[str, str] = {}
    for stream in streams:
        name = wanted = re.sub(r"[\[\]:*?/\\\x00-\x1f]|^'|'$", "_", stream[:NAME_CHARACTERS])
        copies = 1
        while name.lower() in names or name.lower() == "history":
            name = f"{wanted[: NAME_CHARACTERS - 6]} ({(copies := copies + 1)})"
        names[name.lower()] = name
    return list(names.values())


def _fill(book: Any, page: Any, sheet: _Sheet, records: Iterator[tuple[str, bytes, bytes, dict[str, Any]]]) -> None:
    plain = {"num_format": "@", "valign": "top"}
    text, head = book.add_format(plain), book.add_format(plain | {"bold": True, "bottom": 1})
    marked = book.add_format(plain | {"bg_color": "#FFC7CE", "font_color": "#9C0006"})
    ours = book.add_format(plain | {"font_color": "#595959", "text_wrap": True})
    columns = list(sheet.widths)
    header = [*row_files.own_names(row_files.OWN_COLUMNS, columns), *map(shown, columns)]
    about = _packed(
        exact_json.dumps(
            {
                "columns": dict(zip(header[2:], columns, strict=True)),
                "schemas": [line.decode() for line in sheet.schemas],
            }
        )
    )
    hidden = max(len(about), sheet.longest_line * 3 // 2 // CELL_CHARACTERS + 1)
    for place, width in enumerate([24, 48, *(max(width, len(name)) + 3 for name, width in sheet.widths.items())]):
        page.set_column(place, place, min(width, WIDEST_COLUMN), text)
    page.set_column(len(header), len(header) + hidden - 1, None, text, {"hidden": True})
    page.freeze_panes(1, 2)
    page.autofilter(0, 0, sheet.rows, len(header) + hidden - 1)  # so that sorting takes the hidden cells along
    page.ignore_errors({"number_stored_as_text": "A1:XFD1048576", "two_digit_text_year": "A1:XFD1048576"})
    for place, name in enumerate([*header, KEPT + about[0], *about[1:]]):
        page.write_string(0, place, name, head)
    for row, (_, schema, line, message) in enumerate(records, 1):
        fields, bad = fields_of(message), bad_fields(message, columns)
        place_name = wording.printable(source) if isinstance(source := message.get("source"), str) else message["line"]
        page.write_string(row, 0, str(place_name), ours)
        page.write_string(row, 1, shown("\n".join(_reason(error, source) for error in message["errors"])), ours)
        for place, name in enumerate(columns, 2):
            if cell := shown(fields.get(name)):
                page.write_string(row, place, cell, marked if name in bad else text)
            elif name in bad:
                page.write_blank(row, place, None, marked)
        for place, cell in enumerate(_packed(b"%d %b" % (sheet.schemas[schema], line)), len(header)):
            page.write_string(row, place, cell, text)


def bad_fields(message: dict[str, Any], columns: list[str]) -> set[str]:
    """The columns that a record's errors name. A rule may name several, and a fault may lie inside one."""
    named = {name for error in message["errors"] for name in (error["field"], *error["field"].split(", "))}
    named |= {wording.column_of(name).partition("__")[0] for name in named if name not in columns}
    named = {name.casefold() for name in named}
    return {name for name in columns if wording.printable(name).casefold() in named}


def _reason(error: dict[str, str], source: Any) -> str:
    return f"{error['field']}{': ' * bool(error['field'])}{error['message'].removesuffix(f' ({source})')}"


def _packed(content: bytes) -> list[str]:
    """Text that no search and replace will touch, cut into cells."""
    text = base64.b64encode(zlib.compress(content)).decode()
    return [text[start : start + CELL_CHARACTERS] for start in range(0, len(text), CELL_CHARACTERS)]
