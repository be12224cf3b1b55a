"""One stream's rows into its table, inside the run's transaction."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

import psycopg

from validated.base import wording
from validated.base.errors import DestinationFailure, InputFailure
from validated.base.kinds import Kind
from validated.base.wording import Counted
from validated.destinations import naming
from validated.destinations.bookkeeping import DELETED_AT, VERSION
from validated.destinations.postgres import columns, deletes
from validated.destinations.postgres.columns import Placement
from validated.destinations.postgres.copying import copy_rows, staging_name
from validated.destinations.postgres.definition import inspect, views_on
from validated.destinations.postgres.guards import require_taken
from validated.destinations.postgres.keys import equals
from validated.destinations.postgres.ledger import Ledger, TableEntry
from validated.destinations.postgres.names import TableName
from validated.destinations.postgres.statements import Statements, arriving, staged_columns
from validated.destinations.protocol import Change, Receipt
from validated.engines.postgres_connection import Connection, reason
from validated.engines.postgres_types import TYPES, kind_of
from validated.engines.sql import count_where, identifier, string
from validated.tables import as_text
from validated.tables.staged import StagedRows


class Writing:
    """The steps that store one change in its table. Call its public methods in their order."""

    def __init__(self, connection: Connection, name: TableName, change: Change) -> None:
        self._connection = connection
        self._name = name
        self._stored = inspect(connection, name)
        self._change = change
        self._placed = {placement.source.name: placement for placement in columns.place(change.rows, self._stored)}
        self.statements = Statements(name, self._stored, change, self._placed)
        self._key = self.statements.key
        self.receipt = Receipt(
            str(name), notes=[*self._renamed_notes(), self._microsecond_note()], stored_as=(name.schema, name.name)
        )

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
        for placement in self._placed.values():
            if placement.stored and placement.stored.sequence and self._change.rows.count:
                self._advance(placement.stored.sequence, placement.name)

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
        self._execute(self.statements.create)
        copy_rows(self._connection, self._change.rows, [one.text for one in self._placed.values()], self._name)
        if add_key := self.statements.add_key:  # an index is quicker to build afterwards
            self._execute(add_key)
        return self._change.rows.count

    def _advance(self, sequence: str, column: str) -> None:
        """Move a sequence past the values that we loaded, or the table's own next insert would repeat one."""
        rights = " and ".join(
            f"has_sequence_privilege({string(sequence)}, '{right}')" for right in ("select", "update")
        )
        if not self._execute(f"select where {rights}"):
            self.receipt.notes.append(f'The role may not move {sequence} past the loaded values of "{column}".')
            return
        self._execute(
            f"select setval(seqrelid, highest) from pg_sequence, {sequence},"
            f" (select max({identifier(column)})::bigint as highest from {self._name.sql}) as loaded"
            f" where seqrelid = {string(sequence)}::regclass"
            " and seqincrement > 0 and highest between last_value and seqmax"
        )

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
        if views := views_on(self._connection, self._name, placement.name):
            raise DestinationFailure(
                f"{problem}, but Postgres refuses while {wording.listing(sorted(views))} reads it.",
                "Drop that view, run again, and create it anew.",
            )
        try:
            self._execute(
                f"alter table {self._name.sql} alter column {name} type {placement.type}"
                f" using {as_json.get(placement.type, f'{name}::{placement.type}')}"
            )
        except (psycopg.NotSupportedError, psycopg.ProgrammingError) as error:
            raise DestinationFailure(f"{problem}, but Postgres refuses: {reason(error)}.", advice) from None

    def _into_stored(self) -> int:
        spec, rows, statements = self._change.spec, self._change.rows, self.statements
        if not (rows.count or self._change.spared):
            return 0
        with self._staged(rows, list(self._placed.values()), "rows") as staged:
            self.make_room(staged)
            if not statements.merges:
                return self._expect(self._execute(statements.insert(staged)[0]), rows.count)
            self._note_fixed_values(staged)
            if update := statements.update(staged):
                self._refuse_ambiguous_key(staged)
                if self._write(*update) == rows.count and spec.mode == "upsert":
                    return rows.count  # none is new
            inserted = self._write(*statements.insert(staged))
        return inserted if spec.mode == "insert_ignore" else rows.count

    def make_room(self, staged: str) -> None:
        """Under `replace`, remove the spared rows whose key was rejected, but also arrives sound."""
        if self._change.spec.mode == "replace" and self._change.spared:
            arrives = f"exists (select from {staged} as new where {self.statements.same_key})"
            deletes.delete(self._connection, self._name, arrives)
            self.receipt.spared = self._count(self._name.sql)

    def _note_fixed_values(self, staged: str) -> None:
        for one in self._placed.values():
            if one.stored and one.stored.is_fixed and one not in self._key and self._change.spec.mode == "upsert":
                differs = f"{self.statements.same_key} and old.{identifier(one.name)} <> {arriving(one)}"
                count = self._count(f"{self._name.sql} as old, {staged} as new where {differs}")
                self.receipt.notes.append(Counted("Kept the stored identity, not the record's, in {}.", "row", count))

    def _refuse_ambiguous_key(self, staged: str) -> None:
        if self._change.spec.mode == "upsert" and not self._key_is_sure():
            pairs = f"{self._name.sql} as old, {staged} as new where {self.statements.same_key}"
            if self._execute(
                f"select from {pairs} group by {', '.join(map(arriving, self._key))} having count(*) > 1 limit 1"
            ):
                raise naming.ambiguous_key(str(self._name), self._change.spec.key)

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
            same = " and ".join(equals(old, f"new.{new.source.id}") for old, new in zip(self._key, parts, strict=True))
            yield f"exists (select from {staged} as new where {same})"

    def _column(self, field: str) -> str | None:
        """SQL for one of our own columns, if the table has it."""
        placement = self._placed.get(field)
        return (
            identifier(placement.name if placement else field) if placement or field in self._stored.columns else None
        )

    @contextmanager
    def _staged(self, rows: StagedRows, placements: list[Placement], purpose: str) -> Iterator[str]:
        """Copy rows into a table that lasts for the block."""
        table, texts = staging_name(self._connection, self._name, purpose), staged_columns(placements)
        self._execute(f"create unlogged table {(name := table.sql)} ({', '.join(texts)})")
        copy_rows(self._connection, rows, list(texts.values()), table)
        if self._key and (self._change.spec.merges or self._change.spared):
            key = ", ".join(rows.by_name[part].id for part in self._change.spec.key)
            self._execute(f"analyze {name} ({key})")
        yield name
        self._execute(f"drop table {name}")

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
            count_where(as_text.is_finer_than_microseconds(placement.source.id))
            for placement in self._placed.values()
            if placement.family.has_microseconds and placement.source.kind is not Kind.DATE
        ]
        cut = sum(self._change.rows.measure(finer))
        return Counted("Cut {} to microseconds, the finest that Postgres keeps.", "time", cut)
