"""A stream's file, or under `append` its files."""

import re
from collections.abc import Generator, Iterator
from datetime import datetime, timedelta
from itertools import chain, count
from pathlib import Path

from msgspec import structs

from validated.base.errors import DestinationFailure, InputFailure
from validated.base.kinds import Kind
from validated.destinations import naming
from validated.destinations.disk import Disk
from validated.destinations.files.form import Form
from validated.destinations.files.merge import Merge, common_kind
from validated.destinations.folder import Drafts, FileEntry, Folder, Manifest
from validated.destinations.protocol import Change, Fit, Receipt, StoredTable, TableSpec
from validated.engines.engine import Row
from validated.files.loaded import stamped, unstamped
from validated.tables import as_text
from validated.tables.staged import StagedRows
from validated.tables.table import Table

NAME_BYTES = 200
_UNSAFE = re.compile(r"[/\\\x00-\x1f\x7f]|^\.")


class FileTable(StoredTable):
    def __init__(self, spec: TableSpec, folder: Folder, form: Form, file_name: str | None, ignores_case: bool) -> None:
        self._folder, self._form, self._stem, self._is_named = folder, form, _stem(spec), file_name is not None
        self._name = (file_name or f"{{stream_name}}{form.suffix}").replace("{stream_name}", self._stem)
        self._path = Path(folder.path, self._name)
        self.keeps_spelling = form.keeps_spelling
        self._named_at: datetime | None = None
        self._staged: tuple[object, StagedRows] | None = None  # the file's rows, with what they were read for
        name = f"{self._stem}-*{form.suffix}" if spec.mode == "append" and not file_name else self._name
        super().__init__(spec, str(Path(folder.path, name.casefold() if ignores_case else name)))

    def kinds(self, fields: list[str]) -> dict[str, Kind]:
        kinds = entry.spelled_as(fields).columns if (entry := self.entry(self._folder.manifest())) else {}
        return {name: kinds[name] for name in fields if name in kinds}

    def fit(self, rows: StagedRows) -> Fit:
        def stored() -> StagedRows | None:
            return next(self._files(rows), None) if self.spec.merges else None

        return Fit(self._form.misfits(rows, self.spec, stored), rows.key(self.spec.key))

    def lookup(self, rows: StagedRows, fields: list[str], as_spelled: bool = False) -> Iterator[Row]:
        for stored in self._files(rows):
            if set(self.spec.key) <= stored.by_name.keys():
                kinds = _key_kinds(rows, stored, self.spec.key, as_spelled and self.keeps_spelling)
                columns = map(stored.by_name.__getitem__, fields)
                values = "".join(f", {as_text.convert(column.id, column.kind, Kind.JSON)}" for column in columns)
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
        if not (entry and is_plain and self._form.is_as_written(path, entry)):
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
            stored = self._stored(entry, rows)
        if stored and change.spared and spec.mode == "replace":
            stored = _only_spared(stored, change.spared, change)
        kinds = _widened(stored, change, str(path))
        names = [*entry.columns, *list(kinds)[len(entry.columns) :]] if entry and stored else list(kinds)
        receipt = Receipt(str(path), rows.count, spared=stored.count if stored and spec.mode == "replace" else 0)
        receipt.notes += self._form.notes_on(rows, kinds)
        receipt.notes += [
            f'The column "{one.name}" now holds JSON, so its stored text is in quotes.'
            for one in (stored.columns if stored else ())
            if one.kind.is_string and kinds[one.name] is Kind.JSON
        ]
        if stored or change.retires:
            rows, receipt = Merge(change, stored or StagedRows(rows.engine, [], [], 0), kinds).rows(receipt)
        written = self._form.entry(rows.engine, spec, dict(zip(names, kinds.values(), strict=True)))
        mode = path.stat().st_mode & 0o777 if path.exists() else 0o666  # a file that was private is never less so
        draft = Path(drafts.place_for(name := str(path.relative_to(self._folder.path))))
        earlier = self._appended(drafts.manifest) if spec.mode == "append" else None
        paths = None if earlier is None else [Path(self._folder.path, one) for one in earlier]
        receipt.notes += self._form.write(rows, written, draft, mode, paths)
        if earlier is None:
            drafts.manifest.files[self._name] = structs.replace(written, columns=kinds).spelled_as(names)
        elif self._is_named:
            drafts.manifest.appended[self._name] = [name, *earlier]
        return receipt

    def _files(self, rows: StagedRows) -> Iterator[StagedRows]:
        """The rows of each of its files, the latest first."""
        if entry := self.entry(manifest := self._folder.manifest()):
            yield self._stored(entry, rows)
        for name in self._appended(manifest) if self.spec.mode == "append" else ():
            yield self._form.read(rows.engine, Path(self._folder.path, name), None, rows)

    def _stored(self, entry: FileEntry, rows: StagedRows) -> StagedRows:
        """The rows of its one file. They are read once for each batch, which has an engine of its own."""
        wanted = (rows.engine, entry := entry.spelled_as(rows.by_name))
        if not self._staged or self._staged[0] != wanted:
            self._staged = wanted, self._form.read(rows.engine, self._path, entry, rows)
        return self._staged[1]

    def _appended(self, manifest: Manifest) -> list[str]:
        """The names of its appended files, the latest first."""
        if self._is_named:
            return [name for name in manifest.appended.get(self._name, []) if Path(self._folder.path, name).is_file()]
        return sorted((name for name in Disk().names(self._folder.path) if unstamped(name) == self._name), reverse=True)

    def _new_path(self, moment: datetime) -> Path:
        """The name of an appended file. If that is taken, it gets the next second's, or a number."""
        if self._is_named:
            numbered = (self._path.with_stem(f"{self._path.stem}-{number}") for number in count(2))
            return next(path for path in chain([self._path], numbered) if not path.exists())
        moment = max(moment, self._named_at or moment)
        while (path := self._path.with_name(stamped(self._stem, moment, self._form.suffix))).exists():
            moment += timedelta(seconds=1)
        self._named_at = moment
        return path


def _stem(spec: TableSpec) -> str:
    name = spec.table or spec.stream
    if _UNSAFE.search(name) or len(name.encode()) > NAME_BYTES:
        return naming.suffixed(_UNSAFE.sub("_", name), name, NAME_BYTES)
    return name


def _widened(stored: StagedRows | None, change: Change, place: str) -> dict[str, Kind]:
    kinds = {column.name: column.kind for column in stored.columns} if stored else {}
    for column in change.rows.columns:
        old = kinds.get(column.name, column.kind)
        kinds[column.name] = wider = common_kind(stored, change.rows, column.name)
        if stored and stored.count and column.name in change.spec.key and old is Kind.DATE_TIME and wider is not old:
            raise InputFailure(
                f'The key "{column.name}" of {place} holds {old}, and as {wider} its values would no longer match.',
                'Load once with "mode": "replace".',
            )
    return kinds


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
    kinds = {name: common_kind(others, rows, name) for name in key}
    return kinds | {name: Kind.TEXT for name, kind in kinds.items() if as_spelled and kind.is_numeric}


def _key_as(rows: StagedRows, kinds: dict[str, Kind]) -> str:
    parts = ((rows.by_name[name], kind) for name, kind in kinds.items())
    return f"[{', '.join(as_text.key(as_text.convert(part.id, part.kind, kind), kind) for part, kind in parts)}]"
