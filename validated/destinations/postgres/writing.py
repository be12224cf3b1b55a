"""One stream's rows into its table, inside the run's transaction."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

import psycopg

from validated.base import wording
from validated.base.errors import DestinationFailure, InputFailure
from validated.base.kinds import Kind
from validated.base.wording import Counted
from validated.destinations import naming
from validated.destinations.bookkeeping import DELETED_AT, EXTRA, VERSION
from validated.destinations.postgres import columns, deletes
from validated.destinations.postgres.columns import FINER_THAN_MICROSECONDS, Placement
from validated.destinations.postgres.definition import inspect
from validated.destinations.postgres.ledger import PREFIX, Ledger, TableEntry
from validated.destinations.postgres.names import TableName
from validated.destinations.protocol import Change, Receipt
from validated.engines.postgres_connection import Connection, reason, require_taken
from validated.engines.postgres_types import TYPES, kind_of
from validated.engines.sql import count_where, identifier, string
from validated.tables.staged import StagedRows


class Writing:
    """The steps that store one change in its table. Call its public methods in their order."""

    def __init__(self, connection: Connection, name: TableName, change: Change) -> None:
        self._connection = connection
        self._name = name
        self._stored = inspect(connection, name)
        self._change = change
        self._placed = {placement.source.name: placement for placement in columns.place(change.rows, self._stored)}
        self._key = [self._placed[name] for name in change.spec.key]
        self.receipt = Receipt(str(name), notes=[*self._renamed_notes(), self._microsecond_note()])

    def prepare(self, may_cascade_to: Collection[str]) -> None:
        """Give a stored table the run's columns, and under `replace` remove its rows."""
        if not self._stored.exists:
            return
        self.receipt.notes += self._alter()
        if self._change.spec.mode == "replace":
            with self._among(self._change.spared) as is_spared:
                deletes.empty(self._connection, self._name, f"not {is_spared}", may_cascade_to)

    def write(self) -> None:
        self.receipt.loaded = self._into_stored() if self._stored.exists else self._into_new()

    def retire(self, may_cascade_to: Collection[str]) -> None:
        """Delete the rows that a change feed removes, and mark or delete those of older versions."""
        change, receipt, table = self._change, self.receipt, self._name.sql
        if change.removed:
            with self._among(change.removed) as is_removed:
                deletes.delete(self._connection, self._name, is_removed, may_cascade_to)
        if change.version is None or not (column := self._column(VERSION)):
            return
        older = f"old.{column}::numeric < {change.version}"
        if change.spared:
            with self._among(change.spared) as is_spared:
                self._update(f"{column} = '{change.version}'", f"{older} and {is_spared}")
        if not change.retires:
            return
        live = f"old.{self._column(DELETED_AT)} is null" if change.deleted_at else "true"
        if change.deleted_at:
            marking = f"{self._column(DELETED_AT)} = {string(change.deleted_at)}"
            receipt.retired = self._update(marking, f"{live} and {older}")
        else:
            receipt.retired = deletes.delete(self._connection, self._name, older, may_cascade_to)
            receipt.is_emptied = receipt.retired > 0 and not self._execute(f"select from {table} limit 1")
        receipt.unversioned = self._count(f"{table} as old where {live} and old.{column} is null")

    def record(self, run_id: str) -> None:
        """Note in the ledger which stream feeds the table, and which columns we made."""
        made = {name: column.type for name, column in self._stored.columns.items() if column.ours}
        made |= {placement.name: placement.type for placement in self._placed.values() if placement.ours}
        entry = TableEntry(wording.printable(self._change.spec.stream), made)
        Ledger(self._connection, self._name.schema).record_table(self._name, entry, run_id)

    def _into_new(self) -> int:
        placements = list(self._placed.values())
        definitions = ", ".join(f"{identifier(placement.name)} {placement.type}" for placement in placements)
        self._execute(f"create table {self._name.sql} ({definitions})")
        self._copy(self._change.rows, [placement.text for placement in placements], self._name.sql)
        if self._key and self._change.spec.mode != "append":  # an index is quicker to build afterwards
            self._execute(f"alter table {self._name.sql} add primary key ({_names(self._key)})")
        return self._change.rows.count

    def _alter(self) -> list[str]:
        notes = []
        for placement in self._placed.values():
            if placement.stored is None:
                self._execute(f"alter table {self._name.sql} add column {identifier(placement.name)} {placement.type}")
                notes.append(f'Added the column "{placement.name}" ({placement.type}).')
            elif placement.stored.type != placement.type:
                self._widen(placement, placement.stored.type)
                verb = "Changed" if placement.stored.type == TYPES[Kind.TEXT] else "Widened"
                notes.append(f'{verb} the column "{placement.name}" from {placement.stored.type} to {placement.type}.')
        return notes

    def _widen(self, placement: Placement, old_type: str) -> None:
        name = identifier(placement.name)
        problem = f'The column "{placement.name}" of {self._name} is {old_type}, and the records need {placement.type}'
        advice = 'Change the column yourself, or load into another "table".'
        as_json = {TYPES[Kind.JSON]: f"to_jsonb({name})", TYPES[Kind.TEXT]: f"to_jsonb({name}) #>> '{{}}'"}
        respelled = placement.type in as_json and kind_of(old_type) in (Kind.DATE_TIME, Kind.TIME, Kind.NUMBER)
        if respelled and placement in self._key and self._change.spec.merges:
            raise InputFailure(f"{problem}, in which the stored keys would no longer match.", advice)
        try:
            self._execute(
                f"alter table {self._name.sql} alter column {name} type {placement.type}"
                f" using {as_json.get(placement.type, f'{name}::{placement.type}')}"
            )
        except (psycopg.NotSupportedError, psycopg.ProgrammingError) as error:
            raise DestinationFailure(f"{problem}, but Postgres refuses: {reason(error)}.", advice) from None

    def _into_stored(self) -> int:
        spec, rows, placements = self._change.spec, self._change.rows, list(self._placed.values())
        if not (rows.count or self._change.spared):
            return 0
        with self._staged(rows, placements, "rows") as staged:
            if spec.mode == "replace" and self._change.spared:  # a key may be rejected, and also arrive sound
                arrives = f"exists (select from {staged} as new where {self._same_key()})"
                deletes.delete(self._connection, self._name, arrives)
                self.receipt.spared = self._count(self._name.sql)
            insert = (
                f"insert into {self._name.sql} ({_names(placements)}) overriding system value"
                f" select {', '.join(map(_arriving, placements))} from {staged} as new"
            )
            if not (spec.merges and spec.key):
                return self._expect(self._execute(insert), rows.count)
            if self._refresh(staged) == rows.count and spec.mode == "upsert":
                return rows.count  # none is new
            is_new = f"not exists (select from {self._name.sql} as old where {self._same_key()})"
            inserted = self._write(f"{insert} where {is_new}", f"{staged} as new where {is_new}")
        return inserted if spec.mode == "insert_ignore" else rows.count

    def _refresh(self, staged: str) -> int:
        """Update the stored rows, and return how many changed. ON CONFLICT would need an index."""
        resettable = [name for name, column in self._stored.columns.items() if column.ours or name != EXTRA]
        changes = {}
        for name in self._change.refreshed(resettable):
            if (placement := self._placed.get(name)) is None:
                changes[identifier(name)] = f"null::{self._stored.columns[name].type}"
            elif placement not in self._key:
                column, value = identifier(placement.name), _arriving(placement)
                lacks = placement.source.absent and f"new.lacks_{placement.source.id}"
                changes[column] = f"case when {lacks} then old.{column} else {value} end" if lacks else value
        if not changes:
            return 0
        joined = f"{staged} as new where {self._same_key()}"
        if self._change.spec.mode == "upsert" and not self._key_is_sure():
            key = ", ".join(map(_arriving, self._key))
            if self._execute(
                f"select from {self._name.sql} as old, {joined} group by {key} having count(*) > 1 limit 1"
            ):
                raise naming.ambiguous_key(str(self._name), self._change.spec.key)
        # Rows that did not change are not rewritten. `*<>` compares bytes, so it suits every type.
        old, new = ", ".join(f"old.{name}" for name in changes), ", ".join(changes.values())
        differs = f"row({old})::record *<> row({new})::record"
        assignments = ", ".join(f"{name} = {value}" for name, value in changes.items())
        update = f"update {self._name.sql} as old set {assignments} from {joined} and {differs}"
        return self._write(update, f"{self._name.sql} as old, {joined} and {differs}")

    def _update(self, assignment: str, condition: str) -> int:
        rows = f"{self._name.sql} as old"
        return self._write(f"update {rows} set {assignment} where {condition}", f"{rows} where {condition}")

    def _write(self, statement: str, affected: str) -> int:
        """Run a write, which must reach every one of the affected rows. Returns their number."""
        if not self._stored.may_skip_writes:
            return self._execute(statement)
        meant = self._count(affected)
        return self._expect(self._execute(statement), meant)

    def _count(self, relation: str) -> int:
        ((count,),) = self._connection.execute(f"select count(*) from {relation}")
        return int(count)

    def _key_is_sure(self) -> bool:
        names = {placement.name for placement in self._key}
        return set(self._stored.primary_key) == names and all(placement.ours for placement in self._key)

    @contextmanager
    def _among(self, keys: StagedRows | None) -> Iterator[str]:
        """Stage some keys, and give a condition for the stored rows that have one of them."""
        if not keys:
            yield "false"
            return
        # Through the widest types: a rejected record's key has had no say in the column's type.
        parts = [Placement(keys.by_name[part.source.name], part.name, part.family.widest, None) for part in self._key]
        with self._staged(keys, parts, "keys") as staged:
            same = " and ".join(f"old.{identifier(one.name)}::{one.type} = new.{one.source.id}" for one in parts)
            yield f"exists (select from {staged} as new where {same})"

    def _column(self, field: str) -> str | None:
        """SQL for one of our own columns, if the table has it."""
        placement = self._placed.get(field)
        return (
            identifier(placement.name if placement else field) if placement or field in self._stored.columns else None
        )

    def _same_key(self) -> str:
        return " and ".join(f"old.{identifier(placement.name)} = {_arriving(placement)}" for placement in self._key)

    @contextmanager
    def _staged(self, rows: StagedRows, placements: list[Placement], purpose: str) -> Iterator[str]:
        """Copy rows into a table that lasts for the block. A role may not be allowed temporary ones."""
        name = TableName(self._name.schema, f"{PREFIX}{purpose}_{self._connection.info.backend_pid}").sql
        texts = {f"{one.source.id} {one.carrier}": one.text for one in placements}
        texts |= {f"lacks_{one.source.id} boolean": one.source.absent for one in placements if one.source.absent}
        self._execute(f"create unlogged table {name} ({', '.join(texts)})")
        self._copy(rows, list(texts.values()), name)
        if self._key and (self._change.spec.merges or self._change.spared):
            key = ", ".join(rows.by_name[part].id for part in self._change.spec.key)
            self._execute(f"analyze {name} ({key})")
        yield name
        self._execute(f"drop table {name}")

    def _copy(self, rows: StagedRows, texts: list[str], table: str) -> None:
        # A lone \. on a line would end the data, so a single column is always quoted.
        options = "force_quote *" if len(texts) == 1 else "delimiter ','"
        with self._connection.cursor() as cursor:
            with cursor.copy(f"copy {table} from stdin (format csv, freeze)") as copy:
                for chunk in rows.csv(texts, options):
                    copy.write(chunk)
            self._expect(cursor.rowcount, rows.count)

    def _expect(self, taken: int, sent: int) -> int:
        require_taken(str(self._name), taken, sent)
        return taken

    def _execute(self, statement: str) -> int:
        return self._connection.execute(statement).rowcount

    def _renamed_notes(self) -> list[str]:
        return [
            f'The field "{name}" is in the column "{placement.name}".'
            for name, placement in self._placed.items()
            if name != placement.name and placement.stored is None
        ]

    def _microsecond_note(self) -> Counted:
        finer = [
            count_where(f"regexp_matches({placement.source.id}, {string(FINER_THAN_MICROSECONDS)})")
            for placement in self._placed.values()
            if placement.family.has_microseconds and placement.source.kind is not Kind.DATE
        ]
        cut = sum(self._change.rows.measure(finer))
        return Counted("Cut {} to microseconds, the finest that Postgres keeps.", "time", cut)


def _names(placements: list[Placement]) -> str:
    return ", ".join(identifier(placement.name) for placement in placements)


def _arriving(placement: Placement) -> str:
    return placement.cast(f"new.{placement.source.id}")
