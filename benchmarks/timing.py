"""The wall time and peak memory of whole processes."""

import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from devtools import peers

SAMPLE_SECONDS = 0.2


@dataclass(frozen=True, order=True)
class Timing:
    seconds: float
    megabytes: float


def time_process(command: Sequence[object], folder: Path, stdin: Path | None = None) -> Timing:
    """Input comes through a pipe, as it does from a tap. Memory is that of the process and all below it."""
    together, ended = [0], threading.Event()

    def sample() -> None:
        while not ended.wait(SAMPLE_SECONDS):
            if len(family := family_of(process.pid)) > 1:
                together.append(sum(map(_kilobytes, family)))

    with tempfile.TemporaryFile() as log:
        started = time.perf_counter()
        with subprocess.Popen(["cat", stdin or os.devnull], stdout=subprocess.PIPE) as feeder:
            process = subprocess.Popen(
                list(map(str, command)),
                stdin=feeder.stdout,
                stdout=subprocess.DEVNULL,
                stderr=log,
                cwd=folder,
                env=peers.environment(),
            )
            threading.Thread(target=sample).start()
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - started
            ended.set()
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            raise RuntimeError(f"{command[0]} failed:\n{log.read()[-3000:].decode(errors='replace')}")
    return Timing(seconds, max(usage.ru_maxrss, *together) / 1024)


def family_of(pid: int) -> list[int]:
    """A process and all below it."""
    family = [pid]
    for later in sorted(int(name) for name in os.listdir("/proc") if name.isdigit() and int(name) > pid):  # noqa: PTH208
        with suppress(OSError):
            parent = int(Path(f"/proc/{later}/stat").read_text().rpartition(")")[2].split()[1])
            family += [later] * (parent in family)
    return family


def _kilobytes(pid: int) -> int:
    """A process's memory, with its part of the pages that it shares."""
    with suppress(OSError, IndexError):
        return int(Path(f"/proc/{pid}/smaps_rollup").read_text().partition("\nPss:")[2].split()[0])
    return 0
