"""tap-file's settings, from a config and the files on the command line."""

import glob
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from validated.base import config
from validated.base.errors import UsageFailure
from validated.base.settings import Name, about
from validated.files import flags, opening, paths
from validated.files.options import FileOptions
from validated.files.paths import STDIN, stem
from validated.files.workbook import Workbook, is_workbook


class FileStream(FileOptions, frozen=True, kw_only=True):
    name: Annotated[Name | None, about("The stream's name. Unset: the file's stem, with `_` for `-`")] = None
    key_properties: Annotated[list[str], about("The columns of the key")] = []
    incremental: Annotated[bool, about("Skip the files that the state lists, and refuse one that has changed")] = False

    @property
    def keys(self) -> list[str]:
        return self.key_properties

    @property
    def stream(self) -> str:
        first = self.paths[0]
        if not self.name and glob.has_magic(first) and not Path(first).exists():
            fixed = (
                re.sub(r"[-_. ]*[*?\[].*", "", stem(first)) or Path(re.split(r"[*?\[]", first)[0] or ".").resolve().name
            )
            return fixed.replace("-", "_")
        return self.name or stem(first).replace("-", "_")


class Settings(FileStream, frozen=True, kw_only=True):
    """The config as --about describes it. A stream's settings may stand at the top, to apply to all."""

    path: Annotated[str | list[str], about("A file, a folder, a glob, or a list of them. `-` is stdin")] = STDIN
    streams: Annotated[list[FileStream], about("One entry for each stream")] = []


def streams(
    written: Mapping[str, Any], files: Sequence[str], options: Mapping[str, Any], where: str = "the config"
) -> tuple[list[FileStream], list[str]]:
    """The streams of a config, with the files and the options of the command line. Also returns notes."""
    shared = dict(written)
    notes: list[str] = []
    entries = _entries(shared.pop("streams", None) or [])
    config.refuse_unknown_keys(shared, Settings.__struct_fields__, where)
    if files and not (entries or "name" in shared or "sheet" in shared | flags.given(options)):
        entries, notes = _by_sheet(files)
    elif files or not (entries or "path" in shared):
        entries = _with_files(entries, files or _stdin(), shared)
    found: dict[str, FileStream] = {}
    for number, entry in enumerate(entries or [{}], 1):
        chosen = config.convert(
            shared | entry | flags.given(options), FileStream, f"stream {number} of the file settings"
        )
        if found.setdefault(chosen.stream, chosen) is not chosen:
            raise UsageFailure(
                f'Two streams are named "{chosen.stream}".', 'Set "name", or list both files under one "path".'
            )
    return list(found.values()), notes


def of_stream(written: Mapping[str, Any], name: str) -> dict[str, Any]:
    """A config's settings for one stream."""
    shared = {key: value for key, value in written.items() if key != "streams"}
    return shared | _by_name(_entries(written.get("streams") or []), shared).get(name, {}) | {"name": name}


def _by_name(entries: list[dict[str, Any]], shared: dict[str, Any]) -> dict[str, dict[str, Any]]:
    return {config.convert({"path": ""} | shared | entry, FileStream, "the config").stream: entry for entry in entries}


def _by_sheet(files: Sequence[str]) -> tuple[list[dict[str, Any]], list[str]]:
    """A stream for each file or, where it is a workbook with several tables, for each of those."""
    entries: dict[tuple[str, str | None], dict[str, Any]] = {}
    notes = []
    for file in files:
        sheets: list[Any] = []
        first = paths.expand(file)[0][0]
        if paths.suffix(first) in paths.WORKBOOK_SUFFIXES:
            with opening.opened(first) as content:
                if is_workbook(first, content) and len(tables := (book := Workbook(first, content)).tables()) > 1:
                    sheets = tables
                    notes += book.passed_over(tables)
        for sheet in sheets or [None]:
            name = sheet.strip().replace("-", "_") if sheet else FileStream(path=file).stream
            entries.setdefault((name, sheet), {"name": name, "sheet": sheet, "path": []})["path"].append(file)
    return list(entries.values()), notes


def _entries(written: Any) -> list[dict[str, Any]]:
    """The config's streams, which may be given as a list or as a map by name."""
    if isinstance(written, dict) and all(isinstance(entry, dict) for entry in written.values()):
        return [{"name": name} | entry for name, entry in written.items()]
    if isinstance(written, list) and all(isinstance(entry, dict) for entry in written):
        return written
    raise UsageFailure('"streams" is not a list of settings.', 'Write it like [{"path": "orders.csv"}].')


def _with_files(entries: list[dict[str, Any]], files: Sequence[str], shared: dict[str, Any]) -> list[dict[str, Any]]:
    """Put the files from the command line in place of the config's paths, each with its stream's settings."""
    by_name: dict[str, list[str]] = {}
    for file in files:
        by_name.setdefault(shared.get("name") or FileStream(path=file).stream, []).append(file)
    if len(entries) == 1 and (len(by_name) == 1 or "path" not in entries[0]):
        return (
            [entries[0] | {"path": list(files)}]
            if "name" in entries[0]
            else [entries[0] | {"path": some} for some in by_name.values()]
        )
    named = _by_name(entries, shared)
    if entries and (unknown := by_name.keys() - named.keys()):
        raise UsageFailure(f'The config has no stream named "{min(unknown)}".', "Add one, or leave out that file.")
    return [named.get(name, {}) | {"path": some} for name, some in by_name.items()]


def _stdin() -> list[str]:
    if sys.stdin is None or sys.stdin.isatty():
        raise UsageFailure("There is no input.", "Name a file, or see --help.")
    return [STDIN]
