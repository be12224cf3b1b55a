"""One run, from start to end: read, judge, decide, publish."""

from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path

from msgspec import UNSET

from target_validated import destinations, freshness, retirement
from target_validated.cleaning.names import output_key
from target_validated.destinations.protocol import CheckedTable, Publication, TableSpec
from target_validated.intake import Intake
from target_validated.journal import Journal
from target_validated.judge import Judge, Judgement, publishable
from target_validated.rejected_file import RejectedFile, source_of
from target_validated.rejects import Rejects
from target_validated.replay import Replay
from target_validated.settings import Settings
from target_validated.source import open_source
from target_validated.stream import Stream
from target_validated.stream_plans import StreamPlans
from validated.base import exact_json, signals, wording
from validated.base.console import Progress
from validated.base.errors import DataFailure, Failure, InputFailure, UsageFailure
from validated.engines.duckdb import DuckDB
from validated.result import RunResult, StreamResult
from validated.runs import run_folder
from validated.runs.findings import Findings
from validated.runs.profile import profile
from validated.tables.writer import TableWriter

PUBLIC_REJECTS = "public-rejects"


class Run:
    """It keeps `result` true at every step, so that a failure anywhere leaves counts that add up."""

    def __init__(
        self,
        settings: Settings,
        plans: StreamPlans,
        replay: Replay | None,
        folder: Path,
        result: RunResult,
        stack: ExitStack,
    ) -> None:
        self.state: bytes | None = None  # set once it may be printed
        self._settings = settings
        self._plans = plans
        self._replay = replay
        self._folder = folder
        self._result = result
        self._progress = Progress()
        stack.callback(self._progress.show, "")
        self._scratch = stack.enter_context(run_folder.scratch(folder))
        self._destination = stack.enter_context(closing(destinations.open_for(settings, self._scratch)))
        self._engine = stack.enter_context(closing(DuckDB(self._scratch)))
        self._journal = stack.enter_context(closing(Journal(self._scratch / "input")))
        self._rejects = stack.enter_context(closing(Rejects(self._engine)))
        self._intake = Intake(self._journal, self._open_stream, self._destination.most_columns)
        self._claimed: dict[str, str] = {}  # location to stream
        self._are_rejects_public = False

    def execute(self, input_path: Path | None, tap: Sequence[str]) -> None:
        try:
            self._read(input_path, tap)
            judgements = self._judge()
        except (InputFailure, UsageFailure):
            with suppress(Failure, OSError):
                self._write_rejected()
            raise
        self._write_rejected()
        self._decide(judgements)
        self._publish(judgements)

    def _read(self, input_path: Path | None, tap: Sequence[str]) -> None:
        stored = self._destination.stored_state(self._settings.state_id) if self._settings.state_id else None
        if tap and stored:
            (self._scratch / "state.json").write_bytes(stored)
            tap = [*tap, "--state", str((self._scratch / "state.json").absolute())]
        try:
            with open_source(input_path, tap) as source:
                blocks = self._replay.blocks(source) if self._replay else source.blocks()
                self._intake.read(blocks, bool(tap), self._progress.reading)
        finally:
            self._result.warnings += self._intake.warnings()
            for name, stream in self._intake.streams.items():
                self._count(name, stream.received, self._rejects.on_arrival[name])
        finish, streams = self._intake.finish, self._intake.streams
        if self._settings.unfinished_tap == "fail":
            finish.require([name for name, stream in streams.items() if stream.target.mode == "replace"])
        for name, stream in streams.items():
            stream.retiring_version = finish.retiring_version(name)
        self._result.warnings += [] if self._replay else finish.warnings(streams)
        self._result.warnings += self._plans.account_for_absent(self._intake.streams, expect_all=not self._replay)
        self._result.warnings += self._replay.warnings(self._folder.parent) if self._replay else []

    def _open_stream(self, name: str, taps_key: list[str]) -> Stream:
        plan = self._plans.for_stream(name)
        key = output_key(plan.settings, taps_key, name)
        mode = plan.settings.mode or ("upsert" if key and self._settings.destination == "postgres" else "append")
        target = TableSpec(name, plan.settings.table, mode, key)
        if target.merges and not key:
            raise UsageFailure(
                f'The mode "{mode}" needs a key, and the stream "{name}" has none.',
                'Set "key_properties" under "streams".',
            )
        target = self._replay.target(target) if self._replay else target
        place = self._destination.place(target)
        if (other := self._claimed.setdefault(place, name)) != name:
            raise UsageFailure(
                f'The streams "{other}" and "{name}" would both go to {place}.',
                'Give one of them its own "table" under "streams".',
            )
        self._result.warnings += self._destination.claim(target)
        self._result.streams[name] = StreamResult(mode=target.mode, key=key)
        self._result.data_state = self._destination.unchanged([*self._claimed])
        return Stream(target, plan, self._settings, TableWriter(self._engine), self._rejects)

    def _judge(self) -> dict[str, Judgement]:
        judge = Judge(self._destination, self._rejects, self._settings, replaying=self._replay is not None)
        judgements = judge.judge_all(self._intake.streams, lambda name: self._progress.show(f"Checking {name}"))
        for name, judgement in judgements.items():
            stream, outcome = self._intake.streams[name], self._result.streams[name]
            self._count(
                name, stream.received, stream.received - judgement.filtered - judgement.rows.count, judgement.filtered
            )
            findings = Findings(self._settings.show_values, stream.target.key, self._locate)
            outcome.validation = findings.validation(stream.plan.suite.name, judgement.verdicts)
            outcome.profile = profile(judgement.seen.table(), judgement.seen.count, self._settings.show_values)
            outcome.problems = judgement.problems
            if stream.with_undeclared and self._settings.undeclared_fields == "drop":
                outcome.notes.append(
                    f"Dropped undeclared fields from {wording.count(stream.with_undeclared, 'record')}."
                )
        return judgements

    def _locate(self, seq: int) -> str:
        ((line, text),) = self._journal.read([seq])
        return source_of(text) or f"line {line:,}"

    def _count(self, name: str, received: int, rejected: int, filtered: int = 0) -> None:
        outcome = self._result.streams[name]
        outcome.received, outcome.rejected, outcome.filtered = received, rejected, filtered
        outcome.withheld = received - rejected - filtered

    def _write_rejected(self) -> None:
        path = self._folder / "rejected.singer"
        file = RejectedFile(self._intake, self._journal, self._result.run_id, self._settings)
        if file.write(path, self._scratch / PUBLIC_REJECTS, self._rejects):
            self._result.rejected_path = str(path)
        self._are_rejects_public = file.is_all_public
        for name, outcome in self._result.streams.items():
            outcome.faults = file.groups(name)

    def _decide(self, judgements: dict[str, Judgement]) -> None:
        for name, plan in {} if self._replay else self._plans.absent.items():
            for problem in freshness.problems_of_absent(
                name, plan, TableWriter(self._engine).finish(), self._destination
            ):
                raise DataFailure(
                    problem, "Check the tap. If another tap sends that stream, give each a config of its own."
                )
        if problems := [f"{name}: {problem}" for name, found in judgements.items() for problem in found.problems]:
            advice = "Correct the data or the rules, then run again."
            if all(judgement.quarantine_would_publish for judgement in judgements.values()):
                good = sum(judgement.rows.count for judgement in judgements.values())
                advice = f'To load the other {good:,}, set "on_invalid": "quarantine".'
            elif self._replay:
                advice = 'Correct the rest, or set "on_invalid": "quarantine" and "max_rejected_percent": 100.'
            raise DataFailure(" ".join(problems), advice)

    def _publish(self, judgements: dict[str, Judgement]) -> None:
        self._progress.show("Publishing")
        tables = [self._checked_table(name, judgement) for name, judgement in judgements.items()]
        state = None if self._intake.state is UNSET else exact_json.dumps(self._intake.state)
        states = self._replay.states if self._replay else {}
        if self._settings.state_id and state is not None:
            states = {self._settings.state_id: state}
        rejected_path = self._scratch / PUBLIC_REJECTS if self._result.rejected_path else None
        publication = Publication(
            self._result.run_id, tables, state, states, rejected_path, self._journal, self._rejects
        )
        published = self._destination.publish(publication, signals.ignore)

        self._result.published, self._result.data_state = True, None
        self.state = None if self._replay else published.state
        for table, receipt in zip(tables, published.receipts, strict=True):
            outcome = self._result.streams[table.target.stream]
            outcome.loaded, outcome.duplicates, outcome.withheld = receipt.loaded, outcome.withheld - receipt.loaded, 0
            outcome.location = receipt.location
            outcome.notes += receipt.notes
        if rejected_path and published.stores_rejects and self._are_rejects_public:
            with suppress(OSError):
                run_folder.mark_rejects_as_stored(self._folder)

    def _checked_table(self, name: str, judgement: Judgement) -> CheckedTable:
        stream, rows, notes = self._intake.streams[name], judgement.rows, self._result.streams[name].notes
        if self._replay:
            rows, skipped = self._replay.new_rows(stream.target, rows, self._destination, self._journal)
            notes += skipped
        target, version, spared, chosen = stream.target, stream.retiring_version, None, stream.plan.settings
        if target.mode == "replace" or version is not None:
            try:
                spared = retirement.spared_keys(stream, judgement, self._rejects, self._journal, self._destination)
            except retirement.UnknownKey:
                target, version = replace(target, mode="upsert") if target.mode == "replace" else target, None
                notes.append("No stored row was removed: a rejected record has no key to tell which row is its own.")
        rows = publishable(target, rows, judgement.key)
        return CheckedTable(target, rows, version, spared, chosen.allow_empty, chosen.cleans)
