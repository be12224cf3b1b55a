"""Files in, Singer messages out. A stream's files are read onto disk first, since types come from whole columns."""

import hashlib
import logging
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import msgspec

from tap_file.settings import FileStream
from validated.base import durable, exact_json, wording
from validated.base.errors import InputFailure, UsageFailure, did_you_mean
from validated.engines.duckdb import LINES, DuckDB
from validated.engines.sql import json_object, string
from validated.files import cells, guess
from validated.files.options import STDIN
from validated.files.typed import MALFORMED, TypedFiles
from validated.singer import taps
from validated.tables.staged import StagedRows

log = logging.getLogger(__name__)


class _Bookmark(msgspec.Struct, forbid_unknown_fields=True):
    files: dict[str, str] = {}  # each one's digest
    columns: list[str] = []  # of those files, to match a later one's


def read_state(path: Path | None) -> dict[str, Any]:
    state = taps.read_state(path)
    try:
        msgspec.convert(state.get("bookmarks", {}), dict[str, _Bookmark])
    except (AttributeError, ValueError):
        raise UsageFailure(
            f"{path} is not a state of tap-file.", "Give the last line that the target printed."
        ) from None
    return dict(state)


def discover(streams: list[FileStream]) -> None:
    entries = []
    for chosen in streams:
        with _reading(chosen, chosen.files()) as (files, _):
            entries.append(taps.catalog_entry(chosen.stream, _schema(files), chosen.key_properties, []))
    taps.write_catalog(entries)


def sync(streams: list[FileStream], catalog_path: Path | None, state: dict[str, Any]) -> None:
    for chosen in streams:
        choices = taps.Choices.read(catalog_path, chosen.stream)
        if choices.selected:
            taps.write_state(state, syncing=chosen.stream)
            state = _sync_stream(chosen, choices, state)
    taps.write_state(state, syncing=None)


def _sync_stream(chosen: FileStream, choices: taps.Choices, state: dict[str, Any]) -> dict[str, Any]:
    names, bookmarks = chosen.files(), state.get("bookmarks", {})
    left_out = choices.left_out - set(chosen.key_properties)
    if not (chosen.incremental or choices.method == "INCREMENTAL"):
        _send(chosen, names, left_out)
        return state
    if STDIN in names:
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
    columns = _send(chosen, new or names[-1:], left_out, bookmark.columns, with_records=bool(new))
    if changed := [name for name in new if _digest(name) != digests[name]]:
        raise InputFailure(f"{changed[0]} changed while it was read.", "Run again when it is complete.")
    files = known | {_identity(name): digests[name] for name in new}
    return state | {"bookmarks": bookmarks | {chosen.stream: {"files": files, "columns": columns}}}


def _send(
    chosen: FileStream,
    names: list[str],
    left_out: frozenset[str],
    earlier: Sequence[str] = (),
    with_records: bool = True,
) -> list[str]:
    """Print the files as a stream. Returns their columns, after the `earlier` ones."""
    with _reading(chosen, names, earlier) as (files, rows):
        files = files.without(left_out)
        schema = _schema(files, left_out)
        schema[guess.KEYWORD] = files.guess(chosen)
        if rows.measure([f"count({files.cells.flaw})"])[0]:
            schema["patternProperties"] = schema.get("patternProperties", {}) | {f"^{MALFORMED}$": {"not": {}}}
        taps.write_schema(chosen.stream, schema, chosen.key_properties)
        if with_records:
            sys.stdout.buffer.writelines(rows.csv([_message(chosen.stream, files)], LINES))
        for note in files.cells.survey.notes if with_records else []:
            log.warning("%s", wording.printable(note))
        taps.log_count(chosen.stream, rows.count if with_records else 0)
        return list(files.cells.survey.known)


@contextmanager
def _reading(
    chosen: FileStream, names: list[str], earlier: Sequence[str] = ()
) -> Iterator[tuple[TypedFiles, StagedRows]]:
    check = chosen.read_schema()
    with tempfile.TemporaryDirectory(prefix="tap-file-") as scratch, closing(DuckDB(Path(scratch))) as engine:
        chunks = {name: cells.read(name, chosen) for name in names}
        with durable.blaming(f"{tempfile.gettempdir()}, which TMPDIR chooses"):
            staged, rows = cells.stage(engine, chunks, chosen, earlier)
        files = TypedFiles.of(staged, chosen, check)
        for name in chosen.key_properties if staged.ids else []:
            if name not in staged.ids:
                raise UsageFailure(
                    f'"key_properties" names "{name}", which {names[0]} does not have.', did_you_mean(name, staged.ids)
                )
        yield files, rows


def _schema(files: TypedFiles, left_out: frozenset[str] = frozenset()) -> dict[str, Any]:
    """The schema to send: a given one as it is, plus the columns that it leaves open."""
    inferred = files.schema()
    if files.check is None or not isinstance(given := files.check.written, dict):
        return inferred
    schema = dict(given)
    if given.get("additionalProperties", True) is True and given.get("unevaluatedProperties", True) is True:
        undeclared = {name: rule for name, rule in inferred["properties"].items() if name not in files.declared}
        schema["properties"] = given.get("properties", {}) | undeclared
    if left_out:
        schema["properties"] = {
            name: rule for name, rule in schema.get("properties", {}).items() if name not in left_out
        }
        schema["required"] = [name for name in given.get("required", []) if name not in left_out]
    return schema


def _message(stream: str, files: TypedFiles) -> str:
    """SQL for a row's whole RECORD line. `source` lets a target say where a rejected record came from."""
    engine, flaw = files.cells.engine, files.cells.flaw
    record = (
        f"case when {flaw} is null then {files.record} else {json_object({MALFORMED: engine.json_string(flaw)})} end"
    )
    names = ", ".join(string(exact_json.dumps(f"{name} line ").decode()[:-1]) for name in files.cells.survey.files)
    source = f"""concat([{names}][seq // {cells.LINES_PER_FILE} + 1], seq % {cells.LINES_PER_FILE}, '"')"""
    envelope = {"type": string('"RECORD"'), "stream": string(exact_json.dumps(stream).decode())}
    return json_object(envelope | {"record": record, "source": source})


def _identity(name: str) -> str:
    """A file's name in the state. A relative path stays relative, so that the project can be moved."""
    return os.path.normpath(name)


def _digest(name: str) -> str:
    try:
        with Path(name).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputFailure(f"Cannot read {name}: {error.strerror}.", "Check the file.") from None
