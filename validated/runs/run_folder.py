"""A run's folder, and the scratch space that lasts only as long as the run."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from validated.base import durable, locks
from validated.history.store import History
from validated.result import REJECTED_FILE, is_dry, run_ids

_STAGING = ".staging"
_STORED = ".rejects-are-stored"


def new_id(command: str) -> str:
    """Make an id that sorts by time. Its hexadecimal part is the fraction of the second."""
    now = datetime.now(UTC)
    suffix = "" if command == "load" else f"-{command}"
    return f"{now:%Y%m%dT%H%M%S}-{now.microsecond * 0x10000 // 1_000_000:04x}{suffix}"


def create(runs_path: Path, command: str) -> Path:
    runs_path.mkdir(parents=True, exist_ok=True)
    while True:
        folder = runs_path / new_id(command)
        with suppress(FileExistsError):
            folder.mkdir()
            return folder


def mark_rejects(folder: Path, are_stored: bool) -> None:
    """Note whether the destination has all that the run's rejected.singer holds, so that the run may be pruned."""
    if are_stored:
        (folder / _STORED).touch()
    else:
        (folder / _STORED).unlink(missing_ok=True)


def prune(history: History, latest: Path, keep: int) -> None:
    """Delete the oldest runs of a job. A step's run goes with its pipeline's, so that their links hold."""
    if latest.name not in history.runs:  # a dry run
        for name in list(filter(is_dry, run_ids(latest.parent)))[:-keep]:
            shutil.rmtree(latest.parent / name, ignore_errors=True)
        return
    command, job = history.runs[latest.name].job
    own = [
        run
        for run in history.runs.values()
        if run.part_of not in history.runs and run.job in ((command, job), (command, ""))
    ]
    for run in own[:-keep]:
        family = [run, *(step for step in history.runs.values() if step.part_of == run.run_id)]
        if run.run_id != latest.name and not any(
            one.seconds is None or _holds_only_copy(latest.parent, one.run_id) for one in family
        ):
            for one in family:
                shutil.rmtree(latest.parent / one.run_id, ignore_errors=True)
                history.forget(one.run_id)


def _holds_only_copy(runs_path: Path, run_id: str) -> bool:
    return _has(f"{runs_path}/{run_id}", REJECTED_FILE) and not _has(f"{runs_path}/{run_id}", _STORED)


def _has(folder: str, name: str) -> bool:
    return os.access(f"{folder}/{name}", os.F_OK)


def is_running(runs_path: Path, run_id: str) -> bool:
    try:
        with locks.locked(runs_path / _STAGING), locks.locked(runs_path / _STAGING / run_id, wait=False):
            return False
    except OSError as error:
        return isinstance(error, BlockingIOError)


@contextmanager
def scratch(run_folder: Path) -> Iterator[Path]:
    """Make a scratch folder beside the runs, since /tmp is often memory. Its lock shows that it is in use."""
    root = run_folder.parent / _STAGING
    root.mkdir(exist_ok=True)
    folder = root / run_folder.name
    with ExitStack() as stack:
        with locks.locked(root):
            for other in root.iterdir():
                with suppress(OSError), locks.locked(other, wait=False):
                    shutil.rmtree(other)
            folder.mkdir(mode=0o700)
            stack.enter_context(locks.locked(folder))
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        stack.enter_context(durable.blaming(run_folder.parent))
        yield folder
