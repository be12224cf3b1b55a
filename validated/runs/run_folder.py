"""A run's folder, and the scratch space that lasts only as long as the run."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from validated.base import durable, locks
from validated.result import run_ids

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


def prune(latest: Path, keep: int) -> None:
    """Delete this command's oldest runs. Another command may share the folder, and keep more."""
    alike = [name for name in run_ids(latest.parent) if _command_of(name) == _command_of(latest.name)]
    for name in alike[:-keep]:
        folder = f"{latest.parent}/{name}"
        has = partial(_has, folder)
        holds_only_copy = has("rejected.singer") and not has(_STORED)
        if name != latest.name and not holds_only_copy and has("result.json"):  # one with no result may be running
            shutil.rmtree(folder, ignore_errors=True)


def _command_of(run_id: str) -> str:
    return "".join(run_id.split("-")[2:])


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
                    (run_folder.parent / other.name).rmdir()  # only if the killed run left it empty
            folder.mkdir(mode=0o700)
            stack.enter_context(locks.locked(folder))
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        stack.enter_context(durable.blaming(run_folder.parent))
        yield folder
