"""Arguments of rules that need more checking than their JSON type."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any

from msgspec import Meta

from validated.base import exact_json, formats, wording
from validated.base.formats import as_instant
from validated.engines.sql import all_of
from validated.expectations.column import Column
from validated.expectations.rule import Verdict
from validated.schema.check import InvalidSchema, SchemaCheck
from validated.tables.table import CannotRun

Scalar = str | int | float | bool | None
Share = Annotated[float, Meta(ge=0, le=1)]
Bound = int | float | datetime


class TimeFormat:
    def __init__(self, text: object) -> None:
        if not isinstance(text, str):
            raise TypeError("a format must be text")
        try:
            formats.strptime(datetime(2001, 1, 1, tzinfo=UTC).strftime(text), text)
        except ValueError, re.error:
            raise ValueError("not a format that strptime can read") from None
        self.text = text


class JsonSchema:
    """A schema for JSON text. As in GX, formats are not checked, and text that is not JSON is an error."""

    def __init__(self, written: object) -> None:
        try:
            self._check = SchemaCheck(exact_json.loads(exact_json.dumps(written)), check_formats=False)
        except InvalidSchema as error:
            raise ValueError(f"not a JSON Schema: {error}") from None

    def accepts(self, text: str) -> bool:
        json.loads(text)
        return not self._check.faults(f"[{text}]".encode())


@dataclass(frozen=True)
class Bounds:
    """The four arguments that every "between" rule has."""

    min_value: Bound | None = None
    max_value: Bound | None = None
    strict_min: bool = False
    strict_max: bool = False

    @classmethod
    def parse(cls, given: dict[str, Any]) -> Bounds:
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
        """Whether an observed value lies within the bounds. None never does."""
        if value is None:
            return False
        # A double has been rounded, so a long integer that it meets must be too.
        limits: list[tuple[str, Any]] = [
            (sign, float(end) if type(value) is float and type(end) is int else end) for sign, end in self.limits
        ]
        try:
            return all(
                (value == bound and "=" in operator) or (value > bound if ">" in operator else value < bound)
                for operator, bound in limits
            )
        except TypeError:
            raise CannotRun("The bounds and the column are not of one type.") from None

    def judge(self, observed: Any) -> Verdict:
        return Verdict(self.hold(observed), observed)

    def around(self, column: Column) -> str:
        if len(self.limits) == 2 and not Bounds(self.min_value).hold(self.max_value):
            raise CannotRun("min_value is above max_value.")
        return all_of(column.compare(operator, bound) for operator, bound in self.limits)

    def words(self, instead: Mapping[str, str]) -> str:
        """The bounds in a sentence. `instead` has other text for some of them, by their arguments' names."""
        sides = [
            ("above" if self.strict_min else "at least", "min_value", self.min_value),
            ("below" if self.strict_max else "at most", "max_value", self.max_value),
        ]
        texts = ((word, instead.get(name) or (bound is not None and _show(bound))) for word, name, bound in sides)
        shown = [(word, text) for word, text in texts if text]
        if len(shown) == 2 and not (self.strict_min or self.strict_max):
            return f"between {shown[0][1]} and {shown[1][1]}"
        return " and ".join(map(" ".join, shown)) or "anything"


def _bound(name: str, value: Any) -> Bound | None:
    if value is None:
        return None
    try:
        if isinstance(bound := as_instant(value) or float(value), float) and math.isnan(bound):
            raise ValueError
        return int(value) if re.fullmatch(r"[-+]?[0-9]+", str(value)) else bound  # a double would round a long id
    except TypeError, ValueError, OverflowError:
        raise ValueError(f'"{name}" must be a number or an ISO date, not {wording.show(value)}') from None


def _show(bound: Bound) -> str:
    if isinstance(bound, datetime):
        return bound.isoformat().removesuffix("T00:00:00+00:00")
    return f"{bound:,}" if isinstance(bound, int) else wording.number(bound)
