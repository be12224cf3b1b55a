"""What calamine does not see in a workbook: formulas with no saved value, leading zeros, long numbers and units.

It also holds a sheet's whole rectangle in memory, so the size of that is checked here first.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache, reduce
from io import StringIO
from typing import IO, Any, NamedTuple
from xml.etree import ElementTree
from zipfile import ZipFile

lazy import xlrd

from validated.base import limits
from validated.base.errors import InputFailure
from validated.files.amounts import PERCENT, SIGNS, canonical

BLOCK_BYTES = 1 << 20

Cells = dict[int, dict[int, Any]]  # by row and column, both from 0
Range = tuple[tuple[int, int], tuple[int, int]]


class ErrorCell(NamedTuple):
    value: str


class Unit(NamedTuple):
    sign: str  # of a currency, or %

    def beside(self, number: str) -> str:
        return f"{Decimal(number).scaleb(2):f}%" if self.sign == PERCENT else f"{self.sign}{number}"


UNSAVED = ErrorCell("#NO SAVED VALUE")

_PADDING = re.compile(r"0[-0 ]*0")  # as in 00000 for a zip code, or 000-00-0000
_UNIT = re.compile(rf"\[\$([^-\]]+)(?:-(1009|[cC]09|1409|80[aA])\])?|(?<![\[A-Za-z])({SIGNS}|{PERCENT})(?![A-Za-z])")
_DOLLARS = {"1009": "CA$", "c09": "AU$", "1409": "NZ$", "80a": "MX$"}  # by a format's locale
_UNSAVED = re.compile(rb"(?:f>|<(?:\w+:)?f\b[^<>]*/>)\s*(?:<(?:\w+:)?v\s*(?:/>|>(0?)</[^<>]+>)\s*)?</(?:\w+:)?c>")
_LONG_NUMBER = re.compile(rb"v>(-?[0-9]{16,})<")
_CELL = re.compile(rb"<(?:\w+:)?c(\s[^<>]*)?>")
_ADDRESS = re.compile(rb"""\sr=["']([A-Z]+)([0-9]+)""")
_FAR_RIGHT = re.compile(rb' r="([A-Z]{2,3})[0-9]+"[^<>]*[^/]>')
_LAST_VALUE = re.compile(rb'(?s).* r="[A-Z]+([0-9]+)"[^<>]*[^/]>')


@dataclass(frozen=True)
class Unseen:
    cells: Cells = field(default_factory=lambda: defaultdict(dict))
    merged: list[Range] = field(default_factory=list)
    units: dict[int, dict[int, str]] = field(default_factory=lambda: defaultdict(dict))  # by column and row


def in_xlsx(name: str, archive: ZipFile, sheet: str) -> Unseen:
    found, members = Unseen(), {member.replace("\\", "/").lower(): member for member in archive.namelist()}
    book = next((member for member in members if member.rpartition("/")[2] == "workbook.xml"), None)
    if book is None:  # the binary form, which only Excel writes
        return found
    home = book.removesuffix("workbook.xml")

    @cache
    def root(part: str) -> ElementTree.Element:
        return ElementTree.fromstring(archive.read(members[home + part]) if home + part in members else "<none/>")

    (id_,) = (_attributes(one)["id"] for one in root("workbook.xml").findall("*/{*}sheet") if one.get("name") == sheet)
    target = next(one.attrib["Target"].lower() for one in root("_rels/workbook.xml.rels") if one.get("Id") == id_)
    formats = {one.get("numFmtId"): one.get("formatCode", "") for one in root("styles.xml").findall("{*}numFmts/*")}
    formats = {"9": "0%", "10": "0.00%"} | formats  # these are built in
    codes = [formats.get(one.get("numFmtId"), "") for one in root("styles.xml").findall("{*}cellXfs/*")]
    paddings, signs = _by_style(codes)
    styles = b"|".join(b"%d" % number for number in (*paddings, *signs))
    styled = re.compile(rb' s="(%b)"(?: t="n")?>(?:<f[^>]*>[^<]*(?:</f>)?)?<v>([^<]+)<' % styles)
    # Such a workbook was never calculated. XlsxWriter puts 0 in the place of each result.
    is_uncalculated = any(one.get("fullCalcOnLoad") in ("1", "true") for one in root("workbook.xml"))
    height, width = 0, 26
    for block in _whole_rows(archive.open(members[target[1:] if target[0] == "/" else home + target])):
        values: list[tuple[int, Any]] = []
        if b"f>" in block or b"<f " in block:
            values += [(one.start(), UNSAVED) for one in _UNSAVED.finditer(block) if is_uncalculated or not one[1]]
        values += [(one.start(), Decimal(one[1].decode())) for one in _LONG_NUMBER.finditer(block)]
        for one in styled.finditer(block) if styles else ():
            if (style := int(one[1])) in signs:
                values.append((one.end() - 1, Unit(signs[style])))
            elif one[2].isdigit():
                values.append((one.end() - 1, _padded(int(one[2]), paddings[style])))
        for place, value in values:
            attributes, result = _cell_around(block, place)
            if (
                b'"str"' in attributes
                and value is UNSAVED
                and b"v" in result.rpartition(b"f>")[2]
                and not is_uncalculated
            ):
                continue  # a formula that gave ""
            if not (address := _ADDRESS.search(attributes)):
                raise InputFailure(f"{name} has formulas or numbers that we cannot place.", "Open it and save it.")
            row, column = int(address[2]) - 1, _column(address[1]) - 1
            if isinstance(value, Unit):
                found.units[column][row] = value.sign
            else:
                found.cells[row].setdefault(column, value)
        width = max([width, *map(_column, set(_FAR_RIGHT.findall(block)))])
        height = max(height, int(last[1])) if (last := _LAST_VALUE.match(block)) else height
        _refuse_vast(name, height, width)
    return found


