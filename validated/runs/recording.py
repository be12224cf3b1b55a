"""The frame around a run: whatever happens inside, it ends as a result file, a report, a summary and an exit code."""

import gc
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from validated.base import config, durable, signals
from validated.base.errors import UsageFailure, as_failure
from validated.base.settings import RunSettings
from validated.report import terminal
from validated.result import RunResult
from validated.runs import run_folder


class Recording:
    def __init__(self, command: str, copy_path: Path | None) -> None:
        gc.set_threshold(100_000)  # records make no cycles, and looking for them costs a fifth of a run
        self.result = new_result(command)
        self._started = time.monotonic()
        self._folder: Path | None = None
        self._settings = RunSettings()
        self._copy_path: Path | None = None
        if copy_path:
            with self.catching_failures():
                self._copy_path = _cleared(copy_path)
            if self.result.error:
                raise SystemExit(self.finish())

    def begin(self, settings: RunSettings) -> Path:
        """Returns the run's folder."""
        self._settings = settings
        self._folder = run_folder.create(config.path(settings.runs_path), self.result.command)
        self.result.run_id = self._folder.name
        return self._folder

    @contextmanager
    def catching_failures(self) -> Iterator[None]:
        signals.catch()
        try:
            yield
            signals.ignore()
        except (Exception, KeyboardInterrupt) as error:
            signals.ignore()
            self.result.fail(signals.failure() or as_failure(error, self._settings.show_values))

    def finish(self) -> int:
        result = self.result = self.result.masked()
        result.seconds, result.success = round(time.monotonic() - self._started, 3), not result.exit_code
        if self._settings.notify_url and not result.success:
            from validated.report import notify

            result.warnings += notify.post(self._settings.notify_url, result)
        if self._folder:
            self._save(self._folder)
        with self._trying_to_save("result"):
            if self._copy_path:
                self._copy_path.write_bytes(result.encode())
        terminal.summarise(result)
        return result.exit_code

    def _save(self, folder: Path) -> None:
        from validated.report import site

        self.result.report_path = str(folder / site.REPORT)
        with self._trying_to_save("result"):
            durable.replace(folder / "result.json", [self.result.encode()])
        with self._trying_to_save("report"):
            run_folder.prune(folder, self._settings.keep_runs)
            site.add(folder, self.result)
        if not (folder / site.REPORT).exists():
            self.result.report_path = None

    @contextmanager
    def _trying_to_save(self, what: str) -> Iterator[None]:
        # The exit code stays: it tells the caller what became of the data.
        try:
            yield
        except Exception as error:
            self.result.warnings.append(f"The {what} could not be saved. {as_failure(error).problem}")


def new_result(command: str) -> RunResult:
    return RunResult(run_id=run_folder.new_id(command), started_at=datetime.now(UTC).isoformat(), command=command)


def _cleared(path: Path) -> Path:
    """Emptied first, so that a killed run does not leave an earlier run's result standing."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"")
    except OSError as error:
        raise UsageFailure(f"Cannot write the result to {path}: {error.strerror}.", "Check --result.") from None
    return path.absolute()
