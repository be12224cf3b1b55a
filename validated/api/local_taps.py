"""Taps that run inside a load."""

import os
from collections.abc import Generator, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from tap_file import settings, sync
from target_validated.run import LocalTap
from target_validated.settings import Settings
from validated.base import exact_json
from validated.engines.duckdb import DuckDB
from validated.files import handed
from validated.files.records import Records

WHERE = '"file" in the config'


def of_files(chosen: Settings, files: Sequence[str], options: Mapping[str, Any], warnings: list[str]) -> LocalTap:
    """tap-file, with the settings under the config's `file`."""

    def tap(state_path: Path | None, engine: DuckDB) -> Generator[bytes | Records]:
        streams, notes = settings.streams(chosen.file, files, options, WHERE)
        warnings.extend(notes)
        yield from _messages(streams, state_path, engine, chosen.show_values)

    return tap


def of_data(chosen: Settings, data: Any, stream: str) -> LocalTap:
    """A tap that sends a path, a table or records as one stream."""

    def tap(state_path: Path | None, engine: DuckDB) -> Generator[bytes | Records]:
        given = settings.of_stream(chosen.file, stream)
        if isinstance(data, str | os.PathLike):
            path = os.fspath(data)
        else:
            (folder := engine.new_path("")).mkdir()
            path, given = str(handed.write(data, folder)), given | {"incremental": False}
        streams, _ = settings.streams(given, [path], {}, WHERE)
        yield from _messages(streams, state_path, engine, chosen.show_values)

    return tap


def _messages(
    streams: list[settings.FileStream], state_path: Path | None, engine: DuckDB, show_values: bool
) -> Generator[bytes | Records]:
    for message in sync.Sync(streams, lambda: nullcontext(engine), show_values).messages(sync.read_state(state_path)):
        yield message if isinstance(message, Records) else exact_json.dumps(message) + b"\n"
