"""Cleaning a stream's rows, a part at a time."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from validated.base.errors import DataFailure
from validated.engines.duckdb import PART_FORMAT, parquet
from validated.engines.engine import QueryError
from validated.engines.sql import count_where, string
from validated.loading.cleaning.plan import Cleaning, Output
from validated.loading.cleaning.selection import Selection
from validated.schema.fault import Fault
from validated.tables.rejects import Failing
from validated.tables.staged import Part, StagedRows
from validated.tables.text_table import TextColumn

MOST_CAUSES = 20


class Cleaned(NamedTuple):
    rows: StagedRows  # with the filtered and the failing ones still among them
    filtered: str | None  # a relation
    failings: list[Failing]


def clean(rows: StagedRows, stream: str, selection: Selection, show_values: bool) -> Cleaned:
    if not selection.cleans:
        return Cleaned(rows, None, [])
    try:
        plan = Cleaning(rows, stream, selection)
        parts = list(rows.engine.ahead(partial(_clean_part, plan), rows.parts))
    except QueryError as error:  # one of the few errors that DuckDB cannot confine to a row
        reason = f": {error}" if show_values else ""
        raise DataFailure(f'Cleaning "{stream}" failed{reason}.', "Guard that expression with CASE.") from None
    cleaned = StagedRows(rows.engine, plan.columns, parts, rows.count)
    if not parts:
        return Cleaned(cleaned, None, [])
    everything = parquet(part.path for part in parts)
    failed = [f"{step.fault} is not null and not filtered" for step in plan.steps]
    filtered, *counts = rows.engine.measure(everything, list(map(count_where, ["filtered", *failed])))
    failings = [
        failing
        for step, condition, count in zip(plan.steps, failed, counts, strict=True)
        if count
        for failing in _by_cause(plan, step, f"(from {everything} where {condition})")
    ]
    passing = f"{rows.relation} semi join (from {everything} where not filtered) using (seq)"
    failings += [
        Failing(
            f"(from {passing} where {column.absent} and not {step.absent or 'false'})",
            "null::varchar",
            _unknown(step, column),
        )
        for step in plan.steps
        for column in step.unknown
    ]
    return Cleaned(cleaned, f"(select seq from {everything} where filtered)" if filtered else None, failings)


def _clean_part(plan: Cleaning, part: Part) -> Part:
    path = plan.rows.engine.new_path(".parquet")
    plan.rows.engine.copy(plan.query(replace(plan.rows, parts=[part]).relation), path, PART_FORMAT)
    return Part(path, {column.id: column.kind for column in plan.columns}, part.first_seq, part.last_seq)


def _by_cause(plan: Cleaning, step: Output, failed: str) -> Iterator[Failing]:
    """The rows on which an expression failed, by why it did. One row is tried for all whose inputs look alike."""
    shape = rf"regexp_replace(regexp_replace({step.fault}, '\pL[\pL ]*', 'a', 'g'), '[1-9][0-9]{{0,3}}', '1', 'g')"
    commonest = f"select {shape}, min(seq) from {failed} group by 1 order by count(*) desc, 2 limit {MOST_CAUSES}"
    shapes = defaultdict(list)
    for text, seq in (tried := plan.rows.engine.rows(commonest)):
        shapes[plan.why_it_fails(step, seq)].append(string(text))
    for cause, alike in shapes.items():
        yield Failing(f"(from {failed} where {shape} in ({', '.join(alike)}))", step.fault, _fault(step, f": {cause}"))
    if len(tried) == MOST_CAUSES:
        others = f"(from {failed} where {shape} not in ({', '.join(string(text) for text, _ in tried)}))"
        yield Failing(others, step.fault, _fault(step))


def _fault(step: Output, cause: str = "") -> Fault:
    inputs, expression = ", ".join(column.name for column in step.inputs), step.calculation.expression
    reason = f"(from {inputs}) fails in {expression}" if inputs else f"fails in {expression}"
    return Fault.at([expression.output or inputs], "where" if expression.output is None else "select", reason + cause)


def _unknown(step: Output, column: TextColumn) -> Fault:
    reason = f"the change lacks this field, which the table does not store and {step.calculation.expression} needs"
    return Fault.at([column.name], _fault(step).rule, reason)
