"""The frame around a run: whatever happens inside, it ends as a result file, a summary and an exit code."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from validated import durable, interrupts, run_folder, wording
from validated.errors import DestinationFailure, Failure, UsageFailure, disk_failure
from validated.report import terminal
from validated.result import RunResult


class Recording:
    def __init__(self, copy_path: Path | None) -> None:
        self.result = RunResult(run_id=run_folder.new_id(), started_at=datetime.now(UTC).isoformat())
        self._started = time.monotonic()
        self._folder: Path | None = None
        self._copy_path: Path | None = None
        if copy_path:
            with self.catching_failures():
                self._copy_path = _cleared(copy_path)
            if self.result.error:
                raise SystemExit(self.finish())

    def keep_in(self, folder: Path) -> Path:
        self._folder, self.result.run_id = folder, folder.name
        return folder

    @contextmanager
    def catching_failures(self) -> Iterator[None]:
        interrupts.catch()
        try:
            yield
            interrupts.ignore()
        except (Exception, KeyboardInterrupt) as error:
            interrupts.ignore()
            self.result.fail(interrupts.failure() or as_failure(error))
            if isinstance(error, Failure) and error.data_state:
                self.result.data_state = error.data_state

    def finish(self) -> int:
        self.result.seconds = round(time.monotonic() - self._started, 3)
        try:
            if self._folder:
                durable.replace(self._folder / "result.json", [self.result.encode()])
        except OSError as error:
            self._could_not_save(error)
        try:
            if self._copy_path:
                self._copy_path.write_bytes(self.result.encode())
        except OSError as error:
            self._could_not_save(error)
        terminal.summarise(self.result)
        return self.result.exit_code

    def _could_not_save(self, error: OSError) -> None:
        # The exit code stays: it tells the caller what became of the data.
        self.result.warnings.append(f"The result could not be saved. {disk_failure(error).problem}")


def as_failure(error: BaseException) -> Failure:
    if isinstance(error, Failure):
        return error
    if isinstance(error, OSError):
        return disk_failure(error)
    if isinstance(error, MemoryError):
        return DestinationFailure("The run ran out of memory.", "Give it more, then run again.")
    if os.environ.get("VALIDATED_DEBUG"):
        raise error
    return DestinationFailure(
        f"An internal error stopped the run: {type(error).__name__}: {wording.shorten(str(error), 300)}.",
        "Please report it, with the traceback that VALIDATED_DEBUG=1 gives.",
    )


def _cleared(path: Path) -> Path:
    """Emptied first, so that a killed run does not leave an earlier run's result standing."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"")
    except OSError as error:
        raise UsageFailure(f"Cannot write the result to {path}: {error.strerror}.", "Check --result.") from None
    return path
