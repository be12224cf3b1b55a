"""One load, from its first record to its published tables."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from validated.base import wording
from validated.base.errors import DataFailure, Failure, InputFailure, UsageFailure
from validated.destinations.protocol import Change, Destination, Receipt, Replayed, RowsRefused
from validated.expectations.expectation import Expectation
from validated.expectations.rule import Scope
from validated.loading import advice, changes, emptying, rejected_file
from validated.loading.batch import Batch
from validated.loading.check import CheckedStream, check
from validated.loading.emptying import Emptying
from validated.loading.settings import LoadSettings
from validated.loading.tally import Tally
from validated.result import ColumnProfile, RunResult, StreamResult
from validated.runs import rule_results, run_folder
from validated.runs.memory import Memory
from validated.runs.profile import profile
from validated.tables.table import matching

MOST_REFUSALS = 10  # of one batch. Leaving rows out can expose others, such as an earlier one with the same key
MOST_WARNINGS = 10  # for one stream

log = logging.getLogger(__name__)


class Load:
    """Takes each batch through its steps. It keeps `result` true, so that after any failure the counts add up."""

    def __init__(
        self, batch: Batch, settings: LoadSettings, result: RunResult, memory: Memory, folder: Path, scratch: Path
    ) -> None:
        self.tally = Tally()
        self.checked: dict[str, CheckedStream] = {}  # of this batch, whether they passed or not
        self.failed: dict[str, list[str]] = {}  # the streams that the run publishes no more of, with their problems
        self._batch, self._settings, self._result, self._memory = batch, settings, result, memory
        self._rejected = rejected_file.RejectedFile(batch, folder, scratch, settings.show_values)
        self._advice = advice.CORRECT_IT
        self._stored_rejects = self._refusals = 0
        self._is_replay = False
        self._profiles: dict[str, Future[list[ColumnProfile]]] = {}  # made while the batch is written

    @property
    def passed(self) -> dict[str, CheckedStream]:
        return {name: one for name, one in self.checked.items() if name not in self.failed}

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Count what the block reads into the batch, also if it fails."""
        with self._step():
            try:
                yield
            finally:
                for name, stream in self._batch.streams.items():
                    self.tally.batch[name] = StreamResult(mode=stream.spec.mode, key=stream.spec.key)
                    self.tally.batch[name].count(stream.received, stream.faults.count)
                    self._result.warnings += [
                        one for one in list(stream.warnings)[:MOST_WARNINGS] if one not in self._result.warnings
                    ]

    def check(self, is_last: bool, is_replay: bool) -> None:
        """Check the streams that have anything to publish. Raises DataFailure, unless some may go on alone."""
        suites = {
            name: self._memory.recall(name, suite)
            for name in self._batch.streams
            if (suite := self._suite(name, is_last, is_replay)) is not None
        }
        failures: dict[str, str] = {}
        shows_values = self._settings.show_values
        with self._step():
            self.checked = check(self._batch, suites, failures if self._settings.publish == "each_stream" else None)
            self._profiles = {
                name: self._batch.engine.worker.submit(profile, one.seen.table(), one.seen.count, shows_values)
                for name, one in self.checked.items()
            }
            problems = {name: [failure] for name, failure in failures.items()}
            problems |= {name: self._record(name, checked) for name, checked in self.checked.items()}
            for name, checked in self.checked.items():
                self.tally.note(name, changes.notes_on_reading(checked.stream))
            rejects = {name: self._batch.streams[name].faults.rejects for name in failures}
            self._write_rejected(rejects | {name: one.checked.rejects for name, one in self.checked.items()})
        self._is_replay = is_replay
        self._decide(problems, is_last, were_checked=not failures)

    def rehearse(self, is_last: bool) -> None:
        """In a dry run: refuse what only the write would otherwise show."""
        for name, checked in self.passed.items():
            stream = checked.stream
            appends_a_file = stream.spec.mode == "append" and self._settings.destination != "postgres"
            if stream.retires and not (stream.plan.settings.allow_empty or appends_a_file):
                change = changes.change_for(checked, checked.rows, self._batch.journal, is_last)
                if emptying.is_foreseen(change, stream.table):
                    self.recover(Emptying(name, stream.table.place), is_last)

    def recover(self, refusal: Emptying | RowsRefused, is_last: bool) -> None:
        """Go on without what the destination refused, so that the rest can be published. Raises if the run must end."""
        if isinstance(refusal, Emptying):
            if self._settings.publish == "all":
                raise refusal
            return self.fail({refusal.stream: [str(refusal)]}, is_last)
        self._refusals += 1
        if self._refusals > MOST_REFUSALS:
            raise refusal.cause
        with self._step():
            again = {name: self.checked[name].refusing(failings) for name, failings in refusal.by_stream.items()}
            self.checked |= again
            problems = {name: self._record(name, checked) for name, checked in again.items()}
            self._write_rejected(
                {name: again[name].checked.rejects[-len(new) :] for name, new in refusal.by_stream.items()}
            )
        return self._decide(problems, is_last, were_checked=True)

    def fail(self, problems: Mapping[str, list[str]], is_last: bool) -> None:
        """Stop publishing some streams, and those whose rules read them. Raises DataFailure if that ends the run."""
        for name in [name for name in problems if name not in self.failed]:
            self.failed[name] = self.tally.batch[name].problems = problems[name]
            if not is_last and self._settings.publish == "each_stream":
                log.warning("%s: no longer published. %s", *map(wording.printable, [name, " ".join(problems[name])]))
        self._show()
        if self.failed and (
            self._settings.publish == "all" or (is_last and self.failed.keys() == self._batch.streams.keys())
        ):
            raise self._failure
        if readers := {name: found for name in self.passed if (found := self._reads_failed(name))}:
            self.fail(readers, is_last)

    @contextmanager
    def publishing(
        self,
        destination: Destination,
        wanted: Sequence[Change],
        states: Mapping[str, bytes],
        is_last: bool,
        replayed: Replayed | None,
    ) -> Iterator[None]:
        """Write the changes and the states. The block runs when only the commit remains."""
        names = [change.spec.stream for change in wanted]
        rejected = sum(self.checked[name].rejected for name in names)
        with destination.publishing(self._result.run_id) as transaction:
            receipts = dict(zip(names, transaction.write(wanted), strict=True))
            for name, receipt in receipts.items():
                if receipt.is_emptied and not self._batch.streams[name].plan.settings.allow_empty:
                    raise Emptying(name, receipt.location)
            are_stored = transaction.keep(states, self._rejected.public_copy(names) if rejected else None, replayed)
            yield
        self.note_published(receipts)
        if not is_last:
            self._result.checkpoints += 1
            self._result.data_state = "Nothing after the last checkpoint was published."
        self._stored_rejects += rejected if are_stored and not self._rejected.has_private_fields else 0
        if rejected and self._stored_rejects == sum(stream.rejected for stream in self._result.streams.values()):
            with suppress(OSError):
                run_folder.mark_rejects(self._rejected.path.parent, are_stored=True)

    def note_published(self, receipts: Mapping[str, Receipt]) -> None:
        self._result.published, self._result.data_state = True, None
        for name, receipt in receipts.items():
            stream, checked = self.tally.batch[name], self.checked[name]
            marks = checked.rows.count - checked.checked.rows.count  # the deletes that were written as rows
            stream.loaded, stream.deleted = receipt.loaded - marks + checked.deleted, checked.deleted
            stream.duplicates, stream.withheld = stream.withheld - stream.loaded, 0
            stream.location, stream.stored_as = receipt.location, receipt.stored_as
            self.tally.note(name, changes.notes_on(receipt, self._batch.streams[name]))
        self._show()

    def add_profiles(self) -> None:
        """Wait for the batch's profiles. One that failed is left out: by now the rows may be published."""
        profiles, self._profiles = self._profiles, {}
        for name, future in profiles.items():
            with suppress(Failure, MemoryError):
                self.tally.batch[name].profile = future.result()
        self._show()

    def next_batch(self) -> None:
        """Go on after a checkpoint."""
        self.add_profiles()
        self.checked, self._refusals = {}, 0
        self._rejected.next_batch()
        self.tally.end_batch()
        self._batch.clear()

    def finish(self) -> None:
        """Raise DataFailure if any stream failed while the others were published."""
        if self.failed:
            raise self._failure

    @property
    def _failure(self) -> DataFailure:
        problems = (f"{name}: {problem}" for name, found in self.failed.items() for problem in found)
        return DataFailure(" ".join(problems), self._advice)

    def _suite(self, name: str, is_last: bool, is_replay: bool) -> list[Expectation] | None:
        """A stream's rules for this batch, or None if it has no part in it. Only a whole run can be a quiet day."""
        stream, earlier = self._batch.streams[name], self.tally.earlier.get(name)
        if stream.has_no_columns and stream.spec.mode != "replace":
            counting = (one for one in stream.plan.suite.expectations if one.rule.counts_rows or one.is_freshness)
            return [one for one in counting if is_last] or None
        suite = stream.plan.suite.expectations
        if stream.received or (is_last and not (earlier and earlier.received)):
            # A backfill sends its old rows first.
            suite = [replace(one, is_early=True) if one.is_freshness and not is_last else one for one in suite]
            return [one for one in suite if one.rule.scope is Scope.ROW or not is_replay]
        return [one for one in suite if one.is_freshness and is_last] or ([] if stream.retires else None)

    def _record(self, name: str, checked: CheckedStream) -> list[str]:
        """Put a stream's check into the tally. Returns its problems; the limit on rejects is for the run so far."""
        stream, result = checked.stream, self.tally.batch[name]
        result.count(stream.received, checked.rejected, checked.filtered)
        locate = partial(rejected_file.places_of, self._batch.journal)
        showing = rule_results.Showing(name, self._rejected.path.parent, locate, self._settings.show_values)
        self._memory.note(name, checked.verdicts)
        written = [rule.rows_file for rule in result.validation.results]
        rule_results.record(result, stream.plan.suite.name, checked.verdicts, showing)
        if checked.refused:  # it is judged a second time
            for rule, rows_file in zip(result.validation.results, written, strict=True):
                rule.rows_file = rows_file
        else:
            rule_results.write_failing_rows(result, checked.verdicts, showing)
        total = self.tally.total(name)
        return stream.settings.problems_with(total.rejected, total.received) + checked.problems

    def _decide(self, problems: Mapping[str, list[str]], is_last: bool, were_checked: bool) -> None:
        if any(problems.values()) and not self.failed and were_checked:
            self._advice = advice.on_failed([*self.checked.values()], self.tally, self._is_replay)
        self.fail({name: found for name, found in problems.items() if found}, is_last)

    def _reads_failed(self, name: str) -> list[str]:
        failed = [alias for other in self.failed for alias in (other, self._batch.streams[other].spec.table_name)]
        read = filter(None, (matching(table, failed) for table in self._batch.streams[name].plan.suite.other_tables))
        return [f'Its rules read "{other}", which failed.' for other in read][:1]

    @contextmanager
    def _step(self) -> Iterator[None]:
        """Bring the result up to date after a block. If that stops the load, keep the records rejected on arrival."""
        try:
            yield
        except InputFailure, UsageFailure:
            with suppress(Failure, OSError):
                self._write_rejected({name: stream.faults.rejects for name, stream in self._batch.streams.items()})
            raise
        finally:
            self._show()

    def _write_rejected(self, rejects: Mapping[str, Sequence[str]]) -> None:
        if self._rejected.add(rejects):
            run_folder.mark_rejects(self._rejected.path.parent, are_stored=False)
            self._result.rejected_path = str(self._rejected.path)

    def _show(self) -> None:
        self._result.streams = self.tally.results(self._rejected.groups)
        for name, file in self._rejected.csv_files.items():
            self._result.streams[name].rejected_file = file
