"""Arguments of rules that need more checking than their JSON type."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from validated import wording
from validated.engines.sql import all_of
from validated.expectations.table import CannotRun, Column, as_instant

Scalar = str | int | float | bool | None
Bound = float | datetime


class Regex:
    """Python's meaning: a search, with Unicode classes."""

    def __init__(self, pattern: object) -> None:
        if not isinstance(pattern, str):
            raise TypeError("a regex must be text")
        try:
            self._compiled = re.compile(pattern)
        except (re.error, OverflowError) as error:
            raise ValueError(f"not a regex: {error}") from None

    def found_in(self, column: Column) -> str:
        search = self._compiled.search
        return column.passes(lambda text: search(text) is not None)


@dataclass(frozen=True)
class Bounds:
    """The four arguments that every "between" rule has."""

    min_value: Bound | None = None
    max_value: Bound | None = None
    strict_min: bool = False
    strict_max: bool = False

    @classmethod
    def parse(cls, given: dict[str, Any]) -> "Bounds":
        for name in ("strict_min", "strict_max"):
            if not isinstance(given.get(name), bool | None):
                raise ValueError(f'"{name}" must be true or false')
        low, high = (_bound(name, given.get(name)) for name in ("min_value", "max_value"))
        return cls(low, high, bool(given.get("strict_min")), bool(given.get("strict_max")))

    @property
    def limits(self) -> list[tuple[str, Any]]:
        sides = [(">" if self.strict_min else ">=", self.min_value), ("<" if self.strict_max else "<=", self.max_value)]
        return [(operator, bound) for operator, bound in sides if bound is not None]

    def hold(self, value: Bound | None) -> bool:
        """Nothing observed never passes."""
        if value is None:
            return False
        try:
            return all(
                (value == bound and "=" in operator) or (value > bound if ">" in operator else value < bound)
                for operator, bound in self.limits
            )
        except TypeError:
            raise CannotRun("A date and a number do not compare.") from None

    def around(self, column: Column) -> str:
        if len(self.limits) == 2 and not Bounds(self.min_value).hold(self.max_value):
            raise CannotRun("min_value is above max_value.")
        return all_of(column.compare(operator, bound) for operator, bound in self.limits)

    def __str__(self) -> str:
        words = {">": "above", ">=": "at least", "<": "below", "<=": "at most"}
        shown = [(words[operator], _show(bound)) for operator, bound in self.limits]
        if len(shown) == 2 and not (self.strict_min or self.strict_max):
            return f"between {shown[0][1]} and {shown[1][1]}"
        return " and ".join(map(" ".join, shown)) or "anything"


def _bound(name: str, value: Any) -> Bound | None:
    if value is None:
        return None
    try:
        return as_instant(value) or float(value)
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f'"{name}" must be a number or an ISO date, not {wording.show(value)}') from None


def _show(bound: Bound) -> str:
    if isinstance(bound, datetime):
        return bound.isoformat().removesuffix("T00:00:00+00:00")
    return f"{bound:,.15g}"
