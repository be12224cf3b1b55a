"""A run's rows joined with those that a file already holds."""

from dataclasses import dataclass, replace
from functools import cached_property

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
    """Merges arriving rows into a file's. Stored rows keep their places, and new ones follow.

    The stored rows are not copied. What changes in them is joined to them by seq when they are written.
    """

    change: Change
    stored: StagedRows
    kinds: dict[str, Kind]  # the file's columns after this run, the stored ones first

    def rows(self, receipt: Receipt) -> tuple[StagedRows, Receipt]:
        """The file's rows, and the receipt with what became of the stored rows."""
        change, engine = self.change, self.stored.engine
        old = replace(self.stored, columns=self._columns)
        matches = engine.keep(
            f"select old.seq, new.seq as arriving, new.* exclude (seq, key) from (select seq, {self._key(old)} as key"
            f" from {old.relation}) as old join {self._arriving} as new using (key) order by old.seq"
        )
        pairs, matched = engine.measure(matches, ["count(*)", "count(distinct arriving)"])
        if pairs > matched and change.spec.mode == "upsert":
            raise naming.ambiguous_key(str(receipt.location), change.spec.key)
        if change.spec.mode == "insert_ignore":
            receipt = replace(receipt, loaded=receipt.loaded - matched)
        rows = self._with_new(self._refreshed(old, matches) if matched else old, matches)
        if change.removed:
            rows = rows.without(self._among(rows, change.removed))
        if change.spared and change.version is not None and (version := rows.by_name.get(VERSION)):
            staying = self._among(rows, change.spared, self._is_older(version))
            rows = _setting(rows, version, str(change.version), staying)
        return self._retiring(rows, receipt) if change.retires else (rows, receipt)

    @cached_property
    def _columns(self) -> list[TextColumn]:
        """The file's columns. The stored ones keep their ids."""
        ids = {column.name: column.id for column in self.stored.columns}
        return [
            TextColumn(name, kind, ids.get(name, f"added{number}"))
            for number, (name, kind) in enumerate(self.kinds.items())
        ]

    @cached_property
    def _arriving(self) -> str:
        """The arriving rows in the file's kinds: `seq`, `key`, and for each id `new_ID` and, in a feed, `lacks_ID`."""
        rows, cells = self.change.rows, ["seq", f"{self._key(self.change.rows)} as key"]
        for column in self._columns:
            cells.append(f"{self._text(rows, column.name)} as new_{column.id}")
            if (sent := rows.by_name.get(column.name)) and sent.absent:
                cells.append(f"{sent.absent} as lacks_{column.id}")
        # Kept, since DuckDB takes minutes to plan a join with a few hundred of these expressions.
        return rows.engine.keep(f"select {', '.join(cells)} from {rows.relation}")

    def _refreshed(self, old: StagedRows, matches: str) -> StagedRows:
        """The stored rows, with the values that arrived for them."""
        rewrites = {}
        for column in map(old.by_name.__getitem__, self.change.refreshed(self.stored.by_name)):
            sent = self.change.rows.by_name.get(column.name)
            stays = f"arriving is null or lacks_{column.id}" if sent and sent.absent else "arriving is null"
            rewrites[column.id] = f"if({stays}, {column.id}, new_{column.id})"
        return old.beside(matches).rewriting(rewrites) if rewrites else old

    def _with_new(self, old: StagedRows, matches: str) -> StagedRows:
        """The stored rows, and after them the arriving ones whose key is new."""
        offset = old.parts[-1].last_seq + 1 if old.parts else 0
        cells = ", ".join(f"new_{column.id} as {column.id}" for column in old.columns)
        unmatched = f"{self._arriving} as new anti join {matches} as matches on new.seq = matches.arriving"
        query = f"select seq + {offset} as seq, {cells} from {unmatched} order by 1"
        new = StagedRows.of_query(old.engine, query, old.columns)
        return replace(old, parts=old.parts + new.parts, count=old.count + new.count)

    def _retiring(self, rows: StagedRows, receipt: Receipt) -> tuple[StagedRows, Receipt]:
        """Mark or delete the rows of older versions."""
        deleted_at = self.change.deleted_at
        is_live = f"{rows.by_name[DELETED_AT].id} is null" if deleted_at else "true"
        is_retired = f"({self._is_older(rows.by_name[VERSION])} and {is_live})"  # null for a row with no version
        retired, unversioned = rows.measure([count_where(is_retired), count_where(f"{is_retired} is null")])
        is_emptied = not deleted_at and 0 < retired == rows.count
        if retired:
            seqs = rows.engine.keep(f"select seq from {rows.relation} where {is_retired}")
            rows = _setting(rows, rows.by_name[DELETED_AT], deleted_at, seqs) if deleted_at else rows.without(seqs)
        return rows, replace(receipt, retired=retired, unversioned=unversioned, is_emptied=is_emptied)

    def _among(self, rows: StagedRows, keys: StagedRows, condition: str = "true") -> str:
        """A relation of the seqs of the rows that have one of these keys, and meet a condition."""
        has_key = f"{self._key(rows)} in (select {self._key(keys)} from {keys.relation})"
        return rows.engine.keep(f"select seq from {rows.relation} where {condition} and {has_key}")

    def _is_older(self, version: TextColumn) -> str:
        return f"try_cast({version.id} as hugeint) < {self.change.version}"

    def _key(self, rows: StagedRows) -> str:
        """SQL for the rows' key as one value, in the file's kinds."""
        parts = [as_text.key(self._text(rows, name), self.kinds[name]) for name in self.change.spec.key]
        return f"cast(to_json([{', '.join(parts)}]) as varchar)" if len(parts) > 1 else "".join(parts) or "null"

    def _text(self, rows: StagedRows, name: str) -> str:
        """SQL for one of the rows' columns as the file holds it."""
        column = rows.by_name.get(name)
        return as_text.published(column.id, column.kind, self.kinds[name]) if column else "null::varchar"


def _setting(rows: StagedRows, column: TextColumn, text: str, seqs: str) -> StagedRows:
    """The rows, with a text in one column of some of them."""
    flag = f"sets_{column.id}"
    rewrite = f"if({flag}, {string(text)}, {rows.text(column)})"
    return rows.beside(f"(select seq, true as {flag} from {seqs})").rewriting({column.id: rewrite})


def common_kind(stored: StagedRows | None, rows: StagedRows, name: str) -> Kind:
    """The kind that holds a column's stored values and its arriving ones. A side with no values has no say."""
    new = rows.by_name[name]
    if stored is None or (old := stored.by_name.get(name)) is None or old.kind is new.kind.published:
        return new.kind.published
    if not rows.measure([f"count({new.id})"])[0]:
        return old.kind
    return (old.kind.widen(new.kind) if stored.measure([f"count({old.id})"])[0] else new.kind).published
