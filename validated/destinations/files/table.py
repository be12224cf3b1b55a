"""A stream's CSV file, or under `append` its files."""

import re
from collections.abc import Generator, Iterator
from dataclasses import astuple, replace
from datetime import datetime, timedelta
from itertools import chain, count
from pathlib import Path

from validated.base import durable, wording
from validated.base.errors import DestinationFailure, InputFailure
from validated.base.kinds import Kind
from validated.base.wording import Counted
from validated.destinations import naming
from validated.destinations.csv import merge
from validated.destinations.csv.cells import Spelling, is_formula, looks_escaped, unescaped
from validated.destinations.folder import Drafts, FileEntry, Folder, Manifest
from validated.destinations.protocol import Change, Fit, Receipt, StoredTable, TableSpec
from validated.engines.engine import Row
from validated.engines.sql import count_where
from validated.tables import as_text
from validated.tables.rejects import Misfit
from validated.tables.staged import StagedRows
from validated.tables.table import Table
from validated.tables.text_table import TextColumn

NAME_BYTES = 200
ESCAPED = 'Put an apostrophe before {} that a spreadsheet would run ("escape_formulas").'
_UNSAFE = re.compile(r"[/\\\x00-\x1f\x7f]|^\.")


class CsvTable(StoredTable):
    def __init__(
        self, spec: TableSpec, folder: Folder, spelling: Spelling, file_name: str | None, ignores_case: bool
    ) -> None:
        self._folder, self._spelling, self._stem, self._is_named = folder, spelling, _stem(spec), file_name is not None
        self._name = (file_name or "{stream_name}.csv").replace("{stream_name}", self._stem)
        self._path = Path(folder.path, self._name)
        self._named_at: datetime | None = None
        name = f"{self._stem}-*.csv" if spec.mode == "append" and not file_name else self._name
        super().__init__(spec, str(Path(folder.path, name.casefold() if ignores_case else name)))

    def kinds(self, fields: list[str]) -> dict[str, Kind]:
        kinds = entry.spelled_as(fields).columns if (entry := self.entry(self._folder.manifest())) else {}
        return {name: kinds[name] for name in fields if name in kinds}

    def fit(self, rows: StagedRows) -> Fit:
        reason = 'could not be told from an escaped formula in the key; see "escape_formulas"'
        misfits = [
            Misfit(column, looks_escaped(as_text.plain(column.id, column.kind)), reason)
            for column in map(rows.by_name.__getitem__, self.spec.key)
            if self._spelling.escape_formulas and self.spec.merges and column.kind.published is Kind.TEXT
        ]
        return Fit(misfits, rows.key(self.spec.key))

    def lookup(self, rows: StagedRows, fields: list[str], as_spelled: bool = False) -> Iterator[Row]:
        for stored in self._files(rows):
            if set(self.spec.key) <= stored.by_name.keys():
                kinds = _key_kinds(rows, stored, self.spec.key, as_spelled)
                values = "".join(f", {self._as_json(stored.by_name[name])}" for name in fields)
                arriving = f"(select seq as arriving, {_key_as(rows, kinds)} as key from {rows.relation})"
                joined = f"{stored.relation} join {arriving} on key = {_key_as(stored, kinds)}"
                yield from rows.engine.stream(f"select arriving{values} from {joined}")

    def contents(self, rows: StagedRows) -> Generator[Table]:
        yield from map(StagedRows.table, self._files(rows))

    def entry(self, manifest: Manifest) -> FileEntry | None:
        """What we know of the file that the stream would change, if there is one. Refuses one that is not ours."""
        spec, path = self.spec, self._path
        if spec.mode == "append" or not (path.exists() or path.is_symlink()):
            return None
        entry = manifest.files.get(self._name)
        is_plain = path.is_file() and not path.is_symlink()
        if not (entry and is_plain and merge.header_of(path, entry.delimiter, entry.quotechar) == entry.header):
            if is_plain and self._is_named and spec.mode == "replace":
                return None
            raise DestinationFailure(
                f"{path} is not a file that we wrote{', or its header has changed' if entry else ''},"
                " so it will not be overwritten.",
                'Move it away, or set another "table" or "destination_path".',
            )
        naming.refuse_second_stream(spec, str(path), entry.stream)
        if spec.merges and spec.key and entry.key and set(entry.spelled_as(spec.key).key) != set(spec.key):
            raise naming.changed_key(str(path), entry.key, spec.key, 'load once with "mode": "replace"')
        return entry

    def draft(self, change: Change, drafts: Drafts, moment: datetime) -> Receipt:
        """Write the file as the change leaves it."""
        spec, rows = change.spec, change.rows
        if spec.mode == "append" and not rows.count:
            return Receipt(None)
        path, entry = self._new_path(moment) if spec.mode == "append" else self._path, self.entry(drafts.manifest)
        stored = None
        if entry and (spec.merges or change.spared):
            stored = merge.read_stored(rows.engine, path, entry.spelled_as(rows.by_name))
        if stored and change.spared and spec.mode == "replace":
            stored = _only_spared(stored, change.spared, change)
        kinds = _widened(stored, change, str(path))
        names = [*entry.columns, *list(kinds)[len(entry.columns) :]] if entry and stored else list(kinds)
        header, formulas = self._spelling.header(rows.engine, names), self._formulas(rows, kinds)
        receipt = Receipt(str(path), rows.count, spared=stored.count if stored and spec.mode == "replace" else 0)
        if stored or change.retires:
            body, receipt = merge.Merge(change, stored, kinds, self._spelling).write(receipt)
        else:
            plain = replace(self._spelling, escape_formulas=False)
            cells = [
                (self._spelling if formulas.get(one.name) else plain).cell(one.id, one.kind, kinds[one.name])
                for one in rows.columns
            ]
            body = rows.csv(cells, self._spelling.options)
        mode = path.stat().st_mode & 0o777 if path.exists() else 0o666  # a file that was private is never less so
        durable.write(
            Path(drafts.place_for(str(path.relative_to(self._folder.path)))),
            chain([self._spelling.line(header)], body),
            mode,
        )
        if spec.mode != "append":
            drafts.manifest.files[self._name] = self._new_entry(kinds, header).spelled_as(names)
        receipt.notes.append(Counted(ESCAPED, "value", sum(formulas.values())))
        return receipt

    def _files(self, rows: StagedRows) -> Iterator[StagedRows]:
        """The rows of each of its files, the latest first."""
        if entry := self.entry(self._folder.manifest()):
            yield merge.read_stored(rows.engine, self._path, entry.spelled_as(rows.by_name))
        for path in sorted(Path(self._folder.path).iterdir(), reverse=True) if self.spec.mode == "append" else ():
            if re.fullmatch(rf"{re.escape(self._stem)}-\d{{8}}T\d{{6}}\.csv", path.name):
                header = merge.header_of(path, self._spelling.delimiter, self._spelling.quotechar)
                # We keep no types for these files, so the run's own stand in.
                kinds = {name: one.kind.published if (one := rows.by_name.get(name)) else Kind.TEXT for name in header}
                yield merge.read_stored(rows.engine, path, self._new_entry(kinds, header))

    def _as_json(self, column: TextColumn) -> str:
        is_escaped = self._spelling.escape_formulas and column.kind is Kind.TEXT
        return as_text.convert(unescaped(column.id) if is_escaped else column.id, column.kind, Kind.JSON)

    def _new_entry(self, kinds: dict[str, Kind], header: list[str]) -> FileEntry:
        return FileEntry(wording.printable(self.spec.stream), kinds, header, self.spec.key, *astuple(self._spelling))

    def _new_path(self, moment: datetime) -> Path:
        """The name of an appended file. If that is taken, it gets the next second's, or a number."""
        if self._is_named:
            numbered = (self._path.with_stem(f"{self._path.stem}-{number}") for number in count(2))
            return next(path for path in chain([self._path], numbered) if not path.exists())
        moment = max(moment, self._named_at or moment)
        while (path := self._path.with_name(f"{self._stem}-{moment:%Y%m%dT%H%M%S}.csv")).exists():
            moment += timedelta(seconds=1)
        self._named_at = moment
        return path

    def _formulas(self, rows: StagedRows, kinds: dict[str, Kind]) -> dict[str, int]:
        """How many values of each column get escaped."""
        texts = [one for one in rows.columns if kinds[one.name] is Kind.TEXT and self._spelling.escape_formulas]
        counts = rows.measure([count_where(is_formula(as_text.plain(column.id, column.kind))) for column in texts])
        return {column.name: found for column, found in zip(texts, counts, strict=True)}


