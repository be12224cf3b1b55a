"""A step's program, with all that it starts."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from validated.errors import UsageFailure

GRACE_SECONDS = 5
POLL_SECONDS = 0.02
OUR_PROGRAMS = str(Path(sys.executable).parent)


def search_path() -> str:
    """Under cron, our own taps are seldom on PATH."""
    return f"{os.environ.get('PATH', os.defpath)}{os.pathsep}{OUR_PROGRAMS}"


def run(command: Sequence[object], log: Path, stop: threading.Event, variables: dict[str, str]) -> int:
    """Returns the exit code. The arguments may hold secrets, so we never repeat them."""
    with log.open("ab") as output:
        try:
            process = subprocess.Popen(
                list(map(str, command)),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=os.environ | variables | {"PATH": search_path()},
                start_new_session=True,
            )
        except OSError as error:
            raise UsageFailure(f"Cannot start {command[0]}: {error.strerror}.", "Check that it is installed.") from None
    while process.poll() is None:
        if stop.wait(POLL_SECONDS):
            _signal_group(process.pid, signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                process.wait(GRACE_SECONDS)
            _signal_group(process.pid, signal.SIGKILL)
            process.wait()
    return process.returncode


def _signal_group(group: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)
