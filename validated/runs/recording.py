"""A run's result, from its start until it is saved with its pages."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from validated.base import config, durable
from validated.base.errors import UsageFailure, as_failure
from validated.base.settings import RunSettings
from validated.result import RunResult
from validated.runs import run_folder


class Recording:
    def __init__(self, command: str) -> None:
        self.result = new_result(command)
        self._started = time.monotonic()
        self._folder: Path | None = None
        self._settings = RunSettings()
        self._copy_path: Path | None = None

    def copy_to(self, path: Path | None) -> None:
        """Also save the result here. The file is emptied now, so that a killed run leaves no earlier result in it."""
        try:
            if path:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(b"")
                self._copy_path = path.absolute()
        except OSError as error:
            raise UsageFailure(f"Cannot write the result to {path}: {error.strerror}.", "Check --result.") from None

    def begin(self, settings: RunSettings) -> Path:
        """Make the run's folder."""
        self._settings = settings
        self._folder = run_folder.create(config.path(settings.runs_path), self.result.command)
        self.result.run_id = self._folder.name
        return self._folder

    def fail(self, error: BaseException) -> None:
        self.result.fail(as_failure(error, self._settings.show_values))

    def finish(self) -> RunResult:
        """Save the result and its pages, and post a failure."""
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
        return result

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
