"""A step's program, with all that it starts."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO

from validated.base.errors import UsageFailure
from validated.base.masking import LogMask

GRACE_SECONDS = 5
POLL_SECONDS = 0.02
OUR_PROGRAMS = str(Path(sys.executable).parent)
LINE_BYTES = 1 << 16


def search_path() -> str:
    """PATH with our own programs added, since under cron they are seldom on it."""
    return f"{os.environ.get('PATH', os.defpath)}{os.pathsep}{OUR_PROGRAMS}"


def run(
    command: Sequence[object], log: Path, mask: LogMask, stop: threading.Event, lock: int, variables: dict[str, str]
) -> int:
    """Run a command and return its exit code. Its arguments may hold secrets, so we never show them."""
    with _watchdog() as watched:
        process = _start(command, lock, variables)
        print(process.pid, file=watched, flush=True)
        copier = threading.Thread(target=_copy_masked, args=[process.stdout, log, mask], daemon=True)
        copier.start()
        while process.poll() is None:
            if stop.wait(POLL_SECONDS):
                _signal_group(process.pid, signal.SIGTERM)
                with suppress(subprocess.TimeoutExpired):
                    process.wait(GRACE_SECONDS)
                _signal_group(process.pid, signal.SIGKILL)
                process.wait()
    copier.join(1)  # no longer: a server that the step left running holds the pipe open
    return process.returncode


def _start(command: Sequence[object], lock: int, variables: dict[str, str]) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | variables | {"PATH": search_path()},
            start_new_session=True,
            pass_fds=[lock],
        )
    except OSError as error:
        raise UsageFailure(f"Cannot start {command[0]}: {error.strerror}.", "Check that it is installed.") from None


@contextmanager
def _watchdog() -> Iterator[IO[str] | None]:
    """Give a pipe to a shell. It stops the process group that it reads there, if we are killed within the block."""
    stop = f'kill -s TERM -- "-$group" && sleep {GRACE_SECONDS} && kill -s KILL -- "-$group"'
    command, quiet = ["/bin/sh", "-c", f"read group && ! read done && {stop}"], subprocess.DEVNULL
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True, text=True
    ) as shell:
        yield shell.stdin
        shell.communicate("\n")


def _copy_masked(output: IO[bytes], log: Path, mask: LogMask) -> None:
    """Copy a program's output into its log, with secrets masked."""
    with output, log.open("ab", buffering=0) as file:
        for line in iter(partial(output.readline, LINE_BYTES), b""):
            with suppress(OSError):  # a full disk must not stall the program
                file.write(os.fsencode(mask(os.fsdecode(line))))


def _signal_group(group: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)
