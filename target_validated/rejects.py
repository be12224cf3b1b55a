"""The faults of a run, gathered on disk until they are written out in the input's order."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import msgspec

from validated.base import wording
from validated.engines.duckdb import DuckDB, json_lines, parquet
from validated.engines.sql import string
from validated.schema.fault import Fault
from validated.tables.table import Field
from validated.tables.text_table import TextColumn

_TYPES = {"seq": "bigint", "stream": "varchar", "turn": "integer"} | dict.fromkeys(Fault.__struct_fields__, "varchar")


class _Entry(msgspec.Struct, gc=False):
    seq: int
    stream: str
    turn: int  # orders the faults of one record
    rule: str
    field: str
    reason: str
    value: str | None


class Rejected(NamedTuple):
    seq: int
    stream: str
    was_staged: bool  # if so, it met its schema and failed a later check
    faults: list[Fault]


class Rejects:
    def __init__(self, engine: DuckDB) -> None:
        self.on_arrival: Counter[str] = Counter()  # records that were never staged, by stream
        self._engine = engine
        self._spool_path = engine.new_path(".jsonl")
        self._spool = self._spool_path.open("wb")
        self._longest = 0
        self._found: list[Path] = []
        self._encode = msgspec.json.Encoder().encode

    def close(self) -> None:
        self._spool.close()

    def add(self, stream: str, seq: int, faults: Sequence[Fault]) -> None:
        self.on_arrival[stream] += 1
        for turn, fault in enumerate(faults):
            line = self._encode(_Entry(seq, stream, turn, fault.rule, fault.field, fault.reason, fault.value))
            self._longest = max(self._longest, self._spool.write(line + b"\n"))

    def add_rows(self, stream: str, failing: str, value: str, fault: Fault) -> Path:
        """Give each row of a relation the same fault. `value` is SQL for the value that it names."""
        path = self._engine.new_path(".parquet")
        limit = wording.LONGEST_VALUE
        short = f"case when length({value}) > {limit} then left({value}, {limit - 3}) || '...' else {value} end"
        self._engine.copy(
            f"select seq, {string(stream)} as stream, {len(self._found)} as turn, {string(fault.rule)} as rule,"
            f" {string(fault.field)} as field, {string(fault.reason)} as reason, cast({short} as varchar) as value"
            f" from {failing}",
            path,
            "format parquet",
        )
        self._found.append(path)
        return path

    def seqs(self, stream: str, not_among: str) -> Iterator[int]:
        """The stream's rejected records that a relation lacks, in order."""
        if faults := self._faults():
            rejected = f"select distinct seq from {faults} where stream = {string(stream)}"
            query = f"select seq from ({rejected}) anti join {not_among} using (seq) order by seq"
            yield from (seq for batch in self._engine.batches(query) for (seq,) in batch)

    def records(self) -> Iterator[Rejected]:
        """Each rejected record once, in order."""
        batches = self._engine.batches(f"from {faults} order by seq, turn") if (faults := self._faults()) else ()
        for (seq, stream, was_staged), rows in groupby(
            (row for batch in batches for row in batch), itemgetter(1, 2, 0)
        ):
            yield Rejected(seq, stream, was_staged, [Fault(*row[4:]) for row in rows])

    def _faults(self) -> str | None:
        """A relation with every fault so far, if there is one."""
        self._spool.flush()
        sources = (
            [f"select false, * from {json_lines(self._spool_path, _TYPES, self._longest)}"] if self._longest else []
        )
        sources += [f"select true, * from {parquet(self._found)}"] if self._found else []
        return f"({' union all '.join(sources)})" if sources else None


def shown(text: str, column: Field | TextColumn) -> str:
    """SQL for a value as JSON spells it."""
    spelled = f"cast(to_json({text}) as varchar)" if column.kind.is_string else text
    return f"coalesce({spelled}, 'null')"


def all_shown(cells: Iterable[tuple[str, Field | TextColumn]]) -> str:
    return " || ', ' || ".join(shown(*cell) for cell in cells) or "'the row'"
