"""The wall time and peak memory of whole processes."""

import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from devtools import peers


@dataclass(frozen=True, order=True)
class Timing:
    seconds: float
    megabytes: float


def time_process(command: Sequence[object], folder: Path, stdin: Path | None = None) -> Timing:
    """Input comes through a pipe, as it does from a tap."""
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
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            raise RuntimeError(f"{command[0]} failed:\n{log.read()[-3000:].decode(errors='replace')}")
    return Timing(seconds, usage.ru_maxrss / (1024**2 if os.uname().sysname == "Darwin" else 1024))
