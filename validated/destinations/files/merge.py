"""A run's rows joined with those that a file already holds."""

from dataclasses import dataclass, replace

from validated.base.kinds import Kind
from validated.destinations import naming
from validated.destinations.bookkeeping import DELETED_AT, VERSION
from validated.destinations.protocol import Change, Receipt
from validated.engines.sql import count_where, string
from validated.tables import as_text
from validated.tables.staged import StagedRows
from validated.tables.text_table import TextColumn


@dataclass(frozen=True)
class Merge:
    """Merges arriving rows into a file's. Stored rows keep their places, and new ones follow."""

    change: Change
    stored: StagedRows | None
    kinds: dict[str, Kind]  # the file's columns after this run

    @property
    def _ids(self) -> dict[str, str]:
        return {name: f"m{number}" for number, name in enumerate(self.kinds)}

    def rows(self, receipt: Receipt) -> tuple[StagedRows, Receipt]:
        """The file's rows, and the receipt with what became of the stored rows."""
        change, engine, cells, kept = self.change, self.change.rows.engine, self._ids, "true"
        merged = f"(select 0 as stored_seq, * from {self._side(change.rows)})"
        if self.stored:
            merged, matched = self._joined(self.stored, str(receipt.location))
            receipt = replace(receipt, loaded=receipt.loaded - (matched if change.spec.mode == "insert_ignore" else 0))
        if change.removed:
            merged = f"(from {merged} where not {self._is_among(change.removed)})"
        if change.spared and change.version is not None and VERSION in cells:
            stays = f"{self._is_older} and {self._is_among(change.spared)}"
            version = f"if({stays}, '{change.version}', {cells[VERSION]}) as {cells[VERSION]}"
            merged = f"(select * replace ({version}) from {merged})"
        if change.retires:
            merged = self._with_retired(merged, cells)
            counts = ["count(*)", count_where("retired"), count_where("retired is null")]
            rows, retired, unversioned = engine.measure(merged, counts)
            is_emptied = not change.deleted_at and 0 < retired == rows
            receipt = replace(receipt, retired=retired, unversioned=unversioned, is_emptied=is_emptied)
            if change.deleted_at:
                cells[DELETED_AT] = f"if(retired, {string(change.deleted_at)}, {cells[DELETED_AT]})"
            else:
                kept = "retired is not true"
        columns = [TextColumn(name, kind, self._ids[name]) for name, kind in self.kinds.items()]
        listed = ", ".join(f"{cells[column.name]} as {column.id}" for column in columns)
        ordered = f"select {listed} from {merged} where {kept} order by stored_seq nulls last, seq"
        return StagedRows.of_query(engine, f"select {engine.row_number} as seq, * from ({ordered})", columns), receipt

    def _side(self, rows: StagedRows) -> str:
        """The rows in the file's columns and kinds, with their key as one value."""
        cells = {
            name: as_text.published(column.id, column.kind, kind) if (column := rows.by_name.get(name)) else "null"
            for name, kind in self.kinds.items()
        }
        listed = ", ".join(f"cast({cell} as varchar) as m{number}" for number, cell in enumerate(cells.values()))
        ids = self._ids
        listed += "".join(f", {one.absent} as lacks_{ids[one.name]}" for one in rows.columns if one.absent)
        key = ", ".join(as_text.key(ids[name], self.kinds[name]) for name in self.change.spec.key)
        whole_key = f"cast(to_json([{key}]) as varchar)" if len(self.change.spec.key) > 1 else key or "null"
        return f"(select *, {whole_key} as key from (select seq, {listed} from {rows.relation}))"

    def _joined(self, stored: StagedRows, place: str) -> tuple[str, int]:
        """Both sides as one relation, and how many of the arriving keys were stored."""
        old, new = self._side(stored), self._side(self.change.rows)
        pairs, matched = stored.engine.row(
            f"select count(*), count(distinct new.seq) from {old} as old join {new} as new using (key)"
        )
        if pairs > matched and self.change.spec.mode == "upsert":
            raise naming.ambiguous_key(place, self.change.spec.key)
        refreshed, arriving = set(self.change.refreshed(stored.by_name)), self.change.rows.by_name

        def is_new(name: str, id_: str) -> str:
            is_sent = f" and not new.lacks_{id_}" if name in arriving and arriving[name].absent else ""
            return f"new.seq is not null{is_sent}" if name in refreshed else "old.seq is null"

        cells = ", ".join(f"if({is_new(name, id_)}, new.{id_}, old.{id_}) as {id_}" for name, id_ in self._ids.items())
        return (
            f"(select old.seq as stored_seq, new.seq, coalesce(old.key, new.key) as key, {cells}"
            f" from {old} as old full join {new} as new on old.key = new.key)"
        ), matched

    def _with_retired(self, merged: str, cells: dict[str, str]) -> str:
        """Add the column `retired`. It is null for a row that has no version to tell by."""
        is_live = f"{cells[DELETED_AT]} is null" if self.change.deleted_at else "true"
        return f"(select *, {self._is_older} and {is_live} as retired from {merged})"

    @property
    def _is_older(self) -> str:
        return f"try_cast({self._ids[VERSION]} as hugeint) < {self.change.version}"

    def _is_among(self, keys: StagedRows) -> str:
        return f"coalesce(key in (select key from {self._side(keys)}), false)"


def common_kind(stored: StagedRows | None, rows: StagedRows, name: str) -> Kind:
    """The kind that holds a column's stored values and its arriving ones. A side with no values has no say."""
    new = rows.by_name[name]
    if stored is None or (old := stored.by_name.get(name)) is None or old.kind is new.kind.published:
        return new.kind.published
    if not rows.measure([f"count({new.id})"])[0]:
        return old.kind
    return (old.kind.widen(new.kind) if stored.measure([f"count({old.id})"])[0] else new.kind).published
