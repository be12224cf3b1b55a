"""The history under `runs_path`. It is worked out from the results, and outlives those that are pruned.

One small file lists the runs, and each lineage has another with its measures. So a run reads no earlier result.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from validated.base import durable, locks
from validated.history.past import Past, PastStream, past_of
from validated.result import RESULT_FILE, RunResult, is_dry, run_ids

FOLDER = ".history"
STARTED = ".started"
RUNS_KEPT, RUNS_WITH_DETAIL = 200, 35  # of a lineage: with their volume, and with their columns and rules too
KILLED = "The run was killed, or its machine went down, before it could save a result."

Job = tuple[str, str]  # its command and its name
Lineage = tuple[str, str, str]  # the runs that are compared: those of one job and one `place_id`


class Listing(Struct):
    """A run's line in the index."""

    run_id: str
    job: Job
    started_at: str
    seconds: float | None = None  # None while it runs
    status: str = "running"  # or passed, warning or failed
    verdict: str = "Running"
    title: str = ""
    reasons: list[str] = []
    received: int = 0
    rejected: int = 0
    part_of: str | None = None
    is_replay: bool = False
    steps: dict[str, str] = {}  # of a pipeline: the status of each that was not optional
    place_id: str = ""
    version: tuple[int, int] = (0, 0)  # the size and the time of its result file

    @property
    def lineage(self) -> Lineage:
        return *self.job, self.place_id


Describe = Callable[[RunResult], Listing]


class History:
    def __init__(self, runs_path: Path, describe: Describe) -> None:
        self.runs_path, self._describe = runs_path, describe
        self.runs: dict[str, Listing] = self._load("runs", dict[str, Listing]) or {}  # those that have a folder
        self.killed: list[RunResult] = []  # the runs that were just found to be
        self._pasts: dict[Lineage, dict[str, Past]] = {}
        self._changed: set[Lineage | None] = set()
        self._private: set[Lineage] = set()

    @classmethod
    @contextmanager
    def opened(cls, runs_path: Path, describe: Describe) -> Iterator[History]:
        """The history, brought up to date with the folders. No other run changes it during the block."""
        with locks.locked(runs_path):
            history = cls(runs_path, describe)
            history._refresh()
            yield history
            history._save()

    def pasts(self, lineage: Lineage) -> dict[str, Past]:
        """A lineage's runs by their ids, oldest first."""
        if lineage not in self._pasts:
            stored = self._load(_file_of(lineage), dict[str, Past])
            self._pasts[lineage] = stored or {}
            for listing in self.runs.values() if stored is None else ():
                if (
                    listing.lineage == lineage
                    and listing.seconds is not None
                    and (result := read(self.runs_path / listing.run_id))
                ):
                    self.keep(listing, past_of(result))
        return dict(sorted(self._pasts[lineage].items()))

    def series(self, lineage: Lineage, stream: str, through: str = "9") -> list[PastStream]:
        """A stream's runs, up to the one with that id."""
        return [past[stream] for run_id, past in self.pasts(lineage).items() if stream in past and run_id <= through]

    def keep(self, listing: Listing, past: Past, is_private: bool = False) -> None:
        """Add a run's measures to its lineage's. They are private if they hold values that its result hides."""
        if is_private:
            self._private.add(listing.lineage)
        if listing.lineage not in self._pasts:
            self.pasts(listing.lineage)
        if past:
            self._pasts[listing.lineage][listing.run_id] = past
            self._changed.add(listing.lineage)

    def forget(self, run_id: str) -> None:
        """Take a run off the list. Its measures stay."""
        del self.runs[run_id]
        self._changed.add(None)

    def _refresh(self) -> None:
        known, self.runs = self.runs, {}
        unread = []
        for run_id in (name for name in run_ids(self.runs_path) if not is_dry(name)):
            if run_id in known and known[run_id].version == self._version(run_id) != (0, 0):
                self.runs[run_id] = known[run_id]
            elif result := read(folder := self.runs_path / run_id) or self._unfinished(folder):
                self.runs[run_id] = listing = self._describe(result)
                listing.version = self._version(run_id)
                if listing.version == (0, 0):
                    self.runs[run_id] = Listing(run_id, listing.job, result.started_at, part_of=result.part_of)
                else:
                    unread.append((listing, past_of(result)))
        for listing, past in unread:
            self.keep(listing, past)
        self._changed |= {None} if self.runs != known else set()

    def _unfinished(self, folder: Path) -> RunResult | None:
        """Read what a run with no result noted at its start. If it has died, save that as a killed run's result."""
        with suppress(OSError, ValueError):
            result = RunResult.read(folder / STARTED)
            with suppress(BlockingIOError), locks.locked(folder / STARTED, wait=False):
                result.exit_code, result.error, result.was_killed, result.data_state = 3, KILLED, True, None
                result.advice = (
                    "What it had begun to publish is whole or absent. Check the machine's memory, then run again."
                )
                durable.replace(folder / RESULT_FILE, [result.encode()])
                (folder / STARTED).unlink()
                self.killed.append(result)
            return result
        return None

    def _version(self, run_id: str) -> tuple[int, int]:
        with suppress(OSError):
            found = os.stat(f"{self.runs_path}/{run_id}/{RESULT_FILE}")  # noqa: PTH116 - thousands of Paths are slow
            return found.st_size, found.st_mtime_ns
        return 0, 0

    def _load[Stored](self, name: str, shape: type[Stored]) -> Stored | None:
        with suppress(OSError, ValueError):
            return msgspec.json.decode((self.runs_path / FOLDER / name).read_bytes(), type=shape)
        return None

    def _save(self) -> None:
        for lineage in sorted(self._changed, key=lambda one: one is None):  # the list last: it says what has been read
            content: Any = self.runs if lineage is None else _thinned(self.pasts(lineage))
            path = self.runs_path / FOLDER / (_file_of(lineage) if lineage else "runs")
            # A private file stays so, since it still has the earlier runs' values.
            is_private = lineage and (lineage in self._private or (path.exists() and not path.stat().st_mode & 0o077))
            path.parent.mkdir(exist_ok=True)
            (draft := path.with_name("draft")).unlink(missing_ok=True)
            draft.touch(durable.OWNER_ONLY if is_private else 0o666)
            draft.write_bytes(msgspec.json.encode(content))
            draft.replace(path)


def read(folder: Path) -> RunResult | None:
    """A run's result, unless it has none, or one from a newer release."""
    with suppress(OSError, ValueError):
        result = RunResult.read(folder / RESULT_FILE)
        return msgspec.structs.replace(result, run_id=folder.name)
    return None


def _file_of(lineage: Lineage) -> str:
    return sha256(repr(lineage).encode(errors="replace")).hexdigest()[:16]


def _thinned(pasts: dict[str, Past]) -> dict[str, Past]:
    """Leave out the oldest runs, and all but the volume of those that follow. A long failure costs no good run."""
    good = [run_id for run_id, past in pasts.items() if all(stream.is_good for stream in past.values())]
    detailed = {*list(pasts)[-RUNS_WITH_DETAIL:], *good[-RUNS_WITH_DETAIL:]}
    return {
        run_id: past
        if run_id in detailed
        else {name: msgspec.structs.replace(one, rules={}, faults={}, columns={}) for name, one in past.items()}
        for place, (run_id, past) in enumerate(pasts.items(), -len(pasts))
        if run_id in detailed or place >= -RUNS_KEPT
    }


def lineage_of(result: RunResult) -> Lineage:
    return result.command, result.job, result.place_id
