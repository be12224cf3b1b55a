"""Which of a CSV file's first rows is its header. Where a person would hesitate, we ask."""

from itertools import takewhile
from statistics import median_low

from validated.base.errors import InputFailure
from validated.files import sample, shapes
from validated.files.sample import SampleRow
from validated.files.shapes import Likeness


def find(name: str, rows: list[SampleRow]) -> int:
    """Find the header's place among the rows. Those above it are a title."""
    try:
        place = _below_preamble(rows, _below_title(rows))
    except _Doubt as doubt:
        one, other = doubt.args
        raise InputFailure(
            f"The header of {name} may be on line {one.line:,} or on line {other.line:,}.",
            'Set "header_line". If the header takes several lines, give the last, and the names in "columns". '
            "Two tables need a file each.",
        ) from None
    if _is_data(rows[place:]):
        line, above = rows[place].line, rows[place - 1].line if place else 0
        raise InputFailure(
            f"{name} seems to have no header: line {line:,} looks like a row of data.",
            f'If it is data, set "header_line" to {above}, and give the names in "columns". '
            f'If it is the header, set "header_line" to {line}.',
        )
    return place


def likeness(rows: list[SampleRow]) -> Likeness:
    """Compare the first row with those below it, apart from its own copies."""
    top = rows[0].cells
    return Likeness.of(top, [row.cells for row in rows if row.cells != top])


class _Doubt(Exception):
    """Either of two rows may be the header."""


def _is_data(rows: list[SampleRow]) -> bool:
    """Whether the first row looks like those below it or, if there are none, has a number or a date."""
    if len(rows) > 1:
        return likeness(rows).is_data
    return any(
        shapes.shape(cell) in (shapes.NUMBER, shapes.DATE) and not shapes.is_year(cell) for cell in rows[0].cells
    )


def _below_title(rows: list[SampleRow]) -> int:
    """Pass over comments, sentences, and cells that stand alone in their row."""
    table = sample.below_comments(rows)
    widest = 1 if sample.is_one_column(rows) else max(row.span for row in table)
    width = sample.usual(len(row.cells) for row in table)
    is_typed = sum(row.is_spaced for row in table if len(row.cells) == width) > 1

    def is_sentence(row: SampleRow) -> bool:
        """Whether it has spaces after its delimiters, and the table's rows do not."""
        return row.is_spaced and not (is_typed and (row.is_comment or len(row.cells) == width))

    titles = list(takewhile(lambda row: (len(row.filled) == 1 and row.span < widest) or is_sentence(row), table[:-1]))
    if not (place := len(rows) - len(table) + len(titles)):
        return 0
    above, first = rows[place - 1], rows[place]
    is_names, is_data = likeness(rows[place:]).is_names, _is_data(rows[place:])
    if (is_names and (above.is_comment or first.is_set_apart or not _is_words(above))) or above.span < first.span:
        if titles and not is_data and _may_start_a_column(titles, rows[place:], is_names):
            raise _Doubt(titles[0], first)
        return place
    # The last line of the title is as wide as the table, and no names stand out below it.
    is_remark = above.is_comment and " " in above.text.strip()
    if is_remark and (is_sentence(above) or above.span == 1 or (first.is_set_apart and not is_data)):
        return place
    if is_data or not (is_names or is_remark or first.is_set_apart):
        return place - 1
    raise _Doubt(above, first)


def _may_start_a_column(titles: list[SampleRow], table: list[SampleRow], is_names: bool) -> bool:
    """Whether the title may be a header and its first rows, with fewer cells than the later ones."""
    first, is_words = table[0], all(map(_is_words, titles))
    if len(titles[0].cells) > 2:  # a spreadsheet padded it
        return False
    if any(row.is_set_apart for row in [*titles[1:], first]):
        return not is_names and len(titles) > len(table)
    if is_names:
        return is_words and len(titles) > 1
    may_be_lists = first.dialect.delimiter != "," and len(titles[0].cells) == 1
    return first.is_spaced or (is_words and len(titles) > 1) or (first.span == 2 and (is_words or may_be_lists))


def _is_words(row: SampleRow) -> bool:
    """Whether each cell is one word, as names tend to be and titles do not."""
    return all(" " not in cell and shapes.shape(cell) not in (shapes.NUMBER, shapes.DATE) for cell in row.filled)


def _below_preamble(rows: list[SampleRow], start: int) -> int:
    """Look for a later row of names. Above it may be a preamble, another table, or the first line of the header."""
    first, usual_span = rows[start], median_low(row.span for row in rows[start:])
    widest = first.span
    for place, row in enumerate(rows[start + 1 :], start + 1):
        is_second = place == start + 1
        is_next = is_second or (not row.is_spaced and all(above.is_spaced for above in rows[start:place]))
        is_wider = row.span > widest and row.span >= usual_span
        widest = max(widest, row.span)
        is_heading = len(row.filled) < min(2, widest) and not is_next  # of a section, or a footnote
        if not (is_next or is_wider or row.is_set_apart) or is_heading or row.filled == first.filled:
            continue
        below = takewhile(lambda row: not row.is_set_apart, rows[place + 1 :])
        found = likeness([row, *(one for one in below if len(one.cells) >= row.span)])
        if found.is_names and not (is_second and _has_mixed_values(first)):
            if (is_second and _is_title(first, row)) or (
                row.is_set_apart and len(row.filled) == row.span and _is_preamble(rows[start:place])
            ):
                return place
            raise _Doubt(first, row)
        is_fuller = len(row.filled) == row.span and (
            (is_wider and row.is_set_apart) or (is_second and _has_gaps(first, row))
        )
        may_be_names = not found.is_data and (is_fuller or shapes.are_usual_names(row.filled))
        if may_be_names or (is_second and _is_underline(row)):
            raise _Doubt(first, row)
    return start


def _has_mixed_values(header: SampleRow) -> bool:
    """Whether it heads pairs of a key and a value, in which a word above numbers means nothing."""
    return len(header.filled) == 2 and header.filled[1].lower() == "value"


def _is_title(row: SampleRow, names: SampleRow) -> bool:
    """Whether a row above the names is a title: one with commas in it, or a phrase that stands alone."""
    return row.span > len(names.cells) or (len(row.filled) == 1 < len(names.filled) and not _is_words(row))


def _has_gaps(row: SampleRow, below: SampleRow) -> bool:
    """Whether a row may be a title, or names for groups of columns. Row labels need no name above them."""
    lacks_only_a_corner = not row.cells[0].strip() and len(row.filled) == row.span - 1 > 1
    return len(row.filled) < min(row.span, len(below.filled)) and not lacks_only_a_corner


def _is_underline(row: SampleRow) -> bool:
    """Whether it has only dashes, as below the header that a database's shell prints."""
    return len(row.cells) > 1 and not "".join(row.filled).strip("-=")


def _is_preamble(rows: list[SampleRow]) -> bool:
    """Whether the rows are labels with their values, as in "Account,123". A table's values would be of one kind."""
    pairs = [row.filled for row in rows if len(row.filled) > 1]
    if len(rows) == 1 or not pairs:
        return len(rows[0].filled) <= 2 and (not _is_words(rows[0]) or rows[0].filled[0].endswith(":"))
    if any(len(pair) > 2 or shapes.shape(pair[0]) != shapes.WORD for pair in pairs):
        return False
    if len(pairs) == 1 or all(label.endswith(":") for label, _ in pairs):
        return True
    first, *others = (shapes.shape(value) for _, value in pairs)
    return len({*others} - {shapes.BLANK}) > 1 or first not in (shapes.WORD, *others)
