"""The CSV destination."""

import re
from collections.abc import Callable, Generator, Iterator
from dataclasses import astuple, replace
from datetime import UTC, datetime, timedelta
from itertools import chain
from pathlib import Path

from target_validated.destinations import shared
from target_validated.destinations.csv import merge
from target_validated.destinations.csv.cells import Spelling, is_formula, looks_escaped
from target_validated.destinations.csv.folder import FileEntry, Folder, Ledger
from target_validated.destinations.protocol import CheckedTable, Fit, Misfit, Publication, Published, Receipt, TableSpec
from target_validated.settings import Settings
from validated.base import config, limits, locks, wording
from validated.base.errors import DestinationFailure, InputFailure
from validated.base.kinds import Kind
from validated.engines.sql import count_where
from validated.tables import as_text
from validated.tables.staged import StagedRows
from validated.tables.table import Table

NAME_BYTES = 200
_UNSAFE = re.compile(r"[/\\\x00-\x1f\x7f]|^\.")


class CsvFiles:
    most_columns = limits.COLUMNS
    keeps_state = True

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._spelling = Spelling(settings.delimiter, settings.quotechar, settings.escape_formulas)
        self._folder = Folder(config.path(settings.destination_path))

    def stored_state(self, state_id: str) -> bytes | None:
        self._lock(f'the state "{state_id}"')
        state = self._folder.ledger().states.get(state_id)
        return None if state is None else state.encode()

    def place(self, target: TableSpec) -> str:
        stem = _stem(target).casefold() if self._folder.ignores_case else _stem(target)
        return str(self._folder.path / f"{stem}{'-*' if target.mode == 'append' else ''}.csv")

    def claim(self, target: TableSpec) -> list[str]:
        if target.mode != "append":
            self._lock(self.place(target), Path(self.place(target)).name)
            self._our_entry(target, self._folder.ledger())
        return []

    def unchanged(self, places: list[str]) -> str:
        where = "the working directory" if self._folder.path == Path() else self._folder.path
        return f"No CSV file in {where} was written or changed."

    def stored_kinds(self, target: TableSpec, fields: list[str]) -> dict[str, Kind]:
        entry = None if target.mode == "append" else self._our_entry(target, self._folder.ledger())
        kinds = entry.spelled_as(fields).columns if entry else {}
        return {name: kinds[name] for name in fields if name in kinds}

    def fit(self, target: TableSpec, rows: StagedRows) -> Fit:
        reason = 'could not be told from an escaped formula in the key; see "escape_formulas"'
        misfits = [
            Misfit(column, looks_escaped(as_text.plain(column.id, column.kind)), reason)
            for column in map(rows.by_name.__getitem__, target.key)
            if self._settings.escape_formulas and target.merges and column.kind.published is Kind.TEXT
        ]
        return Fit(misfits, rows.key(target.key))

    def already_stored(self, target: TableSpec, rows: StagedRows, as_spelled: bool = False) -> list[int]:
        self._lock(self.place(target), Path(self.place(target)).name)
        seqs: set[int] = set()
        for path, entry in self._files_of(target, rows):
            stored = merge.read_stored(rows.engine, path, entry)
            if set(target.key) <= stored.by_name.keys():
                found = _has_key_in(rows, stored, target.key, as_spelled)
                seqs.update(seq for (seq,) in rows.engine.rows(f"select seq from {rows.relation} where {found}"))
        return list(seqs)

    def stored_tables(self, target: TableSpec, rows: StagedRows) -> Generator[Table]:
        for path, entry in self._files_of(target, rows):
            yield merge.read_stored(rows.engine, path, entry).table()

    def publish(self, publication: Publication, before_commit: Callable[[], None]) -> Published:
        with self._folder.changing() as stored:
            ledger = Ledger(files=dict(stored.files), states=dict(stored.states))
            moment = datetime.now(UTC)
            receipts = [self._draft(table, ledger, moment) for table in publication.tables]
            ledger.states |= {state_id: state.decode() for state_id, state in publication.states.items()}
            before_commit()
            self._folder.commit(ledger)
        return Published(receipts, publication.state)

    def close(self) -> None:
        self._folder.close()

    def _lock(self, what: str, name: str | None = None) -> None:
        locks.wait_for(lambda: self._folder.try_lock(name or what), what, self._settings.lock_wait)

    def _files_of(self, target: TableSpec, rows: StagedRows) -> Iterator[tuple[Path, FileEntry]]:
        if target.mode != "append":
            entry = self._our_entry(target, self._folder.ledger())
            yield from [(self._folder.path / f"{_stem(target)}.csv", entry.spelled_as(rows.by_name))] if entry else []
            return
        for path in sorted(self._folder.path.iterdir(), reverse=True):
            if re.fullmatch(rf"{re.escape(_stem(target))}-\d{{8}}T\d{{6}}\.csv", path.name):
                header = merge.header_of(path, self._spelling.delimiter, self._spelling.quotechar)
                # We keep no types for these files, so the run's own stand in.
                kinds = {
                    name: rows.by_name[name].kind.published if name in rows.by_name else Kind.TEXT for name in header
                }
                yield path, self._entry(target, kinds, header)

    def _entry(self, target: TableSpec, kinds: dict[str, Kind], header: list[str]) -> FileEntry:
        return FileEntry(wording.printable(target.stream), kinds, header, target.key, *astuple(self._spelling))

    def _our_entry(self, target: TableSpec, ledger: Ledger) -> FileEntry | None:
        """What we know of the stream's file, if there is one. Refuses a file that is not ours to change."""
        path = self._folder.path / f"{_stem(target)}.csv"
        if not (path.exists() or path.is_symlink()):
            return None

        def has_its_header(entry: FileEntry) -> bool:
            return merge.header_of(path, entry.delimiter, entry.quotechar) == entry.header

        entry = ledger.files.get(path.name)
        if entry is None or path.is_symlink() or not path.is_file() or not has_its_header(entry):
            raise DestinationFailure(
                f"{path} is not a file that we wrote{', or its header has changed' if entry else ''},"
                " so it will not be overwritten.",
                'Move it away, or set another "table" or "destination_path".',
            )
        shared.refuse_second_stream(target, str(path), entry.stream)
        if target.merges and target.key and entry.key and set(entry.spelled_as(target.key).key) != set(target.key):
            raise shared.changed_key(str(path), entry.key, target.key, 'load once with "mode": "replace"')
        return entry

    def _draft(self, table: CheckedTable, ledger: Ledger, moment: datetime) -> Receipt:
        target, rows = table.target, table.rows
        if target.mode == "append" and not rows.count:
            return Receipt(None, 0)
        path = self._new_path(target, moment) if target.mode == "append" else self._folder.path / f"{_stem(target)}.csv"
        entry = None if target.mode == "append" else self._our_entry(target, ledger)
        known = entry.spelled_as(rows.by_name) if entry else None
        stored = merge.read_stored(rows.engine, path, known) if known and (target.merges or table.spared) else None
        if stored and table.spared and target.mode == "replace":
            stored = _only_spared(stored, table.spared, table)
        kinds = _widened(stored, table, str(path))
        names = [*entry.columns, *list(kinds)[len(entry.columns) :]] if entry and stored else list(kinds)
        header = self._spelling.header(rows.engine, names)
        merging = merge.Merge(table, stored, kinds, self._spelling, self._settings.hard_delete)
        formulas = self._formulas(rows, kinds)
        if stored or table.retiring_version is not None:
            body = merging.chunks(str(path))
        else:
            plain = replace(self._spelling, escape_formulas=False)
            cells = [
                (self._spelling if formulas.get(column.name) else plain).cell(
                    column.id, column.kind, kinds[column.name]
                )
                for column in rows.columns
            ]
            body = rows.csv(cells, self._spelling.options)
        self._folder.draft(path.name, chain([self._spelling.line(header)], body))
        if target.mode != "append":
            ledger.files[path.name] = self._entry(target, kinds, header).spelled_as(names)
        loaded = rows.count - (merging.matched if target.mode == "insert_ignore" else 0)
        notes = shared.retirement_notes(merging.retired, merging.unversioned, self._settings.hard_delete)
        notes += shared.spared_note(stored.count if stored and target.mode == "replace" else 0)
        if escaped := sum(formulas.values()):
            values = wording.count(escaped, "value")
            notes.append(f'Put an apostrophe before {values} that a spreadsheet would run ("escape_formulas").')
        return Receipt(str(path), loaded, notes)

    def _new_path(self, target: TableSpec, moment: datetime) -> Path:
        """A second run within one second takes the next second's name."""
        while (path := self._folder.path / f"{_stem(target)}-{moment:%Y%m%dT%H%M%S}.csv").exists():
            moment += timedelta(seconds=1)
        return path

    def _formulas(self, rows: StagedRows, kinds: dict[str, Kind]) -> dict[str, int]:
        """How many values of each column get escaped."""
        texts = [
            column for column in rows.columns if kinds[column.name] is Kind.TEXT and self._settings.escape_formulas
        ]
        counts = rows.measure([count_where(is_formula(as_text.plain(column.id, column.kind))) for column in texts])
        return {column.name: count for column, count in zip(texts, counts, strict=True)}


