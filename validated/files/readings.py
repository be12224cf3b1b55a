"""The ways in which a column of text may spell numbers, booleans and dates, as SQL that respells them for JSON."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from validated.base import formats
from validated.base.kinds import Kind
from validated.engines.engine import Engine

Respell = Callable[[Engine, str], str]


@dataclass(frozen=True)
class Reading:
    """One spelling of a kind. Its SQL calls functions straight on the cell, so DuckDB reads a repeated value once."""

    kind: Kind
    pattern: str
    respell: Respell | None = None  # of a cell that may have spaces around it. None: it is spelled for JSON as it is
    convention: str | None = None  # readings of two conventions may both fit, and disagree
    valid: str | None = None  # a pattern for the respelled text, if its shape does not prove it

    def could_be(self, text: str) -> bool:
        text = text.strip() if self.respell else text
        return re.fullmatch(self.pattern, text) is not None or (not text and self.respell is not None)

    def value(self, engine: Engine, cell: str) -> str:
        return _unless_blank(cell, self.respell(engine, cell)) if self.respell else cell

    def has_shape(self, engine: Engine, cell: str) -> str:
        if not self.respell:
            return _whole(engine, cell, self.pattern)
        return _unless_blank(cell, _whole(engine, f"trim({cell})", self.pattern))

    def fits(self, engine: Engine, cell: str) -> str:
        """SQL that is true where a cell can be read so, and null for a null cell."""
        if not self.valid:
            return self.has_shape(engine, cell)
        return f"({self.has_shape(engine, cell)} and {_whole(engine, self.value(engine, cell), self.valid)})"


def _whole(engine: Engine, text: str, pattern: str) -> str:
    flags = "(?i)" if pattern.startswith("(?i)") else ""
    return engine.finds(text, rf"{flags}\A(?:{pattern.removeprefix(flags)})\z")


def _unless_blank(cell: str, sql: str) -> str:
    return f"(case when trim({cell}) <> '' then {sql} end)"


_INTEGER = "-?(?:0|[1-9][0-9]*)"
_SPACERS = " \u00a0\u202f'\u2019"
# The sign comes first; a plus and leading zeros go; a digit stands before the point.
_NUMBER_STEPS = [("^(.*)-$", r"-\1"), ("^(?:[+]|(-))?0*([0-9])", r"\1\2"), ("^(?:[+]|(-))?[.]", r"\10.")]
PLAIN_INTEGER = Reading(Kind.INTEGER, _INTEGER)
# 1E5 is more often a code than a number, so an exponent needs a sign or a fraction beside it.
PLAIN_NUMBER = Reading(Kind.NUMBER, rf"{_INTEGER}(?:\.[0-9]+(?:[eE][+-]?[0-9]+)?|[eE][+-][0-9]+)?", convention=".")
PHONES_AND_ADDRESSES = Reading(Kind.TEXT, r"\+[0-9]{7,}|[0-9]{1,3}(?: [0-9]{3}){2,}|[0-9]{3}(?:\.[0-9]{3}){3}")


def numbers(mark: str, any_digits: bool, bare_dots: bool = True) -> list[Reading]:
    """The readings of numbers. `any_digits` allows 007 and 1E5; `bare_dots` allows 1.234 for over a thousand."""
    point, grouper = (r"\.", ",") if mark == "." else (",", r"\.")
    digits = "[0-9]+" if any_digits else "0|[1-9][0-9]*"
    grouped = rf"[1-9][0-9]{{0,2}}(?:{grouper}[0-9]{{2}})*(?:{grouper}[0-9]{{3}})+"
    whole = rf"{digits}|[1-9][0-9]{{0,2}}(?:[{_SPACERS}][0-9]{{3}})+" + (
        f"|{grouped}" if bare_dots or mark == "." else ""
    )
    exponent = "[eE][+-]?[0-9]+"
    fractional = f"(?:{whole}|{grouped})?{point}[0-9]+(?:{exponent})?|(?:{digits})[eE][+-]{'?' * any_digits}[0-9]+"
    owed = f"{whole}|{fractional}" if any_digits else fractional  # unasked, (1) is more often a footnote

    def respell(engine: Engine, cell: str) -> str:
        text, dropped = f"trim({cell})", [(char, "") for char in _SPACERS + grouper[-1]]
        for old, new in [*dropped, (",", "."), ("\u2212", "-"), ("(", "-"), (")", "")]:
            text = f"replace({text}, {engine.string(old)}, {engine.string(new)})"
        for pattern, template in _NUMBER_STEPS:
            text = engine.replaced(text, pattern, template)
        return text

    return [
        Reading(Kind.INTEGER, f"[-+\u2212]?(?:{whole})", respell, mark),
        Reading(Kind.NUMBER, f"[-+\u2212]?(?:{whole}|{fractional})|[(](?:{owed})[)]|(?:{owed})-", respell, mark),
    ]


def _boolean(yes: str, no: str) -> Reading:
    def respell(engine: Engine, cell: str) -> str:
        is_yes = _whole(engine, f"trim({cell})", f"(?i){yes}")
        return f"(case when {is_yes} then 'true' when not {is_yes} then 'false' end)"

    return Reading(Kind.BOOLEAN, f"(?i){yes}|{no}", respell)


TRUE_OR_FALSE = _boolean("true|wahr|vrai|verdadero|waar", "false|falsch|faux|falso|onwaar")
ANY_BOOLEAN = _boolean("true|yes|y|t|1", "false|no|n|f|0")

_MONTHS = "jan(?:uary)? feb(?:ruary)? mar(?:ch)? apr(?:il)? may june? july? aug(?:ust)? sep(?:t|tember)? oct(?:ober)?"
_MONTH = f"({_MONTHS.replace(' ', '|')}|nov(?:ember)?|dec(?:ember)?)\\.?"
_MONTH_NAMES = "---janfebmaraprmayjunjulaugsepoctnovdec"
_SHORT, _YEAR, _DAY = "([0-9]{1,2})", "([0-9]{4})", r"([0-9]{1,2})(?:st|nd|rd|th|\.)?"
_OFFSET = "[+-][0-9:]{2,5}"
_CLOCK = f"(?:,? +|T){_SHORT}:([0-9]{{2}})(?::([0-9]{{2}}(?:\\.[0-9]+)?))?[ \u202f]?([ap]m)? ?(z|utc|{_OFFSET})?"
# A pattern, and which of its groups are the year, the month and the day.
_SURE_FORMS = [
    (f"{_YEAR}[-/.]{_SHORT}[-/.]{_SHORT}", (1, 2, 3)),
    (f"{_DAY}[- ]?{_MONTH}[- ,]*{_YEAR}", (3, 2, 1)),
    (f"{_MONTH}[- ]{_DAY}[- ,]+{_YEAR}", (3, 1, 2)),
]
_UNSURE_FORM = f"{_SHORT}[-/.] ?{_SHORT}[-/.] ?{_YEAR}"
_ORDERS = {"DMY": (3, 2, 1), "MDY": (3, 1, 2)}


def _with_t(engine: Engine, cell: str) -> str:
    return engine.replaced(f"replace(trim({cell}), ' ', 'T')", "^(.{19,}[+-]..)$", r"\1:00")


ISO_DATE = Reading(Kind.DATE, formats.DATE)
ISO_DATE_TIME = Reading(Kind.DATE_TIME, rf"{formats.DATE}T{formats.CLOCK}(?:Z|[+-](?:[01][0-9]|2[0-3]):[0-5][0-9])?")
# As databases and pandas write it.
SPACED_DATE_TIME = Reading(
    Kind.DATE_TIME,
    rf"{formats.DATE} {formats.CLOCK}(?:[+-](?:[01][0-9]|2[0-3])(?::[0-5][0-9])?)?",
    _with_t,
)
# Each value has one spelling here, so two keys that differ in the file differ in the table.
KEYS = [
    Reading(Kind.INTEGER, "0|-?[1-9][0-9]*"),
    ISO_DATE,
    Reading(Kind.DATE_TIME, f"{formats.DATE}T(?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]Z"),
]
# A date with dots and the year first has two digits for its month and its day.
VERSION = r"^ *[0-9]{4}\.(?:[0-9]\.[0-9]+|[0-9]+\.[0-9]) *$"
_OVER_12 = "(?:1[3-9]|[2-9][0-9])"
NO_SUCH_MONTH = {"DMY": f"^ *[0-9]{{1,2}}[-/.] ?{_OVER_12}[-/.]", "MDY": f"^ *{_OVER_12}[-/.] ?[0-9]"}
# No list has the items 1.099 or 05.
SURE_DECIMAL_COMMA = "[0-9][^0-9,][0-9]{3},|,0|^ *[-(]?0?,[0-9]{2}|^ *[-(]"
SHORT_YEARS = Reading(
    Kind.TEXT,
    "[0-9]{1,2}/[0-9]{1,2}/[0-9]{2}|[0-9]{2}[-.][0-9]{2}[-.][0-9]{2}|[0-9]{1,2}-[A-Za-z]{3}-[0-9]{2}",
)


def dates(order: str | None) -> list[Reading]:
    """The readings of dates in an order. With no order, only the spellings that need none."""
    forms = ([(_UNSURE_FORM, _ORDERS[order])] if order else []) + _SURE_FORMS
    either = f"(?i)(?:{'|'.join(pattern for pattern, _ in forms)})"

    def day(engine: Engine, cell: str) -> str:
        text = f"trim({cell})"
        cases = (f"when {engine.finds(text, f'(?i)^{form[0]}')} then {_iso_day(engine, text, *form)}" for form in forms)
        return f"(case {' '.join(cases)} end)"

    def moment(engine: Engine, cell: str) -> str:
        return f"({day(engine, cell)} || 'T' || {_iso_clock(engine, cell)})"

    return [
        Reading(Kind.DATE, either, day, order, formats.DATE),
        Reading(Kind.DATE_TIME, f"{either}(?:{_CLOCK})?", moment, order, formats.DATE_TIME),
    ]


def formatted(kind: Kind, format_: str, has_own_dates: bool) -> Reading:
    """The reading of a strptime format. ISO's spelling fits too, since a workbook's own dates have it."""

    def respell(engine: Engine, cell: str) -> str:
        text = f"trim({cell})"
        moment = f"replace({engine.strptime(text, format_)}, ' ', 'T')"
        if kind is Kind.TIME:
            return (
                f"coalesce(substr({moment}, 12), case when {_whole(engine, text, formats.CLOCK)} then {text} end, '')"
            )
        # %Y takes 26 for a year of its own, and "infinity" fits any format.
        parsed = f"regexp_extract({moment}, '^[1-9][0-9]{{3}}-{'.{5}' if kind is Kind.DATE else '.*'}', 0)"
        zone = " || 'Z'" if kind is Kind.DATE_TIME and re.search("%[zZ]", format_) else ""
        iso = _whole(engine, text, formats.DATE if kind is Kind.DATE else formats.DATE_TIME)
        ways = [f"nullif({parsed}, ''){zone}", f"case when {iso} then {text} end"]
        return f"coalesce({', '.join(reversed(ways) if has_own_dates else ways)}, '')"

    return Reading(kind, "(?s).*", respell, valid=formats.TIME if kind is Kind.TIME else formats.DATE_TIME)


def _iso_day(engine: Engine, text: str, pattern: str, groups: tuple[int, ...]) -> str:
    if _MONTH not in pattern:
        padded = engine.replaced(text, f"^{pattern}.*", r"\{}-0\{}-0\{}".format(*groups))
        return engine.replaced(padded, "^(.{5})0?(..-)0?(..)$", r"\1\2\3")
    year, name, day = (f"regexp_extract({text}, {engine.string(f'(?i)^{pattern}')}, {group})" for group in groups)
    month = engine.text(f"cast((instr('{_MONTH_NAMES}', lower(left({name}, 3))) - 1) / 3 as integer)")
    return f"{year} || '-' || lpad({month}, 2, '0') || '-' || lpad({day}, 2, '0')"


def _iso_clock(engine: Engine, cell: str) -> str:
    """SQL for the time that follows a date. It finds each piece from the first colon, since `trim` is slow."""

    def found(pattern: str) -> str:
        return f"regexp_extract({cell}, {engine.string(pattern)}, 1)"

    def has(pattern: str) -> str:
        return engine.matches(cell, f"(?i):.*{pattern}")

    hour, offset = f"cast('0' || {found('([0-9]{1,2}):')} as integer)", found(f":.*({_OFFSET})")
    hours = f"""case when not {has("[ap]m")} then {hour} when {hour} not between 1 and 12 then 99
        when {has("pm")} then mod({hour}, 12) + 12 else mod({hour}, 12) end"""
    rest = engine.replaced(found(r"(:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?)"), "^(...)$", r"\1:00")
    zone = f"""case when {has("(?:z|utc)")} then 'Z' when not {has("[+-]")} then ''
        else left({offset}, 3) || ':' || rpad(replace(substr({offset}, 4), ':', ''), 2, '0') end"""
    clock = f"lpad({engine.text(hours)}, 2, '0') || {rest} || {zone}"
    return f"case when instr({cell}, ':') > 0 then {clock} else '00:00:00' end"
