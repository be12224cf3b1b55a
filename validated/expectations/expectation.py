"""One entry of a suite: a rule with its arguments, ready to apply to a table."""

from collections.abc import Callable
from dataclasses import dataclass, field
from string import Formatter
from typing import Any, Literal

from validated.base import wording
from validated.expectations.arguments import Bounds
from validated.expectations.column import Column
from validated.expectations.conditions import RowCondition
from validated.expectations.rule import Condition, Joined, Rule, Verdict
from validated.tables.catalog import Catalog
from validated.tables.table import CannotRun, Table

Severity = Literal["critical", "warning", "info"]


@dataclass(frozen=True, eq=False)
class Expectation:
    rule: Rule
    entry: dict[str, Any]  # as a GX 1.x suite has it, with its parameters filled in
    arguments: dict[str, Any]
    severity: Severity
    mostly: float
    ignore_row_if: str | None
    row_condition: RowCondition | None
    needs_dates: bool
    is_freshness: bool = False  # whether it bounds a column's maximum from below by the time of the run
    from_history: dict[str, str] = field(default_factory=dict)  # the expressions of the arguments that need it
    with_history: Callable[[dict[str, Any]], Expectation] | None = None  # gives it those values
    recalled: dict[str, Any] = field(default_factory=dict)
    is_early: bool = False  # whether it is for the run's last batch to settle

    @property
    def is_waiting(self) -> bool:
        return self.is_early or (bool(self.from_history) and not self.recalled)

    @property
    def column_names(self) -> list[str]:
        names: list[str] = []
        for parameter in self.rule.parameters:
            if parameter.annotation in (Column, list[Column]):
                given = self.arguments[parameter.name]
                names += [given] if isinstance(given, str) else given or []
        return names

    @property
    def sentence(self) -> str:
        """The rule in words. In its template, `{name:words}` gives the words when that argument is true."""
        pieces = []
        for text, name, words, _ in Formatter().parse(self.rule.sentence):
            pieces.append(text)
            if name and words:
                pieces.append(words.replace("$", self._show(name)) if self.arguments[name] else "")
            elif name:
                pieces.append(self._show(name))
        where = f", where {wording.shorten(self.row_condition.words, 200)}" if self.row_condition else ""
        return "".join(pieces) + where

    def chosen_rows(self, table: Table) -> Table:
        chosen = table.where(self.row_condition.test(table)) if self.row_condition else table
        return chosen.as_written() if self.rule.reads_text else chosen

    def apply(self, table: Table, catalog: Catalog) -> Condition | Joined | Verdict:
        columns = (Column(table, name) for name in self.column_names)
        if self.needs_dates and not all(column.kind.is_dated or column.is_blank for column in columns):
            raise CannotRun('"parse_strings_as_datetimes" needs a column whose type is date or date-time.')
        bound = dict(self.arguments)
        for parameter in self.rule.parameters:
            name, annotation = parameter.name, parameter.annotation
            if annotation in (Table, Catalog):
                bound[name] = table if annotation is Table else catalog
            elif annotation is Column:
                bound[name] = Column(table, bound[name])
            elif annotation == list[Column] and bound[name]:
                bound[name] = [Column(table, column) for column in bound[name]]
        return self.rule.function(**bound)

    def _show(self, name: str) -> str:
        value = self.arguments[name]
        if isinstance(value, Bounds):
            return value.words(self.from_history)
        if name in self.from_history:
            return self.from_history[name]
        value = self.entry["kwargs"].get(name, value)
        if isinstance(value, list):
            named = name.startswith("column")
            return wording.shorten(", ".join(map(str, value)), 400) if named else wording.listing(value) or "nothing"
        if isinstance(value, float):
            return wording.number(value)
        return wording.shorten(" ".join(value.splitlines()), 200) if isinstance(value, str) else wording.show(value)
