"""One load, from its first record to its published tables."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from validated.base import wording
from validated.base.errors import DataFailure, Failure, InputFailure, UsageFailure
from validated.destinations.protocol import Change, Destination, Receipt
from validated.loading import changes, rejected_file
from validated.loading.batch import Batch
from validated.loading.check import CheckedStream, check
from validated.loading.settings import LoadSettings
from validated.result import RunResult, StreamResult
from validated.runs import rule_results, run_folder


class Load:
    """Takes a batch through its steps. It keeps `result` true, so that a failure anywhere leaves counts that add up."""

    def __init__(self, batch: Batch, settings: LoadSettings, result: RunResult, folder: Path, scratch: Path) -> None:
        self._batch = batch
        self._settings = settings
        self._result = result
        self._folder = folder
        self._public_rejects = scratch / "public-rejects"
        self._has_private_rejects = False

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Count what the block reads into the batch, also if it fails."""
        with self._keeping_early_rejects():
            try:
                yield
            finally:
                for name, stream in self._batch.streams.items():
                    self._result.streams[name] = StreamResult(mode=stream.spec.mode, key=stream.spec.key)
                    self._result.streams[name].count(stream.received, stream.faults.count)
                    self._result.warnings += stream.table.warnings

    def check(self, is_replay: bool = False) -> dict[str, CheckedStream]:
        """Check every stream, and raise DataFailure unless all may be published. A replay skips whole-table rules."""
        with self._keeping_early_rejects():
            streams = check(self._batch, self._settings, per_row_only=is_replay)
        for name, checked in streams.items():
            self._record(self._result.streams[name], checked)
        self._write_rejected({name: one.checked.rejects for name, one in streams.items()})
        self._decide(list(streams.values()), is_replay)
        return streams

    @contextmanager
    def publishing(
        self, destination: Destination, wanted: Sequence[Change], states: Mapping[str, bytes]
    ) -> Iterator[None]:
        """Write the changes and the states. The block runs when only the commit remains."""
        rejected = self._public_rejects if self._result.rejected_path else None
        with destination.publishing(self._result.run_id) as transaction:
            receipts = dict(zip((change.spec.stream for change in wanted), transaction.write(wanted), strict=True))
            for name, receipt in receipts.items():
                if not self._batch.streams[name].plan.settings.allow_empty:
                    changes.refuse_emptying(receipt)
            are_rejects_stored = transaction.keep(states, rejected)
            yield
        self.note_published(receipts)
        if rejected and are_rejects_stored and not self._has_private_rejects:
            with suppress(OSError):
                run_folder.mark_rejects_as_stored(self._folder)

    def note_published(self, receipts: Mapping[str, Receipt]) -> None:
        self._result.published, self._result.data_state = True, None
        for name, receipt in receipts.items():
            stream = self._result.streams[name]
            stream.loaded, stream.duplicates, stream.withheld = receipt.loaded, stream.withheld - receipt.loaded, 0
            stream.location = receipt.location
            stream.notes += changes.notes_on(receipt, self._settings.hard_delete)

    def _record(self, result: StreamResult, checked: CheckedStream) -> None:
        stream, seen, settings = checked.stream, checked.seen, checked.stream.settings
        result.count(stream.received, checked.rejected, checked.filtered)
        locate = partial(rejected_file.place_of, self._batch.journal)
        name = stream.plan.suite.name
        rule_results.record(result, name, checked.verdicts, seen.table(), seen.count, locate, settings.show_values)
        result.problems = settings.problems_with(checked.rejected, stream.received) + checked.problems
        if dropped := stream.with_dropped_fields:
            result.notes.append(f"Dropped undeclared fields from {wording.count(dropped, 'record')}.")

    def _decide(self, streams: list[CheckedStream], is_replay: bool) -> None:
        if problems := [f"{name}: {problem}" for name, one in self._result.streams.items() for problem in one.problems]:
            advice = "Correct the data or the rules, then run again."
            if not any(
                one.problems or one.stream.settings.is_over_limit(one.rejected, one.stream.received) for one in streams
            ):
                good = sum(one.checked.rows.count for one in streams)
                advice = f'To load the other {good:,}, set "on_invalid": "quarantine".'
            elif is_replay:
                advice = 'Correct the rest, or set "on_invalid": "quarantine" and "max_rejected_percent": 100.'
            raise DataFailure(" ".join(problems), advice)

    @contextmanager
    def _keeping_early_rejects(self) -> Iterator[None]:
        """If the block stops the load, write out the records that were rejected as they arrived."""
        try:
            yield
        except (InputFailure, UsageFailure):
            with suppress(Failure, OSError):
                self._write_rejected({name: stream.faults.rejects for name, stream in self._batch.streams.items()})
            raise

    def _write_rejected(self, rejects: Mapping[str, Sequence[str]]) -> None:
        path = self._folder / "rejected.singer"
        file = rejected_file.RejectedFile(self._batch, self._result.run_id, self._settings)
        if file.write(path, self._public_rejects, rejects):
            self._result.rejected_path = str(path)
        self._has_private_rejects = file.has_private_fields
        for name, stream in self._result.streams.items():
            stream.faults = file.groups[name].largest_first