def in_xls(file: IO[bytes], sheet: str) -> Unseen:
    found = Unseen()
    file.seek(0)
    try:
        book = xlrd.open_workbook(file_contents=file.read(), formatting_info=True, on_demand=True, logfile=StringIO())
        paddings, signs = _by_style([book.format_map[style.format_key].format_str or "" for style in book.xf_list])
        rows = book.sheet_by_name(sheet).get_rows() if paddings or signs else []
    except Exception:  # calamine reads more of the old forms, and judges whether it is sound
        return found
    for number, row in enumerate(rows):
        for column, cell in (one for one in enumerate(row) if one[1].ctype == xlrd.XL_CELL_NUMBER):
            if cell.xf_index in signs:
                found.units[column][number] = signs[cell.xf_index]
            elif cell.xf_index in paddings and cell.value == abs(int(cell.value)):
                found.cells[number][column] = _padded(int(cell.value), paddings[cell.xf_index])
    return found


def in_ods(name: str, archive: ZipFile | None) -> dict[str, Unseen]:
    """By sheet."""
    assert archive
    sheets, found, row, width = {}, Unseen(), 0, 0
    for _, element in ElementTree.iterparse(archive.open("content.xml")):
        if element.tag.endswith("}table"):
            sheets[_attributes(element)["name"]], found, row, width = found, Unseen(), 0, 0
        elif element.tag.endswith("}table-row"):
            copies, column = int(_attributes(element).get("number-rows-repeated", 1)), 0
            for cell in element:
                given = _attributes(cell)
                columns = range(column, column := column + int(given.get("number-columns-repeated", 1)))
                if "value-type" in given or "formula" in given:
                    _refuse_vast(name, row + copies, width := max(width, column))
                if (value := _ods_value(cell, given)) is not None:
                    for number in range(row, row + copies):
                        found.cells[number] |= dict.fromkeys(columns, value)
                unit = given.get("currency") or (PERCENT if given.get("value-type") == "percentage" else None)
                for place in columns if unit else ():
                    found.units[place] |= dict.fromkeys(range(row, row + copies), canonical(unit or ""))
                if spanned := int(given.get("number-rows-spanned", 1)) - 1:
                    found.merged.append(((row, columns[0]), (row + spanned, columns[0])))
            row += copies
            element.clear()
    return sheets


def _ods_value(cell: ElementTree.Element, given: dict[str, str]) -> Any:
    if "value-type" not in given:
        return UNSAVED if "formula" in given and not len(cell) else None
    shown = cell.findtext("{*}p") or ""
    if given.get("formula") in ("of:=TRUE()", "of:=FALSE()"):
        return given["formula"] == "of:=TRUE()"
    is_padded = given["value-type"] == "float" and re.fullmatch(r"0[-0-9 ]*[0-9]", shown)
    if long := re.fullmatch(r"PT(2[4-9]|[3-9][0-9]|[0-9]{3,})H([0-9]+)M([0-9.]+)S", given.get("time-value", "")):
        return ":".join(long.groups())
    return shown if is_padded else None


def _attributes(element: ElementTree.Element) -> dict[str, str]:
    return {name.rpartition("}")[2]: value for name, value in element.items()}


def _whole_rows(file: IO[bytes]) -> Iterator[bytes]:
    rest = b""
    while block := file.read(BLOCK_BYTES):
        rows, end, rest = (rest + block).rpartition(b"row>")
        yield rows + end
    yield rest


def _cell_around(block: bytes, place: int) -> tuple[bytes, bytes]:
    """The attributes and the content of the cell that a place is in."""
    start = place
    while not (cell := _CELL.match(block, start := block.rindex(b"<", 0, start))):
        pass
    return cell[1] or b"", block[cell.end() : block.index(b"c>", place)]


def _column(letters: bytes) -> int:
    return reduce(lambda number, letter: number * 26 + letter - ord("A") + 1, letters, 0)


def _by_style(codes: list[str]) -> tuple[dict[int, str], dict[int, str]]:
    """From each style's number format: the paddings, and the units."""
    plain = dict(enumerate(re.sub(r'[\\"]', "", code) for code in codes))
    found = {number: unit for number, code in plain.items() if (unit := _UNIT.search(code))}
    signs = {number: _DOLLARS.get((unit[2] or "").lower()) or unit[1] or unit[3] for number, unit in found.items()}
    # A % in quotes is only a label: the number is not a share.
    signs = {
        number: sign for number, sign in signs.items() if sign != PERCENT or not re.search(r'["\\] ?%', codes[number])
    }
    return {number: code for number, code in plain.items() if _PADDING.fullmatch(code)}, signs


def _padded(number: int, padding: str) -> str:
    digits = list(str(number).zfill(padding.count("0")))
    shown = [digits.pop() if mark == "0" else mark for mark in reversed(padding)]
    return "".join([*digits, *reversed(shown)])


def _refuse_vast(name: str, height: int, width: int) -> None:
    if height * width > limits.SHEET_CELLS:
        raise InputFailure(
            f"A sheet of {name} has values as far as row {height:,} and column {width:,},"
            f" which spans more than {limits.SHEET_CELLS:,} cells, the limit.",
            "Clear any stray cells far from its table, or save it as CSV.",
        )
