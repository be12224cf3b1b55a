"""A run's result, from its start until it is saved with its pages."""

import os
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from msgspec import structs

from validated.base import config, durable, locks
from validated.base.errors import Failure, UsageFailure, as_failure
from validated.base.masking import masked
from validated.base.settings import RunSettings
from validated.history import store
from validated.report import site
from validated.result import DRY, RESULT_FILE, RunResult
from validated.runs import run_folder
from validated.runs.memory import Memory
lazy from validated.report import notify

PIPELINE_VARIABLE = "VALIDATED_PIPELINE_RUN"  # a step's process has its pipeline's run here

Source = str | os.PathLike[str] | Mapping[str, Any]
_MADE_UP = re.compile(
    r"[0-9a-f]{8}-?[0-9a-f]{4}-?[0-9a-f]{4}|^(ENV|\d*|stdin|tmp\.?\w{8,10})$"
)  # as by Meltano or a shell


class Recording:
    def __init__(self, command: str) -> None:
        self.result = new_result(command)
        self.memory = Memory(command=command)
        self.configs: Sequence[Source] = ()  # they name the job, and say where a run goes that they do not let start
        self._started = time.monotonic()
        self._folder: Path | None = None
        self._settings = RunSettings()
        self._copy_path: Path | None = None
        self._running = ExitStack()

    def copy_to(self, path: Path | None) -> None:
        """Also save the result here. The file is emptied now, so that a killed run leaves no earlier result in it."""
        try:
            if path:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(b"")
                self._copy_path = path.absolute()
        except OSError as error:
            raise UsageFailure(f"Cannot write the result to {path}: {error.strerror}.", "Check --result.") from None

    def begin(self, settings: RunSettings, last_resort: str = "", place_id: Callable[[], str] = str) -> Path:
        """Make the run's folder, and recall its job's earlier runs.

        `last_resort` names a job that has no name. Unrelated runs may share it, so only those of one place count.
        """
        self._settings, result = settings, self.result
        stems = (job_named_after(source) for source in self.configs if not isinstance(source, Mapping))
        named = next((stem for stem in stems if not _MADE_UP.search(stem)), None)
        name = settings.job or getattr(settings, "state_id", None) or named
        result.job, result.place_id = (name, "") if name else (last_resort or result.command, place_id())
        result.part_of = os.environ.get(PIPELINE_VARIABLE)
        kind = DRY if result.is_dry_run else result.command
        self._folder = folder = run_folder.create(config.path(settings.runs_path), kind)
        result.run_id = folder.name
        with suppress(OSError):  # the pages must not decide what becomes of the data
            self._announce(folder)
        return folder

    def fail(self, error: BaseException) -> None:
        self.result.fail(as_failure(error, self._settings.show_values))

    def finish(self) -> RunResult:
        """Save the result and its pages, and post a notice."""
        with self._running:
            if not self._folder:
                self._begin_anyway()
            with self._trying_to_save("drift"):
                if self._settings.drift:
                    self.memory.compare(self.result)
            result = self.result = self.result.masked()
            result.seconds, result.success = round(time.monotonic() - self._started, 3), not result.exit_code
            if self._settings.notify_url and not result.is_dry_run:
                result.warnings += notify.post(self._settings, result)
            if self._folder:
                self._save(self._folder)
        with self._trying_to_save("result"):
            if self._copy_path:
                self._copy_path.write_bytes(result.encode())
        return result

    def _announce(self, folder: Path) -> None:
        """Put the run on the index now, in case it is killed. It holds a file for as long as it lives."""
        started = folder / store.STARTED
        with locks.locked(folder.parent):
            started.write_bytes(self.result.masked().encode())
            self._running.enter_context(locks.locked(started))
        with site.updating(folder.parent) as history:
            self.memory.pasts.extend(history.pasts(store.lineage_of(self.result.masked())).values())

    def _begin_anyway(self) -> None:
        """Give a run whose config is wrong its place in the history, as far as that config can be read."""
        given: dict[str, Any] = {}
        is_read = False
        for source in self.configs:
            with suppress(Failure, AttributeError):
                given |= source if isinstance(source, Mapping) else config.read_document(Path(source), "config")
                is_read = True
        settings = RunSettings(keep_runs=1 << 30)
        for key, value in ({"job": given.get("state_id")} | given).items():
            with suppress(Failure):
                if key in RunSettings.__struct_fields__:
                    one = config.convert(config.of_source({key: value}), RunSettings, "the config")
                    settings = structs.replace(settings, **{key: getattr(one, key)})
        self._settings = settings
        is_placed = settings.runs_path != "runs" or given.get("runs_path", "runs") == "runs"
        if is_placed and (is_read or (self.configs and Path(settings.runs_path).is_dir())):
            with suppress(OSError):
                self.begin(settings, str(given.get("destination") or ""))

    def _save(self, folder: Path) -> None:
        self.result.report_path = str(folder / site.REPORT)
        with self._trying_to_save("result"):
            durable.replace(folder / RESULT_FILE, [self.result.encode()])
            (folder / store.STARTED).unlink(missing_ok=True)
        with self._trying_to_save("report"), site.updating(folder.parent) as history:
            self.memory.keep(self.result, history, self._settings.show_values)
            run_folder.prune(history, folder, self._settings.keep_runs)
            site.draw(history, folder, self.result)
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


def job_named_after(path: str | os.PathLike[str]) -> str:
    """A file's stem. A URL that was given by mistake is masked first, since its stem would no longer look like one."""
    return Path(masked(os.fspath(path))).stem
