"""Cleaning a stream's rows, a part at a time."""

from dataclasses import replace
from typing import NamedTuple

from validated.base.errors import DataFailure
from validated.engines.duckdb import parquet
from validated.engines.engine import QueryError
from validated.engines.sql import count_where
from validated.loading.cleaning.plan import Cleaning, Output
from validated.loading.cleaning.selection import Selection
from validated.schema.fault import Fault
from validated.tables.rejects import Failing
from validated.tables.staged import Part, StagedRows
from validated.tables.text_table import TextColumn
from validated.tables.writer import PART_FORMAT


class Cleaned(NamedTuple):
    rows: StagedRows  # with the filtered and the failing ones still among them
    filtered: str | None  # a relation
    failings: list[Failing]


def clean(rows: StagedRows, stream: str, selection: Selection, show_values: bool) -> Cleaned:
    if not selection.cleans:
        return Cleaned(rows, None, [])
    try:
        plan = Cleaning(rows, stream, selection)
        parts = [_clean_part(plan, part) for part in rows.parts]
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
        Failing(f"(from {everything} where {condition})", step.fault, _fault(step))
        for step, condition, count in zip(plan.steps, failed, counts, strict=True)
        if count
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
    return replace(part, path=path, kinds={column.id: column.kind for column in plan.columns})


def _fault(step: Output) -> Fault:
    inputs, expression = ", ".join(column.name for column in step.inputs), step.calculation.expression
    reason = f"(from {inputs}) fails in {expression}" if inputs else f"fails in {expression}"
    return Fault.at([expression.output or inputs], "where" if expression.output is None else "select", reason)


def _unknown(step: Output, column: TextColumn) -> Fault:
    reason = f"the change lacks this field, which the table does not store and {step.calculation.expression} needs"
    return Fault.at([column.name], _fault(step).rule, reason)
