"""One attempt at a step, for each kind of step."""

import json
import os
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from msgspec import structs

from validated.base import durable, wording
from validated.base.errors import DataFailure, Failure, InputFailure, as_failure, failure_for
from validated.base.masking import LogMask
from validated.checks.checking import Checking
from validated.engines.engine import Engine
from validated.engines.sql import identifier
from validated.expectations.parameters import RESULTS_VARIABLE, Parameters
from validated.expectations.suite import Suite
from validated.files.paths import HANDED
from validated.pipeline import call, processes
from validated.pipeline.step import Step
from validated.report import site, summary
from validated.result import RESULT_FILE, RunResult
from validated.runs.memory import Memory
from validated.runs.recording import PIPELINE_VARIABLE, new_result
from validated.workspaces.opening import open_for
from validated.workspaces.settings import WorkspaceSettings
from validated.workspaces.workspace import Shared
lazy from validated.workspaces.postgres import connect_for, schema_of


@dataclass
class Attempt:
    step: Step
    shared: Shared
    parameters: Parameters
    folder: Path
    lock: int  # the descriptor that keeps other runs of the pipeline out
    job: str
    memory: Memory
    result: RunResult | None = None  # of the target, the check or the SQL
    stop: threading.Event = field(default_factory=threading.Event)
    is_publishing: bool = False
    _engine: Engine | None = None
    _deciding: threading.Lock = field(default_factory=threading.Lock)

    @property
    def log(self) -> Path:
        return self.folder / "log.txt"

    def run(self) -> None:
        """Do the step once. Raises a Failure if it does not succeed."""
        KINDS[self.step.kind](self)

    def interrupt(self) -> None:
        """Stop the step from another thread, unless it has begun to publish."""
        with self._deciding:
            if not self.is_publishing:
                self.stop.set()
                if self._engine:
                    self._engine.interrupt()

    def _command(self) -> None:
        command = self.step.settings.command or []
        if exit_code := self._process(command):
            raise DataFailure(f"{command[0]} {wording.ending(exit_code)}.")

    def _tap(self) -> None:
        settings, path = self.step.settings, self.folder / RESULT_FILE
        program = shutil.which("target-validated", path=processes.OUR_PROGRAMS) or "target-validated"
        command = [program, "--result", path]
        if isinstance(settings.target, str):
            command += ["--config", settings.target]
        ours = dict(settings.target) if isinstance(settings.target, dict) else {}
        ours["parameters"] = (ours.get("parameters") or {}) | self.parameters.given
        ours |= {} if self.shared.settings.show_values else {"show_values": False}
        config = self.shared.scratch / f"{self.step.name}.json"
        given = self.step.target
        ours |= {} if given.get("job") or given.get("state_id") else {"job": f"{self.job}/{self.step.name}"}
        ours |= {} if self.shared.settings.drift else {"drift": False}
        config.write_text(json.dumps(ours))
        if self.shared.settings.postgres_url is not None:
            database = self.shared.scratch / f"{self.step.name}.database.json"
            database.write_text(json.dumps(_database(self.shared.settings)))
            command += ["--default-destination", database]
        exit_code = self._process([*command, "--config", config, "--", *(settings.tap or [])])
        with suppress(OSError, ValueError):
            self.result = RunResult.read(path)
        if exit_code:
            problem, advice = (self.result.error, self.result.advice) if self.result else (None, None)
            raise failure_for(exit_code)(problem or f"target-validated {wording.ending(exit_code)}.", advice or "")

    def _check(self) -> None:
        self._in_workspace(lambda checking: checking.check(self.step.settings.check or ""))

    def _sql(self) -> None:
        self._build(self.step.query or "")

    def _python(self) -> None:
        name, folder = self.step.settings.python, Path(tempfile.mkdtemp(dir=self.shared.scratch))
        if exit_code := self._process([sys.executable, "-u", "-m", call.__name__, name, folder]):
            if (reason := folder / call.REASON).exists():
                raise failure_for(exit_code)(**json.loads(reason.read_text()))
            raise DataFailure(f"{name} {wording.ending(exit_code)}.")
        rows = next((path for path in sorted(folder.glob(f"{HANDED}.*")) if path.stat().st_size), None)
        if rows:
            sources = self.shared.settings.sources | {(source := f"_{self.step.name}"[:63]): str(rows)}
            self.shared = replace(self.shared, settings=structs.replace(self.shared.settings, sources=sources))
            self._build(f"select * from {identifier(source)}")
        elif (
            self.step.suite or self.step.is_read or any(folder.iterdir())
        ):  # the last run's table must not pass for new
            raise DataFailure(
                f"{name} returned no rows for its table.", "For an empty table, return an empty DataFrame."
            )

    def _build(self, query: str) -> None:
        def build(checking: Checking) -> None:
            with checking.building(self.step.name, query), self._deciding:
                if self.stop.is_set():
                    raise stopped()
                self.is_publishing = True

        self._in_workspace(build)

    def _process(self, command: Sequence[object]) -> int:
        variables = {RESULTS_VARIABLE: str(self.parameters.step_results), PIPELINE_VARIABLE: self.shared.run_id}
        url = self.shared.settings.postgres_url or ""
        given = [" ".join(map(str, command)), url, *map("=".join, os.environ.items())]
        return processes.run(command, self.log, LogMask(given), self.stop, self.lock, variables)

    def _in_workspace(self, work: Callable[[Checking], None]) -> None:
        settings, started = self.shared.settings, time.monotonic()
        result = self.result = new_result("sql" if self.step.builds else "check")
        result.run_id, result.title = self.shared.run_id, self.step.name
        result.report_path = str(self.folder / site.REPORT)
        try:
            for earlier_attempts in self.folder.glob("*.csv"):
                earlier_attempts.unlink()
            suite = self.step.suite.parse(self.parameters) if self.step.suite else Suite()
            with open_for(self.shared, self.step.settings.check) as workspace:
                self._engine = workspace.engine
                stores_as = None if settings.postgres_url is None else self.step.name
                work(Checking(workspace, suite, settings, result, self.memory, self.folder, stores_as))
        except Exception as error:
            failure = stopped() if self.stop.is_set() else as_failure(error, settings.show_values)
            result.fail(failure)
            raise failure from None
        finally:
            self._engine = None
            if settings.drift:
                self.memory.compare(result)
            result.seconds, result.success = round(time.monotonic() - started, 3), not result.exit_code
            with suppress(OSError), self.log.open("a") as log:
                shown = result.masked()
                log.writelines(f"{wording.printable(text)}\n" for text, _ in summary.lines(shown))
                durable.replace(self.folder / RESULT_FILE, [shown.encode()])


KINDS: dict[str, Callable[[Attempt], None]] = {
    "tap": Attempt._tap,
    "sql": Attempt._sql,
    "python": Attempt._python,
    "check": Attempt._check,
    "command": Attempt._command,
}


def _database(settings: WorkspaceSettings) -> dict[str, str | None]:
    """The target's settings for the place in which the other steps look for tables."""
    schema = settings.default_target_schema
    with suppress(Failure), connect_for(settings) as connection:  # the target says so, if it needs the database
        schema = schema_of(connection, settings)
    return {"postgres_url": settings.postgres_url, "default_target_schema": schema}


def stopped() -> InputFailure:
    return InputFailure("The step was stopped.")
