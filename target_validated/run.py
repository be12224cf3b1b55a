"""One run, from start to end: read, judge, decide, publish."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from msgspec import UNSET

from target_validated import destinations
from target_validated.destinations.protocol import CheckedTable, Publication, Target
from target_validated.intake import Intake
from target_validated.journal import Journal
from target_validated.judge import Judgement, judge, publishable
from target_validated.rejected_file import RejectedFile
from target_validated.rejects import Rejects
from target_validated.retirement import retirements
from target_validated.settings import Settings
from target_validated.source import open_source
from target_validated.stage import Stage
from target_validated.stream import Stream
from target_validated.stream_plans import StreamPlans
from validated import exact_json, interrupts, run_folder, wording
from validated.engines.duckdb import DuckDB
from validated.errors import DataFailure, Failure, InputFailure, UsageFailure
from validated.report.terminal import Progress
from validated.result import RunResult, StreamResult


class Run:
    """It keeps `result` true at every step, so that a failure anywhere leaves counts that add up."""

    def __init__(
        self, settings: Settings, plans: StreamPlans, folder: Path, result: RunResult, stack: ExitStack
    ) -> None:
        self.state: bytes | None = None  # set once it may be printed
        self._settings = settings
        self._plans = plans
        self._folder = folder
        self._result = result
        self._progress = Progress()
        stack.callback(self._progress.show, "")
        self._scratch = stack.enter_context(run_folder.scratch(folder))
        self._destination = stack.enter_context(closing(destinations.open_for(settings, self._scratch)))
        self._engine = stack.enter_context(closing(DuckDB(self._scratch)))
        self._worker = ThreadPoolExecutor(1)
        stack.callback(self._worker.shutdown, cancel_futures=True)
        self._journal = stack.enter_context(closing(Journal(self._scratch / "input")))
        self._rejects = stack.enter_context(closing(Rejects(self._engine)))
        self._intake = Intake(self._journal, self._open_stream, self._destination.most_columns)
        self._claimed: dict[str, str] = {}  # location to stream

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
                self._intake.read(source, self._progress.reading)
        finally:
            self._result.warnings += self._intake.warnings()
            for name, stream in self._intake.streams.items():
                self._count(name, stream.received, self._rejects.on_arrival[name])
        if self._settings.unfinished_tap == "fail":
            self._intake.require_finished()
        self._result.warnings += self._plans.account_for_absent(self._intake.streams)

    def _open_stream(self, name: str, taps_key: list[str]) -> Stream:
        plan = self._plans.for_stream(name)
        chosen = plan.settings
        key = list(dict.fromkeys(taps_key if chosen.key_properties is None else chosen.key_properties))
        mode = chosen.mode or ("upsert" if key and self._settings.destination == "postgres" else "append")
        if mode in ("upsert", "insert_ignore") and not key:
            raise UsageFailure(
                f'The mode "{mode}" needs a key, and the stream "{name}" has none.',
                'Set "key_properties" under "streams".',
            )
        target = Target(name, chosen.table, mode, key)
        place = self._destination.place(target)
        if (other := self._claimed.setdefault(place, name)) != name:
            raise UsageFailure(
                f'The streams "{other}" and "{name}" would both go to {place}.',
                'Give one of them its own "table" under "streams".',
            )
        self._result.warnings += self._destination.claim(target)
        self._result.streams[name] = StreamResult(mode=mode)
        self._result.data_state = self._destination.unchanged([*self._claimed])
        return Stream(target, plan, self._settings, self._new_stage(), self._rejects)

    def _new_stage(self) -> Stage:
        return Stage(self._engine, self._worker)

    def _judge(self) -> dict[str, Judgement]:
        judgements = {}
        for name, stream in self._intake.streams.items():
            self._progress.show(f"Checking {name}")
            judgement = judgements[name] = judge(stream, self._destination, self._rejects, self._settings)
            self._count(name, stream.received, stream.received - judgement.rows.count)
            outcome = self._result.streams[name]
            outcome.validation = judgement.validation
            if stream.with_undeclared and self._settings.undeclared_fields == "drop":
                outcome.notes.append(
                    f"Dropped undeclared fields from {wording.count(stream.with_undeclared, 'record')}."
                )
        return judgements

    def _count(self, name: str, received: int, rejected: int) -> None:
        outcome = self._result.streams[name]
        outcome.received, outcome.rejected, outcome.withheld = received, rejected, received - rejected

    def _write_rejected(self) -> None:
        path = self._folder / "rejected.singer"
        file = RejectedFile(self._intake, self._journal)
        if file.write(path, self._rejects):
            self._result.rejected_path = str(path)
        for name, outcome in self._result.streams.items():
            outcome.faults = file.groups(name)

    def _decide(self, judgements: dict[str, Judgement]) -> None:
        for name, judgement in judgements.items():
            self._result.streams[name].problems = judgement.problems
        if problems := [f"{name}: {problem}" for name, found in judgements.items() for problem in found.problems]:
            advice = "Correct the data or the rules, then run again."
            if all(judgement.quarantine_would_publish for judgement in judgements.values()):
                good = sum(judgement.rows.count for judgement in judgements.values())
                advice = f'To load the other {good:,}, set "on_invalid": "quarantine".'
            raise DataFailure(" ".join(problems), advice)

    def _publish(self, judgements: dict[str, Judgement]) -> None:
        self._progress.show("Publishing")
        streams = self._intake.streams
        retiring = retirements(streams, self._rejects, self._journal, self._destination, self._new_stage)
        tables = [
            CheckedTable(stream.target, publishable(stream.target, judgements[name].rows), retiring.get(name))
            for name, stream in streams.items()
        ]
        state = None if self._intake.state is UNSET else exact_json.dumps(self._intake.state)
        rejected_path = Path(self._result.rejected_path) if self._result.rejected_path else None
        publication = Publication(self._result.run_id, tables, state, rejected_path, self._journal, self._rejects)
        published = self._destination.publish(publication, interrupts.ignore)

        self._result.published, self._result.data_state, self.state = True, None, published.state
        for table, receipt in zip(tables, published.receipts, strict=True):
            outcome = self._result.streams[table.target.stream]
            outcome.loaded, outcome.duplicates, outcome.withheld = receipt.loaded, outcome.withheld - receipt.loaded, 0
            outcome.location = receipt.location
            outcome.notes += receipt.notes
