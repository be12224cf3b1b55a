"""Freshness rules. They judge the newest value that the table will hold, whichever run brought it."""

from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import replace

from validated.base.errors import DataFailure
from validated.base.formats import as_instant
from validated.destinations.protocol import StoredTable, TableSpec
from validated.engines.duckdb import DuckDB
from validated.expectations.arguments import Bounds
from validated.expectations.evaluate import Verdicts, critical, evaluate
from validated.expectations.expectation import Expectation
from validated.expectations.rule import Verdict
from validated.loading.plans import StreamPlan
from validated.tables.catalog import Catalog
from validated.tables.staged import StagedRows


def with_stored_rows(verdicts: Verdicts, table: StoredTable, rows: StagedRows) -> Verdicts:
    """Judge again each freshness rule that the arriving rows fail, unless they replace the stored ones."""
    failed = {one: found for one, found in verdicts.items() if one.is_freshness and not (found.success or found.error)}
    again = failed.items() if table.spec.mode != "replace" else ()
    return verdicts | {one: _with_stored(one, verdict, table, rows) for one, verdict in again}


def require_of_absent(
    plans: Mapping[str, StreamPlan], claim: Callable[[TableSpec], StoredTable], engine: DuckDB
) -> None:
    """Fail if a configured stream that never arrived has stale rows."""
    for name, plan in plans.items():
        if unseen := critical({one: Verdict(False) for one in plan.suite.expectations if one.is_freshness}):
            table = plan.settings.table or (None if "-" in name else name)  # the entry may name the stream's table
            stored = claim(TableSpec(name, table, plan.settings.mode or "append", []))
            for stale in critical(with_stored_rows(unseen, stored, StagedRows(engine, [], [], 0))):
                raise DataFailure(
                    f'"{name}" never arrived, and its stored rows break the rule that {stale.sentence}.',
                    "Check the tap. If another tap sends that stream, give each a config of its own.",
                )


def _with_stored(expectation: Expectation, verdict: Verdict, table: StoredTable, rows: StagedRows) -> Verdict:
    bounds, newest = expectation.arguments["bounds"], as_instant(verdict.observed_value)
    observing = replace(expectation, arguments=expectation.arguments | {"bounds": Bounds()})
    with closing(table.contents(rows)) as pieces:
        for piece in pieces:
            stored = evaluate([observing], piece, Catalog(piece.engine, {}))[observing]
            newest = max(filter(None, [newest, as_instant(stored.observed_value)]), default=None)
            if newest and newest > bounds.min_value:
                break
    return replace(verdict, success=bounds.hold(newest), observed_value=newest and newest.isoformat())
