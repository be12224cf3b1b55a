"""The dialect of a CSV file, from its first rows."""

import re
from dataclasses import replace

from validated.base.errors import InputFailure
from validated.files import sample
from validated.files.dialect import WHOLE_LINE, Dialect
from validated.files.options import FileOptions
from validated.files.sample import SampleRow

DELIMITERS = "\t;,|"  # of two that fit as well, the earlier

_DECIMAL_COMMA = re.compile(r"\s*[-+]?[0-9][0-9.]*(,[0-9]+)?\s*")
_R_HEADER = re.compile(r'"[^"]*"(?: "[^"]*")+\s*')  # as write.table gives it
_SINGLE_QUOTED = re.compile(r"'.*'")
# A comma that belongs to a sentence or a number is no sign of a delimiter.
_DELIMITER_IN_CELL = re.compile(r"[\t;|]|,(?! )(?<![0-9],)|,(?![ 0-9])")


def first_rows(
    name: str, lines: list[str], first_line: int, options: FileOptions, delimiter: str | None
) -> list[SampleRow]:
    """Parse the first rows in the dialect that fits them best. Each row has that dialect."""
    quotechar = '"' if options.quotechar is None else options.quotechar
    escapechar = "" if options.escapechar in (None, quotechar) else options.escapechar or ""

    def parsed(delimiter: str, quotechar: str = quotechar) -> list[SampleRow]:
        return sample.rows(lines, first_line, Dialect(delimiter, quotechar, escapechar))

    if delimiter := delimiter or (" " if _R_HEADER.fullmatch("".join(lines[:1])) else None):
        rows = parsed(delimiter)
    else:
        tries = [parsed(one) for one in DELIMITERS if one == "," or any(one in line for line in lines)]
        if options.header_line and not options.columns:
            tries = [rows for rows in tries if rows and len(rows[0].cells) > 1]
        tables = [rows for rows in tries if _is_table(rows)]
        rows = max(tables, key=_fit, default=[]) or parsed(",")
        if not tables and _commas_are_text(rows):
            rows = parsed(WHOLE_LINE)
    if rows and options.quotechar is None and _uses_single_quotes(name, rows):
        return parsed(rows[0].dialect.delimiter, "'")
    return rows


def with_spacing(table: list[SampleRow]) -> Dialect:
    """The dialect, with spaces as layout if they follow a delimiter of the first row or touch a quoted cell."""
    dialect = table[0].dialect
    delimiter, quote = re.escape(dialect.delimiter), re.escape(dialect.quotechar)
    beside = re.compile(rf"{delimiter} +{quote}|(?:^|{delimiter}){quote}+ +(?:{delimiter}|\r?$)")
    is_spaced = f"{dialect.delimiter} " in table[0].bare or (
        bool(quote) and any(beside.search(dialect.without_quoted(row.text)) for row in table)
    )
    return replace(dialect, is_spaced=is_spaced and dialect.delimiter != " ")


def _is_table(rows: list[SampleRow]) -> bool:
    if not rows or _has_decimal_commas(rows):
        return False
    return len(sample.below_comments(rows)[0].cells) > 1 or not sample.is_one_column(rows)


def _fit(rows: list[SampleRow]) -> tuple[float, bool]:
    """Score a delimiter: it should be in every row, equally often, and leave no other delimiter in the cells."""
    rows = sample.below_comments(rows)
    split = [row for row in rows if len(row.cells) > 1]
    width = sample.usual(len(row.cells) for row in split)
    even = sum(len(row.cells) == width for row in split)
    mixed = sum(bool(_DELIMITER_IN_CELL.search(row.bare.replace(row.dialect.delimiter, "x"))) for row in split)
    return (len(split) + even - mixed) / len(rows), len(rows[0].cells) == width


def _commas_are_text(rows: list[SampleRow]) -> bool:
    """Whether the commas in a single column belong to sentences or to numbers."""
    split = [row for row in sample.below_comments(rows) if len(row.cells) > 1]
    return bool(split) and (all(row.is_spaced for row in split) or _has_decimal_commas(rows))


def _has_decimal_commas(rows: list[SampleRow]) -> bool:
    """Whether one name stands above numbers like 1,5."""
    top, *below = sample.below_comments(rows)
    is_numbers = len(top.cells) == 1 and all(_DECIMAL_COMMA.fullmatch(row.text) for row in below)
    return is_numbers and 2 * sum(len(row.cells) > 1 for row in below) >= len(below) > 0


def _uses_single_quotes(name: str, rows: list[SampleRow]) -> bool:
    """Whether 'these' are the file's quotes. Its first row settles that; a column of them only raises the question."""
    if any(re.search(f'(^|{re.escape(row.dialect.delimiter)}) *"', row.text) for row in rows):
        return False
    top, *below = sample.below_comments(rows)
    words = [cell for cell in top.filled if any(map(str.isalpha, cell))]
    if words and all(map(_SINGLE_QUOTED.fullmatch, words)):
        return True
    for column in zip(*(row.cells for row in below), strict=False):
        if len(column) > 1 and all(map(_SINGLE_QUOTED.fullmatch, column)):
            raise InputFailure(
                f"{name} has a column in single quotes, from line {below[0].line:,} on.",
                """Set "quotechar" to "'" if they only enclose the text, or to '"' if they are part of it.""",
            )
    return False
