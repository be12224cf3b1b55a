"""Files in, Singer messages out. A stream's files are read onto disk first, since types come from whole columns."""

import hashlib
import os
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path
from typing import Any, cast

import msgspec

from tap_file.settings import FileStream
from validated.base.errors import InputFailure, UsageFailure, did_you_mean
from validated.engines.duckdb import DuckDB
from validated.files import opening, paths, staging
from validated.files.records import Records
from validated.files.typed import TypedFiles
from validated.singer import taps

Message = dict[str, Any] | Records


class _Bookmark(msgspec.Struct, forbid_unknown_fields=True):
    files: dict[str, str] = {}  # each one's digest
    columns: list[str] = []  # of those files, to match a later one's


def read_state(path: Path | None) -> dict[str, Any]:
    return taps.read_state(path, "tap-file", dict[str, _Bookmark])


@dataclass(frozen=True)
class Sync:
    streams: list[FileStream]
    engine: Callable[[], AbstractContextManager[DuckDB]]  # gives one for a stream
    show_values: bool = True

    def catalog(self) -> Iterator[dict[str, Any]]:
        for chosen in self.streams:
            with self._reading(chosen, chosen.files()) as records:
                yield taps.catalog_entry(chosen.stream, records.files.schema(), chosen.key_properties, [])

    def messages(self, state: dict[str, Any], catalog_path: Path | None = None) -> Generator[Message]:
        for chosen in self.streams:
            choices = taps.Choices.read(catalog_path, chosen.stream)
            if choices.selected:
                yield taps.state_message(state, syncing=chosen.stream)
                state = yield from self._stream(chosen, choices, state)
        yield taps.state_message(state, syncing=None)

    def _stream(
        self, chosen: FileStream, choices: taps.Choices, state: dict[str, Any]
    ) -> Generator[Message, None, dict[str, Any]]:
        """Send a stream. Returns the state after it."""
        names, bookmarks = chosen.files(), state.get("bookmarks", {})
        left_out = choices.left_out - set(chosen.key_properties)
        if not (chosen.incremental or choices.method == "INCREMENTAL"):
            yield from self._send(chosen, names, left_out)
            return state
        if paths.STDIN in names:
            raise UsageFailure('"incremental" needs files, not stdin.', 'Set "path".')
        bookmark = msgspec.convert(bookmarks.get(chosen.stream, {}), _Bookmark)
        known = bookmark.files
        digests = {name: _digest(name) for name in names}
        for name, digest in digests.items():
            if known.get(_identity(name), digest) != digest:
                raise InputFailure(
                    f"{name} has changed since it was read.", "Restore it, or save the new rows under another name."
                )
        new = [name for name in names if _identity(name) not in known]
        # Even with nothing new the stream is announced, so that the target finds the stream that it expects.
        columns = yield from self._send(chosen, new or names[-1:], left_out, bookmark.columns, with_records=bool(new))
        if changed := [name for name in new if _digest(name) != digests[name]]:
            raise InputFailure(f"{changed[0]} changed while it was read.", "Run again when it is complete.")
        files = known | {_identity(name): digests[name] for name in new}
        return state | {"bookmarks": bookmarks | {chosen.stream: {"files": files, "columns": columns}}}

    def _send(
        self,
        chosen: FileStream,
        names: list[str],
        left_out: frozenset[str],
        earlier: Sequence[str] = (),
        with_records: bool = True,
    ) -> Generator[Message, None, list[str]]:
        """Send some files. Returns their columns, after the `earlier` ones."""
        with self._reading(chosen, names, earlier, left_out) as records:
            yield taps.schema_message(chosen.stream, records.schema(), chosen.key_properties)
            if with_records:
                yield records
            return list(records.files.cells.survey.known)

    @contextmanager
    def _reading(
        self, chosen: FileStream, names: list[str], earlier: Sequence[str] = (), left_out: frozenset[str] = frozenset()
    ) -> Iterator[Records]:
        check = chosen.read_schema()
        with self.engine() as engine:
            staged, rows = staging.read(engine, names, chosen, earlier, self.show_values)
            files = TypedFiles.of(staged, chosen, check)
            for name in chosen.key_properties if staged.ids else []:
                if name not in staged.ids:
                    raise UsageFailure(
                        f'"key_properties" names "{name}", which {names[0]} does not have.',
                        did_you_mean(name, staged.ids),
                    )
            yield Records(chosen.stream, files.without(left_out), rows)


def _identity(name: str) -> str:
    """A file's name in the state. A relative path stays relative, so that the project can be moved."""
    return os.path.normpath(name)


def _digest(name: str) -> str:
    try:
        with opening.opened(name) if paths.split(name)[1] else Path(name).open("rb") as file:
            return hashlib.file_digest(cast(BufferedReader, file), "sha256").hexdigest()
    except OSError as error:
        raise InputFailure(f"Cannot read {name}: {error.strerror}.", "Check the file.") from None
