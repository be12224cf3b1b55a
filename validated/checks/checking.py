"""Running a suite on a table: for `validated check`, and for a pipeline's `check` and `sql` steps."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from validated.base.errors import DataFailure, UsageFailure
from validated.engines.engine import QueryError
from validated.expectations.evaluate import critical, evaluate
from validated.expectations.suite import Suite, WrittenSuite
from validated.result import RunResult, StreamResult
from validated.runs import row_files, rule_results
from validated.runs.memory import Memory
from validated.runs.profile import profile
from validated.tables.catalog import Catalog
from validated.workspaces.settings import WorkspaceSettings
from validated.workspaces.workspace import Opened, Workspace
lazy from validated.checks import stored_results

STORED_SUITE = "table:"


def read_suite(name: str, settings: WorkspaceSettings, schema: str | None = None) -> WrittenSuite:
    if not name.startswith(STORED_SUITE):
        return WrittenSuite.read(Path(name))
    if settings.postgres_url is None:
        raise UsageFailure(f"The suite {name} is in Postgres, and no database is given.", "Give one, or a suite file.")
    with stored_results.opened(settings, schema, create=False) as stored:
        return stored.suite(name.removeprefix(STORED_SUITE))


def given_suite(given: Any, settings: WorkspaceSettings, source: str, default_name: str) -> WrittenSuite:
    """A suite from its file's name, its map or its list of expectations. Errors call the last two `source`."""
    if isinstance(given, str):
        return read_suite(given, settings)
    return WrittenSuite.of(given if isinstance(given, dict) else {"expectations": given}, source, default_name)


@dataclass(frozen=True)
class Checking:
    workspace: Workspace
    suite: Suite
    settings: WorkspaceSettings
    result: RunResult
    memory: Memory
    folder: Path  # of its report
    stores_as: str | None  # the step under which results are stored in Postgres
    results_schema: str | None = None

    def check(self, source: str) -> None:
        with self._noting_sources(f"Cannot read {'the query' if ' ' in source else source}"):
            self._judge(self.workspace.open(source, self.suite.other_tables), self.workspace.catalog)

    @contextmanager
    def building(self, name: str, query: str) -> Iterator[None]:
        """Build a table, check it and publish it. The block runs when only the commit remains."""
        self.result.data_state = f"The table {name} is unchanged."
        building = self.workspace.building(name, query, self.suite.other_tables)
        with self._noting_sources("The SQL failed"), building as draft:
            # In its own rules, the table's name means the new rows.
            stream = self._judge(draft.opened, self.workspace.catalog.including(name, draft.opened.table))
            notes = draft.prepare()
            yield
        stream.notes += notes
        stream.settle(passed=True)
        self.result.published, self.result.data_state = True, None

    def _judge(self, opened: Opened, catalog: Catalog) -> StreamResult:
        stream = opened.reading or StreamResult(received=opened.table.count(), location=opened.location)
        stream.settle(passed=False)
        self.result.streams[opened.name] = stream
        verdicts = evaluate(self.memory.recall(opened.name, self.suite.expectations), opened.table, catalog)
        self.memory.note(opened.name, verdicts)
        showing = rule_results.Showing(opened.name, self.folder, partial(map, opened.locate), self.settings.show_values)
        rule_results.record(stream, self.suite.name, verdicts, showing)
        stream.profile = profile(opened.table, stream.withheld, showing.show_values)
        rule_results.write_failing_rows(stream, verdicts, showing)
        if opened.rejected_rows:
            stream.rejected_file = row_files.name_for("rejected", opened.name)
            row_files.append(self.folder / stream.rejected_file, *opened.rejected_rows())
        stream.problems = stream.problems + rule_results.problems(critical(verdicts))
        if self.stores_as is not None:
            with stored_results.opened(self.settings, self.results_schema) as stored:
                stored.record_rules(
                    self.result.run_id, self.stores_as, opened.name, stream, opened.stored_as, list(verdicts.values())
                )
        if stream.problems:
            raise DataFailure(
                f"{opened.name}: {' '.join(stream.problems)}", "Correct the data or the rules, then run again."
            )
        return stream

    @contextmanager
    def _noting_sources(self, what: str) -> Iterator[None]:
        try:
            yield
        except QueryError as error:
            raise UsageFailure(f"{what}: {error}.", "Correct it and run again.", quote=str(error)) from None
        finally:
            self.result.sources = dict(self.workspace.readings)
