"""From verdicts to what the result file says of them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from validated.base import wording
from validated.engines.engine import QueryError
from validated.expectations.evaluate import Verdict
from validated.result import RuleResult, Sample, Validation
from validated.tables.table import Table

MOST_SAMPLES = 5
MOST_CELLS = 12
LISTS_OF_VALUES = ["partial_unexpected_list", "partial_unexpected_counts"]


@dataclass(frozen=True)
class Findings:
    show_values: bool
    key: Sequence[str] = ()
    locate: Callable[[int], str] = lambda seq: ""  # where the row with this seq came from

    def validation(self, suite_name: str, verdicts: Sequence[Verdict]) -> Validation:
        return Validation.of(suite_name, list(map(self._rule_result, verdicts)))

    def _rule_result(self, verdict: Verdict) -> RuleResult:
        expectation, result = verdict.expectation, verdict.result
        error = verdict.error and str(verdict.error)
        if not self.show_values:
            hidden = LISTS_OF_VALUES + ["observed_value"] * expectation.rule.observes_values
            result = {key: value for key, value in result.items() if key not in hidden}
            if isinstance(verdict.error, QueryError):
                error = 'Its query or function failed; "show_values" hides the reason.'
        return RuleResult(
            success=verdict.success,
            expectation_config=expectation.entry,
            result=result,
            meta={},
            exception_info={"raised_exception": bool(error), "exception_message": error, "exception_traceback": None},
            sentence=expectation.sentence,
            columns=[column.name for column in verdict.columns] or _named_column(expectation.entry),
            samples=self._samples(verdict),
        )

    def _samples(self, verdict: Verdict) -> list[Sample]:
        table: Table | None = verdict.culprits or verdict.evidence
        if table is None:
            return []
        bad = [column.name for column in verdict.columns]
        names = _shown_columns(table.names, self.key, bad) if self.show_values else []
        fields = [field for name in names for field in table.fields + table.bookkeeping if field.name == name]
        rows = table.first(MOST_SAMPLES, [f"left({field.text}, {wording.LONGEST_VALUE + 1})" for field in fields])
        return [
            Sample(
                self.locate(seq) if verdict.culprits else "",
                {field.name: text and wording.shorten(text) for field, text in zip(fields, texts, strict=True)},
            )
            for seq, *texts in rows
        ]


def cells_of(record: dict[str, Any], key: Sequence[str], bad_field: str) -> dict[str, str | None]:
    def spelled(value: Any) -> str | None:
        if isinstance(value, str):
            return wording.printable(wording.shorten(value))
        return None if value is None else wording.show(value)

    bad = [name for name in record if name == bad_field or bad_field.startswith((f"{name}.", f"{name}["))]
    return {wording.printable(name): spelled(record.get(name)) for name in _shown_columns(record, key, bad)}


def _shown_columns(names: Iterable[str], key: Sequence[str], bad: Sequence[str]) -> list[str]:
    """The key and the bad cells first, then as many others as are easy to read."""
    return list(dict.fromkeys([*key, *bad, *names]))[: max(MOST_CELLS, len(key) + len(bad))]


def _named_column(entry: dict[str, Any]) -> list[str]:
    """A plugin's own `column` argument counts towards coverage."""
    column = entry["kwargs"].get("column")
    return [column] if isinstance(column, str) and entry["type"] != "expect_column_to_exist" else []