def _stem(spec: TableSpec) -> str:
    name = spec.table or spec.stream
    if _UNSAFE.search(name) or len(name.encode()) > NAME_BYTES:
        return naming.suffixed(_UNSAFE.sub("_", name), name, NAME_BYTES)
    return name


def _widened(stored: StagedRows | None, change: Change, place: str) -> dict[str, Kind]:
    kinds = {column.name: column.kind for column in stored.columns} if stored else {}
    for column in change.rows.columns:
        old = kinds.get(column.name, column.kind)
        kinds[column.name] = wider = _common_kind(stored, change.rows, column.name)
        if stored and stored.count and column.name in change.spec.key and old is Kind.DATE_TIME and wider is not old:
            raise InputFailure(
                f'The key "{column.name}" of {place} holds {old}, and as {wider} its values would no longer match.',
                'Load once with "mode": "replace".',
            )
    return kinds


def _common_kind(stored: StagedRows | None, rows: StagedRows, name: str) -> Kind:
    """The kind that holds a column's stored values and its arriving ones. A side with no values has no say."""
    new = rows.by_name[name]
    if stored is None or (old := stored.by_name.get(name)) is None or old.kind is new.kind.published:
        return new.kind.published
    if not rows.measure([f"count({new.id})"])[0]:
        return old.kind
    return (old.kind.widen(new.kind) if stored.measure([f"count({old.id})"])[0] else new.kind).published


def _only_spared(stored: StagedRows, spared: StagedRows, change: Change) -> StagedRows | None:
    """The stored rows that outlive a replace, if any do."""
    key = change.spec.key
    if not set(key) <= stored.by_name.keys():
        return None
    gone = f"not coalesce({_has_key_in(stored, spared, key)}, false) or {_has_key_in(stored, change.rows, key)}"
    kept = stored.without(stored.engine.keep(f"select seq from {stored.relation} where {gone}"))
    return kept if kept.count else None


def _has_key_in(rows: StagedRows, others: StagedRows, key: list[str]) -> str:
    """SQL that is true for the rows whose key one of the others has."""
    kinds = _key_kinds(rows, others, key)
    return f"{_key_as(rows, kinds)} in (select {_key_as(others, kinds)} from {others.relation})"


def _key_kinds(rows: StagedRows, others: StagedRows, key: list[str], as_spelled: bool = False) -> dict[str, Kind]:
    kinds = {name: _common_kind(others, rows, name) for name in key}
    return kinds | {name: Kind.TEXT for name, kind in kinds.items() if as_spelled and kind.is_numeric}


def _key_as(rows: StagedRows, kinds: dict[str, Kind]) -> str:
    parts = ((rows.by_name[name], kind) for name, kind in kinds.items())
    return f"[{', '.join(as_text.key(as_text.convert(part.id, part.kind, kind), kind) for part, kind in parts)}]"
