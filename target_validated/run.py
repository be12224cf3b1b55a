"""A load whose records come as Singer messages. For each batch that `read` gives, call `check` and `publishing`."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from hashlib import sha256
from pathlib import Path

from target_validated import deleted_keys
from target_validated.block import Block
from target_validated.checkpoints import Checkpoints
from target_validated.forward import Forward
from target_validated.held import Held, values_path
from target_validated.holding import Holding
from target_validated.intake import Intake
from target_validated.read_ahead import ReadAhead
from target_validated.replay import Replay
from target_validated.resuming import Resuming
from target_validated.settings import Settings
from target_validated.source import GRACE_SECONDS, LineTooLong, of_bytes, open_source
from target_validated.tap_log import TapLog
from target_validated.unpublished import UnpublishedValues
from target_validated.workers import Workers
from validated import plugins
from validated.base import limits
from validated.base.errors import DataFailure, InputFailure, UsageFailure
from validated.destinations.opening import address, open_destination
from validated.destinations.protocol import Change, Destination, RowsRefused, StoredTable, TableSpec
from validated.engines.duckdb import DuckDB
from validated.expectations.parameters import Parameters
from validated.files.records import Records
from validated.loading import freshness
from validated.loading.batch import Batch
from validated.loading.changes import change_for
from validated.loading.check import CheckedStream
from validated.loading.emptying import Emptying
from validated.loading.load import Load
from validated.loading.plans import StreamPlans
from validated.runs import run_folder
from validated.runs.recording import Recording
lazy from target_validated import corrections

FIRST_BLOCK_SECONDS = 0.1
DRAIN_SECONDS = 1  # a tap that we did not start may go on for ever
WOULD_REPEAT = "It passed, but the tap's state has no bookmark for it alone, so its rows would be appended twice."

# Given the file of the stored state and an engine that lasts the run, it gives whole lines and the rows of files.
LocalTap = Callable[[Path | None, DuckDB], Generator[bytes | Records]]


class Run:
    def __init__(
        self,
        settings: Settings,
        params: Sequence[str],
        replay: Replay | None,
        recording: Recording,
        stack: ExitStack,
        only_stream: str | None = None,
    ) -> None:
        """Begin a run. `only_stream` is for a caller that chooses the stream, so that no other can be missing."""
        recording.memory = replace(recording.memory, expects_all=only_stream is None)
        folder = recording.begin(settings, settings.destination or "", partial(_place_id, settings, only_stream))
        result = recording.result
        plugins.load(settings.plugins)
        self.state: bytes | None = None  # after a publish: what may be printed
        self.warnings = result.warnings
        self.is_last = False  # whether the input has ended
        self._settings, self._replay, self._folder, self._result, self._stack = settings, replay, folder, result, stack
        self._plans = StreamPlans(settings.streams, Parameters.of(settings.parameters, params))
        self._scratch = stack.enter_context(run_folder.scratch(folder))
        self._batch = stack.enter_context(closing(Batch(settings, self._plans, self._claim, self._scratch)))
        self._load = Load(self._batch, settings, result, recording.memory, folder, self._scratch)
        stack.callback(self._load.add_profiles)
        checkpoint = None if replay or result.is_dry_run else settings.checkpoint
        self._holding = None
        if not (replay or settings.destination == "singer"):
            files = Held(settings, self._plans, folder, result.is_dry_run)
            self._holding = Holding(files, self._batch, self._load.tally, result.warnings)
        self._intake = Intake(self._batch, self._holding, cuts_at_states=checkpoint is not None)
        self._checkpoints = Checkpoints(checkpoint, self._intake, self._scratch)
        self._resuming = Resuming(settings.state_id, self._scratch)
        self._retired: dict[str, int | None] = {}
        self._stale: DataFailure | None = None  # of a stream that never arrived
        self._is_input_whole = False
        self._is_our_tap = True  # so that the end of its messages proves its finish

    def open(self, input_path: Path | None, tap: Sequence[str]) -> None:
        """Open the destination and the input. A tap that we start gets the stored state."""
        if not tap:
            self._start_reading(input_path, ())
        self._open_destination()
        if tap:
            state = self._resuming.path
            self._start_reading(None, [*tap, *(["--state", str(state)] if state else [])])

    def open_replay(self, path: Path) -> None:
        if corrections.is_workbook_at(path):
            self.open_here(lambda _, engine: corrections.lines(path, engine))
            self._is_our_tap = False
        else:
            self.open(path, ())

    def open_here(self, tap: LocalTap) -> None:
        """Open the destination, and take the messages of a tap that runs in this thread."""
        self._open_destination()
        (folder := self._scratch / "tap").mkdir()
        engine = self._stack.enter_context(closing(DuckDB(folder)))
        self._blocks = self._local_blocks(self._stack.enter_context(closing(tap(self._resuming.path, engine))))
        if self._holding:
            self._stack.callback(self._note_held, self._holding)

    def read(self, show_progress: Callable[[int], None] = lambda records: None) -> Iterator[None]:
        """Read the input, and pause at the end of each batch."""
        ends = self._checkpoints.ends(self._showing(show_progress))
        while not self.is_last:
            with self._load.reading():
                self._read_batch(ends)
            yield
            if not self.is_last:
                self._load.next_batch()
        self._load.finish()
        if self._stale:
            raise self._stale

    def check(self) -> None:
        self._load.check(self.is_last, is_replay=self._replay is not None)
        if self._result.is_dry_run:
            self._load.rehearse(self.is_last)
        if self.is_last and not self._replay:
            try:
                freshness.require_of_absent(self._plans.absent, self._outlet.claim, self._batch.engine)
            except DataFailure as failure:
                if self._settings.publish == "all":
                    raise
                self._stale = failure

    @contextmanager
    def publishing(self) -> Iterator[None]:
        """Publish the streams that passed. The block runs just before the step that cannot be undone."""
        if isinstance(outlet := self._outlet, Forward):
            outlet.prepare(self._batch, self._load.checked)
            yield
            receipts, state = outlet.send()
            self._load.note_published(receipts)
            self.state = None if self._replay else state
            return
        while True:
            state = self._next_state()
            changes = [self._change(checked, outlet) for checked in self._load.passed.values()]
            states = self._replay.states if self._replay else self._resuming.to_store(state)
            for checked in self._load.passed.values():
                states = states | deleted_keys.to_store(checked, outlet, self._result.run_id)
            replayed = self._replay.replayed(self._load.passed, self._batch.journal) if self._replay else None
            try:
                with self._load.publishing(outlet, changes, states, self.is_last, replayed):
                    yield
                break
            except (Emptying, RowsRefused) as refusal:
                self._load.recover(refusal, self.is_last)
        self.state = self._resuming.note_stored(state)
        if self._holding:
            self._holding.release(self._load.passed, self._load.failed, self._intake.next_line - 1, self.is_last)
        if replayed:
            for change in changes:
                path = values_path(self._settings, self._folder.parent, change.spec)
                with closing(UnpublishedValues(path)) as values:
                    values.forget(self._load.passed[change.spec.stream], change.rows, replayed.origins)

    def _open_destination(self) -> None:
        if self._settings.destination == "singer":
            self._outlet: Destination | Forward = Forward(self._settings.forward_to, self._scratch)
        else:
            self._outlet = self._stack.enter_context(
                closing(open_destination(self._settings, self._scratch, self._result.is_dry_run))
            )
            self._resuming.claim(self._outlet)

    def _local_blocks(self, messages: Iterable[bytes | Records]) -> Iterator[Block]:
        for message in messages:
            texts: Iterable[bytes]
            if isinstance(message, Records):
                self._load.tally.note(message.stream, message.files.cells.survey.notes)
                is_direct = self._batch.streams[message.stream].takes_tables and not self._needs_lines
                texts = self._intake.take_table(message) if is_direct else message.lines()
            else:
                texts = [message]
            for block in self._as_replayed(block for text in texts for block in of_bytes(text).blocks()):
                if self._holding:
                    self._holding.files.keep(block)
                yield block

    @property
    def _needs_lines(self) -> bool:
        return self._settings.checkpoint is not None or self._settings.destination == "singer"

    def _as_replayed(self, blocks: Iterator[Block]) -> Iterator[Block]:
        return map(Block.of, self._replay.blocks(block.lines for block in blocks)) if self._replay else blocks

    def _start_reading(self, path: Path | None, tap: Sequence[str]) -> None:
        self._stack.callback(self._keep_tap_log, log := TapLog(tap))
        self._source = self._stack.enter_context(open_source(path, tap, log))
        held = self._holding.files if self._holding else None
        self._ahead = ReadAhead(
            self._as_replayed(self._source.blocks()),
            keep=held.keep if held else lambda block: None,
            is_needed=lambda: held is not None and (held.has_feeds or self._settings.checkpoint is not None),
        )
        self._blocks, self._is_our_tap = self._ahead.blocks(self._checkpoints.patience), bool(tap)
        if not (self._replay or self._settings.checkpoint):
            self._blocks = self._stack.enter_context(closing(Workers(self._batch, self._intake, self._source))).sift(
                self._blocks
            )
        if self._holding:
            self._stack.callback(self._hold_the_rest, self._holding)

    def _keep_tap_log(self, log: TapLog) -> None:
        """Keep the end of the log of a tap whose input broke off. It may quote records."""
        if self._settings.show_values and not self._is_input_whole:
            self._result.tap_log = log.tail() or None

    def _hold_the_rest(self, holding: Holding) -> None:
        """Before the input is closed, hold what a change feed's tap has sent already."""
        if self._source.tap:
            self._source.tap.terminate()
        seconds = GRACE_SECONDS if self._source.tap else DRAIN_SECONDS if self._source.pipe is not None else None
        self._ahead.drain(FIRST_BLOCK_SECONDS)
        self._ahead.drain(seconds if holding.files.has_feeds else 0)
        self._note_held(holding)

    def _note_held(self, holding: Holding) -> None:
        if folders := holding.close():
            self._result.held_path = str(folders[0] if len(folders) == 1 else folders[0].parent)

    def _showing(self, show_progress: Callable[[int], None]) -> Iterator[Block]:
        for block in self._blocks:
            yield block
            show_progress(self._intake.received + sum(one.received for one in self._load.tally.earlier.values()))

    def _read_batch(self, ends: Iterator[None]) -> None:
        intake, self.is_last = self._intake, True
        try:
            self.is_last = next(ends, True) is True
        except LineTooLong:
            problem = f"Line {intake.next_line:,} is {limits.OVER_THE_LINE_LIMIT}."
            raise InputFailure(problem, "Have the tap split that record.") from None
        finally:
            self._batch.flush()
            self._result.warnings += intake.warnings() if self.is_last else []
        if self.is_last:
            self._account_for_input()
            self._is_input_whole = True
        else:
            self._plans.refuse_misspelt(has_ended=False)
        for name, stream in self._batch.streams.items():
            whole = intake.finish.retiring_version(name, has_ended=self.is_last)
            stream.retires, self._retired[name] = whole not in (None, self._retired.get(name)), whole
            stream.version = whole if stream.retires else intake.finish.version(name)

    def _account_for_input(self) -> None:
        """Refuse an input that is not whole, or that lacks what the config names. Warn of lesser doubts."""
        replay, finish, streams, result = self._replay, self._intake.finish, self._batch.streams, self._result
        self._intake.end(from_our_tap=self._is_our_tap)
        if self._settings.unfinished_tap == "fail":
            finish.require([name for name, stream in streams.items() if stream.spec.mode == "replace"])
        result.warnings += replay.warnings(self._folder.parent) if replay else finish.warnings(streams)
        result.warnings += self._plans.account_for_absent(streams, expect_all=not replay)
        applied = {name for stream in streams.values() for name in stream.selection.applied}
        result.warnings += [] if replay else self._plans.account_for_unapplied(applied)

    def _next_state(self) -> bytes | None:
        """The state that goes with the streams that passed."""
        appended = [name for name, one in self._load.passed.items() if one.stream.spec.mode == "append"]
        state, repeated = self._resuming.after(self._intake.state, self._batch.streams, self._load.failed, appended)
        self._load.fail({name: [WOULD_REPEAT] for name in repeated}, self.is_last)
        return self._next_state() if repeated else state

    def _claim(self, spec: TableSpec) -> StoredTable:
        table = self._outlet.claim(self._replay.spec(spec) if self._replay else spec)
        if not self._result.published:
            self._result.data_state = self._outlet.unchanged
        return table

    def _change(self, checked: CheckedStream, destination: Destination) -> Change:
        rows, journal = checked.rows, self._batch.journal
        if self._replay:
            rows, notes = self._replay.new_rows(checked, destination, journal)
            self._load.tally.note(checked.stream.spec.stream, notes)
        return change_for(checked, rows, journal, self.is_last)


def _place_id(settings: Settings, only_stream: str | None) -> str:
    """A digest of where a load goes: its folder, schema or target, and the tables that it names."""
    with suppress(UsageFailure):  # opening the destination will say what is wrong
        home = settings.forward_to or address(settings, TableSpec(only_stream or "", None, "append", []))[0]
        tables = sorted((name, stream.table) for name, stream in settings.streams.items() if stream.table)
        return sha256(ascii((home, settings.file_name, tables, only_stream)).encode()).hexdigest()[:12]
    return ""
