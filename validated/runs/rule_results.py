"""From verdicts to what the result file says of them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import tee
from pathlib import Path
from typing import Any

from validated.base import wording
from validated.engines.engine import QueryError
from validated.expectations.evaluate import Verdicts
from validated.expectations.expectation import Expectation
from validated.expectations.rule import Verdict
from validated.result import RuleResult, Sample, StreamResult, Validation
from validated.runs import row_files
from validated.runs.memory import key_of

MOST_SAMPLES = 5
MOST_CELLS = 12
LISTS_OF_VALUES = ["partial_unexpected_list", "partial_unexpected_counts"]

Locate = Callable[[Iterable[int]], Iterable[str]]  # says where the rows with some seqs came from


@dataclass(frozen=True)
class Showing:
    """Where and how a stream's rows are shown."""

    stream: str
    folder: Path  # gets the failing rows of each rule
    locate: Locate
    show_values: bool


def record(stream: StreamResult, suite_name: str, verdicts: Verdicts, showing: Showing) -> None:
    """Put into a stream's result what its rules found."""
    results = [
        _rule_result(expectation, verdict, _samples(verdict, stream.key, showing), showing.show_values)
        for expectation, verdict in verdicts.items()
    ]
    stream.validation = Validation.of(suite_name, results)


def write_failing_rows(stream: StreamResult, verdicts: Verdicts, showing: Showing) -> None:
    """Give each rule that failed a CSV file of all the rows to blame. A later batch adds to it."""
    for number, (result, verdict) in enumerate(zip(stream.validation.results, verdicts.values(), strict=True), 1):
        if not verdict.success and (table := verdict.culprits or verdict.evidence):
            fields = [field.as_written for field in table.fields] if showing.show_values else []
            rows, for_seqs = tee(table.engine.in_order(table.relation, [field.text for field in fields]))
            seqs = (row[0] for row in for_seqs)
            places = showing.locate(seqs) if verdict.culprits else ("" for _ in seqs)
            names = [field.name for field in fields]
            result.rows_file = row_files.name_for("failing", showing.stream, number)
            row_files.append(
                showing.folder / result.rows_file,
                [*row_files.own_names(["line"], names), *names],
                ((place, *row[1:]) for place, row in zip(places, rows, strict=True)),
            )


def problems(stopping: Verdicts) -> list[str]:
    return [f"{wording.count(len(stopping), 'critical rule')} failed."] if stopping else []


def shown_columns(names: Iterable[str], key: Sequence[str], bad: Sequence[str]) -> list[str]:
    """The key and the bad cells first, then as many others as are easy to read."""
    return list(dict.fromkeys([*key, *bad, *names]))[: max(MOST_CELLS, len(key) + len(bad))]


def _rule_result(expectation: Expectation, verdict: Verdict, samples: list[Sample], show_values: bool) -> RuleResult:
    result, error = verdict.result, verdict.error and str(verdict.error)
    if not show_values:
        hidden = LISTS_OF_VALUES + ["observed_value"] * expectation.rule.observes_values
        result = {key: value for key, value in result.items() if key not in hidden}
        if isinstance(verdict.error, QueryError):
            error = 'Its query or function failed; "show_values" hides the reason.'
    is_hidden = expectation.rule.observes_values and not show_values
    written = {name: {"$PARAMETER": text} for name, text in expectation.from_history.items() if is_hidden}
    return RuleResult(
        success=verdict.success,
        identity=key_of(expectation) if expectation.from_history else None,
        recalled={} if is_hidden else expectation.recalled,
        is_waiting=expectation.is_waiting,
        blames_rows=verdict.culprits is not None,
        expectation_config=expectation.entry | {"kwargs": expectation.entry["kwargs"] | written},
        result=result,
        meta={},
        exception_info={"raised_exception": bool(error), "exception_message": error, "exception_traceback": None},
        sentence=expectation.sentence,
        columns=[column.name for column in verdict.columns] or _named_column(expectation.entry),
        samples=samples,
    )


def _samples(verdict: Verdict, key: Sequence[str], showing: Showing) -> list[Sample]:
    if (table := verdict.culprits or verdict.evidence) is None:
        return []
    names = shown_columns(table.names, key, [column.name for column in verdict.columns]) if showing.show_values else []
    fields = [field for name in names for field in table.fields + table.bookkeeping if field.name == name]
    rows = table.first(MOST_SAMPLES, [f"left({field.text}, {wording.LONGEST_SAMPLE + 1})" for field in fields])
    places = showing.locate([row[0] for row in rows]) if verdict.culprits else [""] * len(rows)
    return [
        Sample(
            place,
            {
                field.name: text and wording.shorten(text, wording.LONGEST_SAMPLE)
                for field, text in zip(fields, texts, strict=True)
            },
        )
        for place, (_, *texts) in zip(places, rows, strict=True)
    ]


def _named_column(entry: dict[str, Any]) -> list[str]:
    """The column that a plugin's own `column` argument names. It counts towards coverage."""
    column = entry["kwargs"].get("column")
    return [column] if isinstance(column, str) and entry["type"] != "expect_column_to_exist" else []
