"""Taps that run inside a load."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from tap_file import settings, sync
from target_validated.run import LocalTap
from target_validated.settings import Settings
from validated.base import exact_json
from validated.engines.duckdb import DuckDB
from validated.files.records import Records


def of_files(chosen: Settings, files: Sequence[str], options: Mapping[str, Any], warnings: list[str]) -> LocalTap:
    """tap-file, with the settings under the config's `file`."""

    def tap(state_path: Path | None, engine: DuckDB) -> Generator[bytes | Records]:
        streams, notes = settings.streams(chosen.file, files, options, '"file" in the config')
        warnings.extend(notes)
        for message in sync.Sync(streams, lambda: nullcontext(engine), chosen.show_values).messages(
            sync.read_state(state_path)
        ):
            yield message if isinstance(message, Records) else exact_json.dumps(message) + b"\n"

    return tap
