"""Freshness rules. They judge the newest value that the table will hold, whichever run brought it."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

from target_validated.destinations.protocol import Destination, TableSpec
from target_validated.stream_plans import StreamPlan
from validated.base.formats import as_instant
from validated.expectations.arguments import Bounds
from validated.expectations.evaluate import Verdict, evaluate
from validated.tables.catalog import Catalog
from validated.tables.staged import StagedRows


def problems_of_absent(name: str, plan: StreamPlan, no_rows: StagedRows, destination: Destination) -> Iterator[str]:
    """Judge the stored rows of a configured stream that never arrived."""
    for expectation in plan.suite.expectations:
        if expectation.is_freshness and expectation.severity == "critical":
            unseen = Verdict(expectation, success=False, result={"observed_value": None})
            target = TableSpec(name, plan.settings.table, plan.settings.mode or "append", [])
            if not with_stored_rows(unseen, target, no_rows, destination).success:
                yield f'"{name}" never arrived, and its stored rows break the rule that {expectation.sentence}.'


def with_stored_rows(verdict: Verdict, target: TableSpec, rows: StagedRows, destination: Destination) -> Verdict:
    """Judge a freshness rule again, if the run's rows fail it and the stored ones stay."""
    expectation = verdict.expectation
    if not expectation.is_freshness or verdict.success or verdict.error or target.mode == "replace":
        return verdict
    bounds, newest = expectation.arguments["bounds"], as_instant(verdict.result["observed_value"])
    observing = replace(expectation, arguments=expectation.arguments | {"bounds": Bounds()})
    with closing(destination.stored_tables(target, rows)) as tables:
        for table in tables:
            (stored,) = evaluate([observing], table, Catalog(table.engine, {}))
            newest = max(filter(None, [newest, as_instant(stored.result.get("observed_value"))]), default=None)
            if newest and newest > bounds.min_value:
                break
    return replace(verdict, success=bounds.hold(newest), result={"observed_value": newest and newest.isoformat()})
