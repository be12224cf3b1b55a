"""A load whose records come as Singer messages. Call a Run's public methods in their order."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path

from target_validated.forward import Forward
from target_validated.intake import Intake
from target_validated.replay import Replay
from target_validated.settings import Settings
from target_validated.source import Source, open_source
from validated import plugins
from validated.destinations.opening import open_destination
from validated.destinations.protocol import Change, Destination, StoredTable, TableSpec
from validated.expectations.parameters import Parameters
from validated.loading import freshness
from validated.loading.batch import Batch
from validated.loading.changes import change_for
from validated.loading.check import CheckedStream
from validated.loading.load import Load
from validated.loading.plans import StreamPlans
from validated.result import RunResult
from validated.runs import run_folder


class Run:
    def __init__(
        self,
        settings: Settings,
        params: Sequence[str],
        replay: Replay | None,
        folder: Path,
        result: RunResult,
        stack: ExitStack,
    ) -> None:
        plugins.load(settings.plugins)
        self.state: bytes | None = None  # set once it may be printed
        self._settings, self._replay, self._folder, self._result = settings, replay, folder, result
        self._plans = StreamPlans(settings.streams, Parameters.of(settings.parameters, params))
        self._scratch = stack.enter_context(run_folder.scratch(folder))
        self._outlet: Destination | Forward = (
            Forward(settings.forward_to, self._scratch)
            if settings.destination == "singer"
            else stack.enter_context(closing(open_destination(settings, self._scratch)))
        )
        self._batch = stack.enter_context(closing(Batch(settings, self._plans, self._claim, self._scratch)))
        self._load = Load(self._batch, settings, result, folder, self._scratch)
        self._intake = Intake(self._batch)
        self._checked: dict[str, CheckedStream] = {}

    def open(self, input_path: Path | None, tap: Sequence[str]) -> AbstractContextManager[Source]:
        """Open the input. A tap that we start gets the stored state."""
        if self._settings.state_id and not isinstance(self._outlet, Forward):
            self._outlet.claim_state(self._settings.state_id)
            stored, path = self._outlet.state(self._settings.state_id), (self._scratch / "state.json").absolute()
            if tap and stored and stored != b"{}":  # that one was cleared
                path.write_bytes(stored)
                tap = [*tap, "--state", str(path)]
        return open_source(input_path, tap)

    def read(self, source: Source, show_progress: Callable[[int], None] = lambda records: None) -> None:
        replay, finish, streams, result = self._replay, self._intake.finish, self._batch.streams, self._result
        with self._load.reading():
            try:
                self._intake.read(
                    replay.blocks(source) if replay else source.blocks(), source.is_our_tap, show_progress
                )
            finally:
                result.warnings += self._intake.warnings()
            if self._settings.unfinished_tap == "fail":
                finish.require([name for name, stream in streams.items() if stream.spec.mode == "replace"])
            for name, stream in streams.items():
                stream.retiring_version = finish.retiring_version(name)
            result.warnings += replay.warnings(self._folder.parent) if replay else finish.warnings(streams)
            result.warnings += self._plans.account_for_absent(streams, expect_all=not replay)
            applied = {name for stream in streams.values() for name in stream.selection.applied}
            result.warnings += [] if replay else self._plans.account_for_unapplied(applied)

    def check(self) -> None:
        self._checked = self._load.check(is_replay=self._replay is not None)
        if not self._replay:
            freshness.require_of_absent(self._plans.absent, self._outlet.claim, self._batch.engine)

    @contextmanager
    def publishing(self) -> Iterator[None]:
        """Publish the checked rows. The block runs just before the step that cannot be undone."""
        state, outlet = self._intake.state, self._outlet
        if isinstance(outlet, Forward):
            outlet.prepare(self._batch, self._checked)
            yield
            receipts, state = outlet.send()
            self._load.note_published(receipts)
        else:
            changes = [self._change(checked, outlet) for checked in self._checked.values()]
            state_id = self._settings.state_id
            states = self._replay.states if self._replay else {state_id: state} if state_id and state else {}
            with self._load.publishing(outlet, changes, states):
                yield
        self.state = None if self._replay else state

    def _claim(self, spec: TableSpec) -> StoredTable:
        table = self._outlet.claim(self._replay.spec(spec) if self._replay else spec)
        self._result.data_state = self._outlet.unchanged
        return table

    def _change(self, checked: CheckedStream, destination: Destination) -> Change:
        rows, journal = checked.checked.rows, self._batch.journal
        notes: list[str] = []
        if self._replay:
            rows, notes = self._replay.new_rows(checked.stream.table, rows, destination, journal)
        change, more = change_for(checked, rows, journal, self._settings.hard_delete)
        self._result.streams[change.spec.stream].notes += notes + more
        return change
