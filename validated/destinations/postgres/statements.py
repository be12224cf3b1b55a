"""The statements that take staged rows, called `new`, into their table, called `old`."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property

from validated.destinations.bookkeeping import EXTRA
from validated.destinations.postgres.columns import Placement
from validated.destinations.postgres.definition import Definition
from validated.destinations.postgres.names import TableName
from validated.destinations.protocol import Change
from validated.engines.sql import identifier


@dataclass(frozen=True)
class Statements:
    table: TableName
    stored: Definition
    change: Change
    placed: dict[str, Placement]  # by field

    @cached_property
    def key(self) -> list[Placement]:
        return [self.placed[name] for name in self.change.spec.key]

    @property
    def merges(self) -> bool:
        return self.change.spec.merges and bool(self.key)

    @property
    def same_key(self) -> str:
        return " and ".join(f"old.{identifier(part.name)} = {arriving(part)}" for part in self.key)

    @property
    def create(self) -> str:
        definitions = ", ".join(f"{identifier(placement.name)} {placement.type}" for placement in self.placed.values())
        return f"create table {self.table.sql} ({definitions})"

    @property
    def add_key(self) -> str | None:
        has_one = self.key and self.change.spec.mode != "append"
        return f"alter table {self.table.sql} add primary key ({_names(self.key)})" if has_one else None

    def insert(self, staged: str) -> tuple[str, str]:
        """The statement that adds the new rows, and a relation of those."""
        written = [placement for placement in self.placed.values() if placement.is_written]
        values = (self._or_else(one, one.stored.default if one.stored else None) for one in written)
        is_new = f"not exists (select from {self.table.sql} as old where {self.same_key})" if self.merges else "true"
        rows = f"{staged} as new where {is_new}"
        into = f"{self.table.sql} ({_names(written)}) overriding system value"
        return f"insert into {into} select {', '.join(values)} from {rows}", rows

    def update(self, staged: str) -> tuple[str, str] | None:
        """The statement that refreshes the stored rows, and a relation of those. ON CONFLICT would need an index."""
        if not (self.merges and (changes := self._assignments())):
            return None
        # Rows that did not change are not rewritten. `*<>` compares bytes, so it suits every type.
        old, new = ", ".join(f"old.{name}" for name in changes), ", ".join(changes.values())
        joined = f"{staged} as new where {self.same_key} and row({old})::record *<> row({new})::record"
        assignments = ", ".join(f"{name} = {value}" for name, value in changes.items())
        table = f"{self.table.sql} as old"
        return f"update {table} set {assignments} from {joined}", f"{table}, {joined}"

    def _assignments(self) -> dict[str, str]:
        columns = self.stored.columns
        fixed = {name for name, column in columns.items() if column.is_generated or column.is_fixed}
        resettable = [name for name, column in columns.items() if (column.ours or name != EXTRA) and name not in fixed]
        changes = {}
        for name in self.change.refreshed(resettable):
            if (placement := self.placed.get(name)) is None:
                changes[identifier(name)] = f"null::{columns[name].type}"
            elif placement not in self.key and placement.name not in fixed:
                # Outside a change feed an absent field becomes null, if the column allows that.
                keeps = self.change.is_feed or (placement.stored and placement.stored.not_null)
                column = identifier(placement.name)
                changes[column] = self._or_else(placement, f"old.{column}" if keeps else None)
        return changes

    def _or_else(self, placement: Placement, other: str | None) -> str:
        """The arriving value, or another in the rows that lack it."""
        if not (placement.lacking and other):
            return arriving(placement)
        lacks = f"get_bit(new.lacks, {self._bits[placement.name]}) = 1"
        return f"case when {lacks} then ({other})::{placement.type} else {arriving(placement)} end"

    @cached_property
    def _bits(self) -> dict[str, int]:
        return {one.name: bit for bit, one in enumerate(_with_bits(self.placed.values()))}


def arriving(placement: Placement) -> str:
    return placement.cast(f"new.{placement.source.id}")


def staged_columns(placements: Collection[Placement]) -> dict[str, str]:
    """The definition of each staged column, and DuckDB SQL for its text."""
    columns = {f"{one.source.id} {one.carrier}": one.text for one in placements}
    bits = [f"if({one.lacking}, '1', '0')" for one in _with_bits(placements)]
    return columns | ({"lacks varbit": f"concat({', '.join(bits)})"} if bits else {})


def _with_bits(placements: Iterable[Placement]) -> list[Placement]:
    """The values that a row may lack, in the order of their bits. With a column for each, a wide row would not fit."""
    return [one for one in placements if one.lacking]


def _names(placements: Iterable[Placement]) -> str:
    return ", ".join(identifier(placement.name) for placement in placements)
