"""Keeping a pipeline's results in its Postgres database."""

from contextlib import suppress

from validated.base.errors import Failure
from validated.checks import stored_results
from validated.destinations.postgres.ledger import Ledger
from validated.engines.postgres_connection import explaining
from validated.result import RunResult
from validated.workspaces.postgres import connect_for, schema_of
from validated.workspaces.settings import WorkspaceSettings


def store(settings: WorkspaceSettings, result: RunResult) -> None:
    """Store each step's status, and the rules of the loads. Other steps stored theirs while the rows were at hand."""
    # First, or the list would take this run's steps of any kind for the makers of tables.
    with suppress(Failure), explaining("in the _validated_ tables"), connect_for(settings) as connection:
        Ledger(connection, schema_of(connection, settings)).create_steps()
    try:
        with stored_results.opened(settings) as stored:
            for name, outcome in result.steps.items():
                stored.record_run(result.run_id, name, outcome.status, outcome.reason)
                for stream_name, stream in outcome.streams.items() if outcome.kind == "tap" else []:
                    stored.record_rules(result.run_id, name, stream_name, stream, stream.stored_as)
    except Failure as failure:
        result.warnings.append(f"The steps' results could not be stored. {failure.problem}")
