"""What a rule is, and the decorators that register one.

A rule is a function named as its expectation type. Its signature declares the arguments:
`Column` and `list[Column]` take column names, `Bounds` takes min_value, max_value, strict_min and
strict_max, `Table` and `Catalog` are supplied, and any other annotation is checked as the argument's type.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import Any, TypeVar

from validated.engines.engine import QueryError
from validated.engines.sql import all_of, any_of
from validated.expectations.column import Column
from validated.tables.table import CannotRun, Table

Function = TypeVar("Function", bound=Callable[..., Any])
Condition = str  # SQL that is true for an expected row

# GX's ignore_row_if: which rows count as missing, given whether each column is null.
Missing = dict[str, Callable[[list[str]], str]]
_FOR_PAIRS: Missing = {
    "both_values_are_missing": all_of,
    "either_value_is_missing": any_of,
    "neither": lambda _: "false",
}
_FOR_LISTS: Missing = {"all_values_are_missing": all_of, "any_value_is_missing": any_of, "never": lambda _: "false"}
IGNORE_ROW_IF = _FOR_PAIRS | _FOR_LISTS


def is_mostly_met(rows: int, unexpected: int, mostly: float) -> bool:
    """Whether enough of some rows are as expected. One division keeps a share that equals `mostly` equal to it."""
    return rows == 0 or (rows - unexpected) / rows >= mostly


class Scope(Enum):
    ROW = "row"
    COLUMN = "column"
    TABLE = "table"


@dataclass(frozen=True)
class Joined:
    """A condition on a wider copy of the table, for rules that look something up."""

    table: Table
    condition: Condition
    columns: list[str] = field(default_factory=list)  # those that it reads, if the arguments do not name them


@dataclass(frozen=True)
class Verdict:
    """What a rule found in a table."""

    success: bool
    observed_value: Any = None
    more: dict[str, Any] = field(default_factory=dict)
    culprits: Table | None = None  # rows of the table that are to blame, and can be rejected
    evidence: Table | None = None  # other rows that show the fault
    error: CannotRun | QueryError | None = None
    columns: list[Column] = field(default_factory=list)

    @property
    def result(self) -> dict[str, Any]:
        """The findings in GX's shape, where a rule that counts rows observes no value."""
        observes = not self.error and "element_count" not in self.more
        return ({"observed_value": self.observed_value} if observes else {}) | self.more


@dataclass(frozen=True)
class Rule:
    function: Callable[..., Condition | Joined | Verdict]
    scope: Scope
    sentence: str
    judges_nulls: bool = False
    needs_bound: bool = False
    reads_text: bool = False  # so it sees a file's cells as they are written
    observes_values: bool = False  # what it observes may be, or give away, a record's value
    observes_nothing: bool = False  # so it has no `previous` or `usual`
    counts_rows: bool = False  # so it can judge a stream that has no columns
    grows_with_rows: bool = False  # so what it observes in a batch depends on where the batch ends
    finds_newest: bool = False  # so a lower bound that uses now() makes it a freshness rule
    is_plugin: bool = False

    @property
    def name(self) -> str:
        return self.function.__name__

    @cached_property
    def parameters(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self.function, eval_str=True).parameters.values())

    @property
    def ignore_choices(self) -> list[str]:
        """The values of ignore_row_if, the default first. A rule on one column has none."""
        annotations = [parameter.annotation for parameter in self.parameters]
        if self.scope is not Scope.ROW or self.judges_nulls:
            return []
        if list[Column] in annotations:
            return list(_FOR_LISTS)
        return list(_FOR_PAIRS) if annotations.count(Column) == 2 else []


RULES: dict[str, Rule] = {}


def _decorator(scope: Scope, sentence: str, **traits: bool) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        RULES[function.__name__] = Rule(function, scope, sentence, **traits)
        return function

    return register


def row_rule(sentence: str, **traits: bool) -> Callable[[Function], Function]:
    """Register a rule that returns a Condition. Nulls, `mostly` and counting are taken care of."""
    return _decorator(Scope.ROW, sentence, **traits)


def text_rule(sentence: str, **traits: bool) -> Callable[[Function], Function]:
    """Register a row rule on how a value is spelled."""
    return row_rule(sentence, reads_text=True, **traits)


def column_rule(sentence: str, observes_values: bool = True, **traits: bool) -> Callable[[Function], Function]:
    """Register a rule that returns a Verdict from an aggregate of one column."""
    return _decorator(Scope.COLUMN, sentence, observes_values=observes_values, **traits)


def table_rule(sentence: str, **traits: bool) -> Callable[[Function], Function]:
    """Register a rule that returns a Verdict from the table's shape or size."""
    return _decorator(Scope.TABLE, sentence, **traits)
