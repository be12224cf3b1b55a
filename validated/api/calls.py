"""`validated.check` and `validated.load`. They work from any thread, print nothing and touch no signal."""

import logging
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Protocol

from target_validated import settings as target_settings
from target_validated.run import Run
from validated.api import local_taps
from validated.api.result import Result
from validated.base import config as configs
from validated.base.errors import DataFailure, Failure, InputFailure, as_failure
from validated.checks import command
from validated.checks.checking import given_suite
from validated.files import handed
from validated.runs.recording import Recording


class Frame(Protocol):
    """A pandas, Polars or Arrow table."""

    @property
    def columns(self) -> Any: ...


FilePath = str | os.PathLike[str]
Data = FilePath | Iterable[Mapping[str, Any]] | Frame
Config = FilePath | Mapping[str, Any]

logging.getLogger("validated").addHandler(logging.NullHandler())


def check(
    data: Data, suite: Config | Sequence[Mapping[str, Any]], config: Config | None = None, *, name: str = "data"
) -> Result:
    """Run a suite on some data: its file, its dict, or a list of expectations.

    `config` is that of `validated check`. Unless it has a `runs_path`, the run's files last as long as the result.
    Raises Failure only if the check could not be made.
    """
    folder = tempfile.TemporaryDirectory(prefix="validated-")
    with (
        _recorded("check", folder, excused=DataFailure) as (recording, results),
        tempfile.TemporaryDirectory() as scratch,
    ):
        given = {"runs_path": folder.name} | configs.of_source(config or {})
        recording.configs = [given, config or {}]
        if isinstance(data, str | os.PathLike):
            settings, name = command.load_settings(given, os.fspath(data))
        else:
            settings, name = command.load_settings(given, str(handed.write(data, Path(scratch))), name)
        plain = os.fspath(suite) if isinstance(suite, os.PathLike) else handed.plain(suite, "The suite")
        written = given_suite(plain, settings, "the suite", name)
        command.run(recording, settings, name, lambda schema: written, written.name)
    return results[0]


def load(data: Data, stream: str, config: Config | None = None) -> Result:
    """Check some data as a stream, and publish it. `config` is the target's, or its file.

    Raises Failure, with the result as its `result`, unless all that passed was published.
    """
    with _recorded("load") as (recording, results), ExitStack() as stack:
        recording.result.data_state = "Nothing was published."
        recording.configs = [config or {}]
        settings = target_settings.load(recording.configs)
        run = Run(settings, (), None, recording, stack, only_stream=stream)
        run.open_here(local_taps.of_data(settings, data, stream))
        for _ in run.read():
            run.check()
            with run.publishing():
                pass
    return results[0]


@contextmanager
def _recorded(
    kind: str, *kept: object, excused: type[Exception] | tuple[()] = ()
) -> Iterator[tuple[Recording, list[Result]]]:
    """Run a block and save its result, which is in the list afterwards."""
    recording, results = Recording(kind), list[Result]()
    try:
        yield recording, results
    except Exception as error:
        recording.fail(error)
        results.append(result := Result.of(recording.finish(), *kept))
        if not isinstance(error, excused):
            failure = type(as_failure(error))(result.error or "", result.advice or "", result.data_state or "")
            failure.result, failure.args = result, (str(result),)
            raise failure from (error.__cause__ if isinstance(error, Failure) else error)
    except KeyboardInterrupt:
        recording.fail(InputFailure("The run was interrupted.", "Run it again."))
        recording.finish()
        raise
    else:
        results.append(Result.of(recording.finish(), *kept))
