"""Money and percentages, in a column that is asked to be a number."""

from dataclasses import dataclass

from validated.base import wording
from validated.base.errors import InputFailure
from validated.engines.engine import Engine

PERCENT = "%"
_CODES = "USD EUR GBP JPY CHF CAD AUD NZD CNY HKD SGD INR SEK NOK DKK PLN CZK HUF RON BRL MXN ZAR KRW RUB TRY ILS AED"
SIGNS = rf"[A-Z]{{0,2}}\$|[£€¥₹₩₽₺₪฿₫₴₦₱]|kr\.?|zł|Kč|Ft|Fr\.|{_CODES.replace(' ', '|')}"
_SPACE = "[ \u00a0\u202f]*"
_SAME = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹", "PLN": "zł", "CZK": "Kč", "kr.": "kr"}
_BEFORE = f"^{_SPACE}([-+\u2212(]?){_SPACE}({SIGNS}){_SPACE}([-+\u2212(]?){_SPACE}([0-9.,])"
_AFTER = f"([0-9]){_SPACE}([)]?){_SPACE}({SIGNS}|{PERCENT}){_SPACE}([-)]?){_SPACE}$"
WITH_A_UNIT = f"{_BEFORE}|{_AFTER}"


def canonical(unit: str) -> str:
    return _SAME.get(unit, unit)


@dataclass(frozen=True)
class Amounts:
    """A column's cells, some of which have a unit."""

    engine: Engine
    cell: str
    unit: str

    @classmethod
    def find(cls, engine: Engine, relation: str, cell: str, column: str) -> Amounts | None:
        """Look for a unit. Refuses two, since the numbers alone would not tell them apart."""
        before, after = (f"regexp_extract({cell}, {engine.string(one)}, {n})" for one, n in [(_BEFORE, 2), (_AFTER, 3)])
        marked = f"{engine.matches(cell, '[^-0-9.,]')} and {engine.matches(cell, WITH_A_UNIT)}"
        found = engine.rows(f"select distinct {before}, {after} from {relation} where {marked}")
        units = sorted({canonical(unit) for pair in found for unit in pair if unit})
        if len(units) > 1:
            what = "percentages beside money" if PERCENT in units else "amounts in several currencies"
            raise InputFailure(
                f"{column} has {what}: {wording.listing(units)}.",
                'Give the unit a column of its own, or make this one a string and split it with "select".',
            )
        return cls(engine, cell, units[0]) if units else None

    @property
    def decimal_mark(self) -> str | None:
        """The mark that goes with its currency wherever that is used."""
        return "." if self.unit in ("$", "£", "¥", "₹") else None

    @property
    def bare(self) -> str:
        """SQL for a cell without its unit."""
        return self.engine.replaced(self.engine.replaced(self.cell, _BEFORE, r"\1\3\4"), _AFTER, r"\1\2\4")

    def value(self, number: str) -> str:
        """SQL for a cell's value, from that of its bare number. A percentage's point moves, so nothing is rounded."""
        if self.unit != PERCENT:
            return number
        padded = self.engine.replaced(f"('00' || {number})", "^00-", "-00")
        share = self.engine.replaced(padded, r"^(-?)0*([0-9]+)([0-9]{2})\.?([0-9]*)", r"\1\2.\3\4")
        return f"(case when {self._is_percentage} then {share} else {number} end)"

    def is_clear(self, number: str) -> str:
        """SQL that is false for a bare 7 among percentages, which may mean 7% or 700%."""
        is_share = self.engine.matches(number, r"^-?(0(\.[0-9]*)?|1(\.0*)?)$")
        return f"({self._is_percentage} or {is_share})" if self.unit == PERCENT else "true"

    @property
    def _is_percentage(self) -> str:
        return f"instr({self.cell}, '{PERCENT}') > 0"
