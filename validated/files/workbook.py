"""An Excel or OpenDocument workbook: its sheets, and each cell as its user typed it."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from itertools import chain, islice, repeat
from typing import IO, Any

lazy import python_calamine as calamine

from validated.base import formats, unpacking, wording
from validated.base.errors import InputFailure, UsageFailure, did_you_mean
from validated.files import opening, unseen
from validated.files.amounts import PERCENT, WITH_A_UNIT, canonical
from validated.files.unseen import ErrorCell

ROWS_LOOKED_AT = 100
_ZIP, _OLE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"

Row = list[Any]  # of numbers, text, dates, ErrorCells, and "" for an empty cell


def is_workbook(name: str, file: IO[bytes]) -> bool:
    if (start := opening.head(file, 4)) != _ZIP:
        return start == _OLE
    names = unpacking.zipped(file, name).namelist()
    is_ods = "content.xml" in names and b"opendocument.text" not in opening.head(file, 100)
    return is_ods or any(name.lower().endswith(("workbook.xml.rels", "workbook.bin.rels")) for name in names)


class Workbook:
    def __init__(self, name: str, file: IO[bytes]) -> None:
        self.name = name
        self._archive = unpacking.zipped(file, name) if opening.head(file, 4) == _ZIP else None
        self._file = file
        with self._explaining():
            self._ods = unseen.in_ods(name, self._archive) if self._is_ods else {}  # first, since it guards the size
            file.seek(0)
            self._book = calamine.CalamineWorkbook.from_filelike(file)
        worksheets = [one for one in self._book.sheets_metadata if one.typ == calamine.SheetTypeEnum.WorkSheet]
        self.sheets = [one.name for one in worksheets]
        self._shown = [one.name for one in worksheets if one.visible == calamine.SheetVisibleEnum.Visible]
        self.sheet = lru_cache(1)(self._read)

    def tables(self) -> list[str]:
        """The sheets that hold a table. Beside those, one with a few words is a note."""
        if len(self._shown) == 1:
            return self._shown
        tops = {name: self.sheet(name).top() for name in self._shown}
        return [name for name, top in tops.items() if _is_table(top)] or [name for name, top in tops.items() if top]

    def choose(self, wanted: str | int | None) -> tuple[str, list[str]]:
        """The sheet to read, and a note on any others that were passed over unasked."""
        if wanted is not None:
            alike = (name for name in self.sheets if name.strip().casefold() == str(wanted).strip().casefold())
            if found := next(alike, None):
                return found, []
            raise UsageFailure(f'{self.name} has no sheet "{wanted}".', did_you_mean(str(wanted), self.sheets))
        if not (tables := self.tables()):
            raise InputFailure(f"{self.name} is empty: no sheet has a table.", "Check the file.")
        if len(tables) > 1:
            raise InputFailure(
                f"{self.name} has tables on several sheets: {wording.listing(tables)}.",
                'Set "sheet", or give --sheet, to one of them.',
            )
        return tables[0], self.passed_over(tables)

    def passed_over(self, tables: list[str]) -> list[str]:
        others = [name for name in self.sheets if name not in tables]
        note = f'Passed over {wording.listing(others)} in {self.name}: hidden, or with no table. See "sheet".'
        return [note] if others else []

    @property
    def _is_ods(self) -> bool:
        return self._archive is not None and "content.xml" in self._archive.namelist()

    def _read(self, name: str) -> Sheet:
        with self._explaining():
            if self._is_ods:
                found = self._ods.get(name, unseen.Unseen())
            else:
                found = (
                    unseen.in_xlsx(self.name, self._archive, name) if self._archive else unseen.in_xls(self._file, name)
                )
            sheet = self._book.get_sheet_by_name(name, load_merged_cells=not self._is_ods)
            return Sheet(sheet, found, found.merged if self._is_ods else sheet.merged_cell_ranges)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (calamine.CalamineError, SyntaxError, KeyError) as error:
            self._file.seek(0)
            content = b"" if self._archive else self._file.read()
            if isinstance(error, calamine.PasswordError) or "EncryptedPackage".encode("utf-16-le") in content:
                raise InputFailure(f"{self.name} is a workbook with a password.", "Save a copy without it.") from None
            if "WordDocument".encode("utf-16-le") in content:
                raise InputFailure(f"{self.name} is a Word document.", "Copy its table into a workbook.") from None
            raise InputFailure(f"Cannot read {self.name}: it is damaged, or no workbook.", "Save it again.") from None


class Sheet:
    def __init__(self, sheet: Any, found: unseen.Unseen, merged: Sequence[unseen.Range]) -> None:
        self.merged = merged
        self._sheet, self._patches = sheet, (patches := found.cells)
        self._left: int = sheet.start[1] if sheet.start else 0
        last_row, last_column = sheet.end or (-1, -1)
        self.height = max([last_row, *patches]) + 1
        self._right = max([last_column, *map(max, patches.values())]) - last_column
        self._width = last_column + 1
        self._show_units(found.units)

    def rows(self) -> Iterator[Row]:
        """Every row from the first, all of one width."""
        rows = self._sheet.iter_rows(preserve_errors=True) if self._width else iter(())
        if not (self._left or self._patches):
            return iter(rows)
        blank = [""] * (self._width - self._left)
        return map(self._patched, range(self.height), chain(rows, repeat(blank)), strict=False)

    def top(self) -> list[list[str]]:
        """The filled cells of its first rows."""
        filled = ([text for text in spelled(row) if text.strip()] for row in self.rows())
        return list(islice(filter(None, filled), ROWS_LOOKED_AT))

    def _show_units(self, units: dict[int, dict[int, str]]) -> None:
        """Spell out the units of a column whose numbers differ in them, or they would all pass for one kind."""
        found = {column: set(map(canonical, signs.values())) for column, signs in units.items()}
        formatted: dict[int, list[int]] = {column: [] for column in units}
        for number, row in enumerate(self.rows() if units else ()):
            for column, signs in units.items():
                if type(value := row[column] if column < len(row) else "") is str:
                    typed = re.search(WITH_A_UNIT, value)
                    # Typed percentages are read only as text is, so the others must be spelled alike.
                    found[column].update(
                        ["" if typed[7] == PERCENT else canonical(typed[2] or typed[7])] if typed else []
                    )
                elif type(value) in (int, float) and number in signs:
                    formatted[column].append(number)
                elif type(value) in (int, float) and abs(row[column]) > 1 and PERCENT in found[column]:
                    found[column].add("")
        for column in (column for column, signs in found.items() if len(signs) > 1):
            for number in formatted[column]:
                self._patches[number].setdefault(column, unseen.Unit(units[column][number]))

    def _patched(self, number: int, cells: Row) -> Row:
        row = [*[""] * self._left, *cells, *[""] * self._right]
        for column, value in self._patches.get(number, {}).items():
            is_unit = isinstance(value, unseen.Unit)
            row[column] = value.beside(spelled([row[column]])[0]) if is_unit else value
        return row


def spelled(values: Sequence[Any]) -> Sequence[str]:
    """Values as text. A number has the 15 digits that a spreadsheet shows, and a date is in ISO's form."""
    if (types := set(map(type, values))) == {str}:
        return values
    if types == {float}:
        texts = list(map("%.15g".__mod__, values))
        if "e" not in "".join(texts):
            return texts
    return [_SPELLINGS.get(type(value), _error)(value) for value in values]


def is_error(type_: type) -> bool:
    return type_ not in _SPELLINGS


def _number(value: float) -> str:
    if "e" not in (text := f"{value:.15g}"):
        return text
    return str(int(value)) if 1 <= abs(value) <= 2**53 else format(Decimal(text), "f") if abs(value) < 1e40 else text


def _error(cell: ErrorCell) -> str:
    return cell.value


def _is_table(top: list[list[str]]) -> bool:
    wide = sum(len(row) > 1 for row in top)
    is_list = len(top) > 2 and all(len(text.split()) < 5 for row in top for text in row)
    return wide > 1 or wide == len(top) == 1 or is_list


_SPELLINGS: dict[type, Callable[[Any], str]] = {
    str: str,
    int: str,
    Decimal: str,
    float: _number,
    bool: lambda value: "true" if value else "false",
    date: date.isoformat,
    datetime: datetime.isoformat,
    time: time.isoformat,
    timedelta: formats.duration,
}