def _stem(target: TableSpec) -> str:
    name = target.table or target.stream
    if _UNSAFE.search(name) or len(name.encode()) > NAME_BYTES:
        return shared.suffixed(_UNSAFE.sub("_", name), name, NAME_BYTES)
    return name


def _widened(stored: StagedRows | None, table: CheckedTable, place: str) -> dict[str, Kind]:
    kinds = {column.name: column.kind for column in stored.columns} if stored else {}
    for column in table.rows.columns:
        old = kinds.get(column.name, column.kind)
        kinds[column.name] = wider = _common_kind(stored, table.rows, column.name)
        if stored and stored.count and column.name in table.target.key and old is Kind.DATE_TIME and wider is not old:
            raise InputFailure(
                f'The key "{column.name}" of {place} holds {old}, and as {wider} its values would no longer match.',
                'Load once with "mode": "replace".',
            )
    return kinds


def _common_kind(stored: StagedRows | None, rows: StagedRows, name: str) -> Kind:
    """A side with no values has no say: a file's empty column is text only for want of a type."""
    new = rows.by_name[name]
    if stored is None or (old := stored.by_name.get(name)) is None or old.kind is new.kind.published:
        return new.kind.published
    if not rows.measure([f"count({new.id})"])[0]:
        return old.kind
    return (old.kind.widen(new.kind) if stored.measure([f"count({old.id})"])[0] else new.kind).published


def _only_spared(stored: StagedRows, spared: StagedRows, table: CheckedTable) -> StagedRows | None:
    """The stored rows that outlive a replace, if any do."""
    key = table.target.key
    if not set(key) <= stored.by_name.keys():
        return None
    gone = f"not coalesce({_has_key_in(stored, spared, key)}, false) or {_has_key_in(stored, table.rows, key)}"
    kept = stored.without(stored.engine.keep(f"select seq from {stored.relation} where {gone}"))
    return kept if kept.count else None


def _has_key_in(rows: StagedRows, others: StagedRows, key: list[str], as_spelled: bool = False) -> str:
    """SQL that is true for the rows whose key one of the others has."""
    kinds = {name: _common_kind(others, rows, name) for name in key}
    kinds |= {name: Kind.TEXT for name, kind in kinds.items() if as_spelled and kind.is_numeric}
    return f"{_key_as(rows, kinds)} in (select {_key_as(others, kinds)} from {others.relation})"


def _key_as(rows: StagedRows, kinds: dict[str, Kind]) -> str:
    parts = ((rows.by_name[name], kind) for name, kind in kinds.items())
    return f"[{', '.join(as_text.key(as_text.convert(part.id, part.kind, kind), kind) for part, kind in parts)}]"
