"""Rows that passed and the faults of those that did not, together. Both stay on disk."""

import gzip
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import msgspec

from validated.base import wording
from validated.engines.duckdb import DuckDB, json_lines
from validated.engines.sql import any_of, count_where, string
from validated.schema.fault import Fault
from validated.tables.staged import StagedRows
from validated.tables.table import Field
from validated.tables.text_table import TextColumn

_TYPES = {"seq": "bigint", "turn": "integer"} | dict.fromkeys(Fault.__struct_fields__, "varchar")
_encode = msgspec.json.Encoder().encode


class Rejected(NamedTuple):
    seq: int
    stream: str
    was_staged: bool  # if so, it met its schema and failed a later check
    faults: list[Fault]


class Failing(NamedTuple):
    """Rows that all have one fault."""

    relation: str
    value: str  # SQL for the value that the fault names
    fault: Fault


@dataclass(frozen=True)
class Misfit:
    """Values that a column cannot take."""

    column: TextColumn
    condition: str  # DuckDB SQL on the staged rows
    reason: str
    rule: str = "destination"

    @property
    def rows(self) -> str:
        """SQL for the rows that it rejects. A value that is not written need not fit."""
        return f"({self.condition}) and not {self.column.absent}" if self.column.absent else self.condition


@dataclass(frozen=True)
class Checked:
    rows: StagedRows
    rejects: tuple[str, ...] = ()  # queries, with a row for each fault: `was_staged`, and then the columns of _TYPES

    def rejecting(self, failings: Iterable[Failing]) -> Checked:
        limit, engine, found = wording.LONGEST_VALUE, self.rows.engine, []
        for turn, (relation, value, fault) in enumerate(failings, len(self.rejects)):
            short = f"case when length({value}) > {limit} then left({value}, {limit - 3}) || '...' else {value} end"
            texts = f"{string(fault.rule)} as rule, {string(fault.field)} as field, {string(fault.reason)} as reason"
            chosen = f"true as was_staged, seq, {turn} as turn, {texts}, {short}::varchar as value"
            query = f"select {chosen} from {relation}"
            found.append(f"from {engine.keep(query)}")
        return Checked(self.rows.without(_union(found)), (*self.rejects, *found)) if found else self

    def rejecting_misfits(self, misfits: Sequence[Misfit]) -> Checked:
        counts = self.rows.measure([count_where(misfit.rows) for misfit in misfits])
        return self.rejecting(
            Failing(
                f"(from {self.rows.relation} where {misfit.rows})",
                "null" if misfit.rule == "key" else shown([(misfit.column.id, misfit.column)]),
                Fault.at([misfit.column.name], misfit.rule, misfit.reason),
            )
            for misfit, count in zip(misfits, counts, strict=True)
            if count
        )

    def with_rows(self, rows: StagedRows) -> Checked:
        return replace(self, rows=rows)

    def without(self, seqs: str) -> Checked:
        """Leave out some records, whether they passed or not."""
        rejects = tuple(f"from ({query}) anti join {seqs} using (seq)" for query in self.rejects)
        return Checked(self.rows.without(seqs), rejects)

    def rejected_for(self, fields: Iterable[str]) -> str | None:
        """A relation of the records with a fault in one of these fields."""
        named = any_of(f"field = {string(wording.printable(name))}" for name in fields)
        return f"(select seq from {_union(self.rejects)} where {named})" if self.rejects else None

    def seqs(self) -> Iterator[list[int]]:
        """Those of all records, whether they passed or not, some at a time."""
        every = " union ".join(
            f"select seq from {one}" for one in [self.rows.relation, *map("({})".format, self.rejects)]
        )
        return ([seq for (seq,) in batch] for batch in self.rows.engine.batches(f"{every} order by 1"))

    def rejected_seqs(self, not_among: StagedRows) -> Iterator[int]:
        if self.rejects:
            query = f"select distinct seq from {_union(self.rejects)} anti join {not_among.relation} using (seq)"
            yield from (seq for (seq,) in self.rows.engine.stream(f"{query} order by 1"))


class _Entry(msgspec.Struct, gc=False):
    seq: int
    turn: int  # orders the faults of one record
    rule: str
    field: str
    reason: str
    value: str | None


class FaultWriter:
    """Puts on disk the faults of records that are never staged."""

    def __init__(self, engine: DuckDB) -> None:
        self.count = 0  # of records
        self._path = engine.new_path(".jsonl.gz")  # faults repeat, and can outgrow their records
        self._longest = 0

    def append(self, faults_by_seq: Mapping[int, Sequence[Fault]]) -> None:
        lines = [
            _encode(_Entry(seq, turn, fault.rule, fault.field, fault.reason, fault.value)) + b"\n"
            for seq, faults in faults_by_seq.items()
            for turn, fault in enumerate(faults)
        ]
        with self._path.open("ab") as file:  # not kept open: a run may have hundreds of streams
            file.write(gzip.compress(b"".join(lines), compresslevel=1))
        self.count, self._longest = self.count + len(faults_by_seq), max(self._longest, *map(len, lines))

    @property
    def rejects(self) -> tuple[str, ...]:
        query = f"select false as was_staged, * from {json_lines(self._path, _TYPES, self._longest)}"
        return (query,) if self.count else ()


def in_order(engine: DuckDB, rejects: Mapping[str, Sequence[str]]) -> Iterator[Rejected]:
    """Each rejected record of several streams once, with all of its faults."""
    named = [f"select {string(stream)}, * from ({query})" for stream, queries in rejects.items() for query in queries]
    rows = engine.stream(f"from {_union(named)} order by seq, turn") if named else ()
    for (seq, stream, was_staged), of_record in groupby(rows, itemgetter(2, 0, 1)):
        yield Rejected(seq, stream, was_staged, [Fault(*row[4:]) for row in of_record])


def shown(cells: Iterable[tuple[str, Field | TextColumn]]) -> str:
    """SQL for some cells as JSON spells them."""
    spelled = (f"cast(to_json({text}) as varchar)" if column.kind.is_string else text for text, column in cells)
    return " || ', ' || ".join(f"coalesce({text}, 'null')" for text in spelled) or "'the row'"


def _union(queries: Sequence[str]) -> str:
    return f"({' union all '.join(queries)})"
