"""The changes that leave some fields out. Where their row is stored, those keep their values, and are not judged."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import islice

import msgspec
from msgspec import Raw

from validated.destinations.bookkeeping import extra_of
from validated.destinations.protocol import StoredTable
from validated.engines.sql import any_of, string
from validated.loading.cleaning.apply import clean
from validated.loading.column_map import NULL
from validated.loading.feeds.folding import Folded
from validated.loading.stream import Stream
from validated.singer.messages import decode_fields
from validated.tables import as_text
from validated.tables.catalog import mentions
from validated.tables.rejects import Failing
from validated.tables.staged import StagedRows
from validated.tables.text_table import TextColumn
from validated.tables.writer import TableWriter

CHUNK_ROWS = 200  # the values that a tap leaves out are the large ones


@dataclass(frozen=True)
class StoredValues:
    """What the table holds for the folded records' keys: the values that their rules and expressions need."""

    stream: Stream
    folded: Folded
    relation: str  # a row for each record whose key is stored, with its `_flags` and the columns
    columns: dict[str, TextColumn]

    @classmethod
    def find(cls, stream: Stream, rows: StagedRows, folded: Folded) -> StoredValues:
        assert folded.partial
        flags = "".join(f", list_contains(lacking, {string(name)}) as {flag}" for name, flag in _flags(folded).items())
        lacking = f"(select seq{flags} from {folded.partial})"
        partial = _with_absent(rows.only(lacking).beside(lacking), folded, stream)
        outputs = clean(partial, stream.spec.stream, replace(stream.selection, where=None), show_values=False).rows
        absent = [column.name for column in outputs.columns if column.absent and _is_read(column.name, stream)]
        absent += [extra.name] if (extra := extra_of(outputs)) else []
        values = stored_values(stream.table, storable_keys(outputs, stream.table), absent)
        columns = {
            column.name: replace(column, id=f"stored_{column.id}") for column in values.columns if column.name in absent
        }
        picked = "".join(f", {values.by_name[name].id} as {column.id}" for name, column in columns.items())
        # A table with no unique index may hold a key twice. Weeding those out takes much memory.
        once = "distinct on (seq)" if rows.engine.may_repeat(values.relation, "seq") else ""
        relation = rows.engine.keep(
            f"select {once} flags.*{picked} from {values.relation} join {lacking} as flags using (seq)"
        )
        return cls(stream, folded, relation, columns)

    def in_inputs(self, rows: StagedRows) -> StagedRows:
        inputs = list(rows.by_name)
        sources = {source: name for name in self.columns if (source := self.stream.selection.source_of(name, inputs))}
        return self._filled(_with_absent(rows.beside(self.relation), self.folded, self.stream), sources)

    def in_outputs(self, rows: StagedRows) -> StagedRows:
        if self.stream.selection.cleans:
            rows = self._filled(rows.beside(self.relation), {name: name for name in self.columns})
        extra = extra_of(rows)
        return (self._with_stored_extra(rows, extra) if extra and extra.name in self.columns else rows).settled()

    def missing(self, rows: StagedRows) -> list[Failing]:
        """The rows that are new, and lack a field that their schema requires."""
        is_new = f"seq in (select seq from {rows.relation}) and seq not in (select seq from {self.relation})"
        new = f"(from {self.folded.partial} where {is_new})"
        return [
            Failing(f"(from {new} where list_contains(required, {string(field)}))", "null::varchar", fault)
            for field, fault in self.folded.required.items()
        ]

    def _with_stored_extra(self, rows: StagedRows, extra: TextColumn) -> StagedRows:
        """Add to the undeclared fields of each row those that only its stored row has."""
        new, old = extra.id, self.columns[extra.name].id
        both = rows.engine.stream(
            f"select seq, {old}, {new} from {rows.relation} where {old}[1] = '{{' and {new} is not null"
        )
        merged = (
            {"seq": seq, "whole_extra": msgspec.json.encode(decode_fields(stored) | decode_fields(sent)).decode()}
            for seq, stored, sent in both
        )
        relation = rows.engine.load(merged, {"seq": "bigint", "whole_extra": "varchar"})
        return rows.beside(relation).rewriting({new: f"coalesce(whole_extra, {new})"})

    def _filled(self, rows: StagedRows, stored_names: Mapping[str, str]) -> StagedRows:
        """Give the absent cells of some columns the values of stored ones, where the column's kind can hold them."""
        fills = {}
        for name, stored_name in stored_names.items():
            column, stored = rows.by_name[name], self.columns[stored_name]
            if column.absent and stored.kind.widen(column.kind) is column.kind:
                value = as_text.convert(stored.id, stored.kind, column.kind)
                fills[column.id] = f"if({column.absent}, {value}, {rows.text(column)})"
        columns = [replace(column, is_filled=True) if column.id in fills else column for column in rows.columns]
        return replace(rows, columns=columns).rewriting(fills)


def stored_values(table: StoredTable, rows: StagedRows, fields: list[str]) -> StagedRows:
    """For each row whose key the table holds, those of the fields that it has."""
    kinds, writer = table.kinds(fields), TableWriter(rows.engine)
    for name, kind in (kinds or {"": rows.columns[0].kind}).items():  # rows need a column
        writer.declare(name, kind)
    found = table.lookup(rows, list(kinds)) if rows.count else iter(())
    while chunk := {seq: texts for seq, *texts in islice(found, CHUNK_ROWS)}:
        cells = zip(kinds, zip(*chunk.values(), strict=True), strict=True)
        writer.append(
            list(chunk), {name: [NULL if text is None else Raw(text) for text in texts] for name, texts in cells}
        )
    return writer.finish()


def storable_keys(rows: StagedRows, table: StoredTable) -> StagedRows:
    """The keys of some rows, but for those that the table could not hold."""
    keys = rows.with_columns(table.spec.key)
    unfit = any_of(
        [*(f"{one.id} is null" for one in keys.columns), *(one.condition for one in table.fit(keys).misfits)]
    )
    return keys.without(keys.engine.keep(f"select seq from {keys.relation} where {unfit}"))


def _flags(folded: Folded) -> dict[str, str]:
    """For each column that some change lacks: the name in SQL of whether one does."""
    return {name: f"lacks{number}" for number, name in enumerate(sorted(folded.lacking))}


def _with_absent(rows: StagedRows, folded: Folded, stream: Stream) -> StagedRows:
    absent = {name: f"coalesce({flag}, false)" for name, flag in _flags(folded).items()}
    key = stream.log.key.inputs if stream.log else {}
    columns = [replace(one, absent=absent.get(one.name), is_key=one.name in key) for one in rows.columns]
    return replace(rows, columns=columns)


def _is_read(output: str, stream: Stream) -> bool:
    """Whether a rule or an expression may read an output, or the input that it keeps."""
    selection, inputs = stream.selection, list(stream.writer.columns)
    calculated = [sql for name, sql in selection.outputs.items() if not selection.source_of(name, inputs)]
    arguments = (value for one in stream.plan.suite.expectations for value in one.entry["kwargs"].values())
    text = " ".join(map(str, [*calculated, selection.where, *arguments]))
    return any(mentions(text, name) for name in (output, selection.source_of(output, inputs) or output))
