"""Where a CSV file's table starts, and what its columns are."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_low

from validated.base import limits, wording
from validated.base.errors import InputFailure
from validated.files import header, sample, shapes, sniffing
from validated.files.dialect import Dialect
from validated.files.options import FileOptions
from validated.files.sample import SampleRow

_QUOTED = "\ud800"  # marks a cell that had quotes
_LABEL_NAME = re.compile(r"(?i)(?:id|name|key|code|\bno|\bnr|number|label|sku|item|part|product)\W*$")
BARE_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    first_line: int  # the header's, if there is one
    has_header: bool
    names: list[str]  # as they are written: some may be empty or repeated
    widths: frozenset[int]  # how many cells a row may have. Those beyond the names must be empty
    codes: frozenset[int]  # the places of the columns whose numbers are codes
    title_lines: int


def find(name: str, head: list[str], options: FileOptions, may_have_labels: bool = True) -> Layout:
    """Work out what the settings leave open, from the file's first lines."""
    separator = re.fullmatch(r'"?sep=(.)"?\1*\s*', "".join(head[:1]))  # Excel's
    skipped = max((options.header_line or 1) - 1, bool(separator))
    delimiter = options.delimiter.replace("\\t", "\t") if options.delimiter else separator and separator[1]
    rows = sniffing.first_rows(name, head[skipped:], skipped + 1, options, delimiter)
    has_header = options.header_line != 0 and not (options.columns and options.header_line is None)
    if not rows and (has_header or not options.columns):
        raise InputFailure(f"{name} is empty: it has no header.", "Check the file.")
    has_labels = has_header and may_have_labels and not options.columns and _has_row_labels(rows)
    if options.header_line is None and has_header and not has_labels:
        rows = rows[header.find(name, rows) :]
    elif options.header_line is None and not has_header and rows and header.likeness(rows).is_names:
        raise InputFailure(
            f'Line {rows[0].line:,} of {name} looks like a header, though "columns" gives the names.',
            f'Set "header_line" to {rows[0].line} if it is one, or to 0 if it is data.',
        )
    first_line, body = (rows[0].line, rows[1:]) if has_header else (skipped + 1, rows)
    names = options.columns or (
        _names(rows[0], body) if has_header else [""] * sample.usual(len(row.cells) for row in rows)
    )
    names = ["", *rows[0].cells] if has_labels else names
    _check_width(name, names, rows, body, options)
    dialect = sniffing.with_spacing(rows) if rows else Dialect(delimiter or ",")
    widths = {len(names), *_padded_widths(body, len(names)), *([len(rows[0].cells)] if has_header else [])}
    titles = sum(bool(line.strip(f'"\r\n\t {dialect.delimiter}')) for line in head[: first_line - 1])
    return Layout(
        dialect,
        first_line,
        has_header,
        names,
        frozenset(width for width in widths if width >= len(names)),
        _codes(body, dialect),
        titles,
    )


def _names(top: SampleRow, body: list[SampleRow]) -> list[str]:
    """The header's cells. An empty one at its end is a column only if most of the rows fill it."""
    spans = [row.span for row in body if len(row.cells) == len(top.cells)]
    return top.cells[: max(top.span, median_low(spans or [0]))]


def _has_row_labels(rows: list[SampleRow]) -> bool:
    """Whether this is R's layout, in which each row starts with a label that has no name above it."""
    top, *body = rows
    labels = [row.cells[0] for row in body]
    if {len(row.cells) for row in body} != {len(top.cells) + 1} or len(set(filter(None, labels))) < len(body):
        return False
    quoted = f'"[^"]*"(?:{re.escape(top.dialect.delimiter)}"[^"]*")*'
    if re.fullmatch(quoted, top.text.strip()) and all(row.text[0] == '"' for row in body):
        is_counted = labels == list(map(str, range(1, len(body) + 1)))
        return all(row.span > len(top.cells) for row in body) or (is_counted and not _LABEL_NAME.search(top.cells[0]))
    # With no quotes, it might as well be a header that lacks its last name, or numbers with commas in them.
    if (
        len(body) < 2
        or len(top.filled) < 2
        or _LABEL_NAME.search(top.cells[0])
        or any(row.span < len(row.cells) for row in body)
    ):
        return False
    columns = list(zip(*(row.cells for row in body), strict=True))
    may_be_split = top.dialect.delimiter == "," and any(
        all(re.fullmatch(r"-?[0-9]+,[0-9]{2,3}", f"{left},{right}") for left, right in zip(*pair, strict=True))
        for pair in pairwise(columns[1:])
    )
    is_matrix = all(shapes.shape(cell) in (shapes.NUMBER, shapes.BLANK) for column in columns[1:] for cell in column)
    is_labels = labels == list(map(str, range(1, len(body) + 1))) or not any(map(shapes.is_number, labels))
    return not may_be_split and is_labels and (is_matrix or labels[0] == "1")


def _check_width(
    name: str, names: list[str], rows: list[SampleRow], body: list[SampleRow], options: FileOptions
) -> None:
    if len(names) > limits.COLUMNS:
        raise InputFailure(f"{name} has more than {limits.COLUMNS:,} columns.", 'Check "delimiter".')
    if len(body) > 1 and (
        all(row.span > len(names) for row in body) or all(len(row.cells) < len(names) for row in body)
    ):
        source = '"columns"' if options.columns else f"The header on line {rows[0].line:,}"
        cells = wording.count(sample.usual(len(row.cells) for row in body), "cell")
        raise InputFailure(
            f"{source} has {wording.count(len(names), 'name')}, but the rows of {name} have {cells}.",
            'Check "delimiter" and "header_line", or give every name in "columns".',
        )


def _padded_widths(body: list[SampleRow], width: int) -> list[int]:
    """The width of rows that end in surplus empty cells, if hardly any row does without them."""
    counts = Counter(len(row.cells) for row in body if row.span <= width <= len(row.cells))
    padded = min(counts, key=lambda one: (-counts[one], one), default=width)
    return [padded] if counts[padded] > max(1, 9 * counts[width]) else []


def _codes(body: list[SampleRow], dialect: Dialect) -> frozenset[int]:
    """The columns with a number that is quoted for no need, if the file leaves other numbers bare."""
    if not dialect.quotechar:
        return frozenset()
    opening = re.compile(f"(?<={re.escape(dialect.quotechar)})(?=[-0-9])")
    marked = dialect.reader((opening.sub(_QUOTED, row.text) for row in body), strict=False)
    cells = {cell for row in marked for cell in enumerate(row)}
    if not any(BARE_NUMBER.fullmatch(cell.replace(",", ".")) for _, cell in cells):
        return frozenset()
    return frozenset(place for place, cell in cells if cell[:1] == _QUOTED and BARE_NUMBER.fullmatch(cell[1:]))
