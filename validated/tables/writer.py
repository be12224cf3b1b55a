"""Rows on their way to disk. The disk holds the run, so memory does not grow with it.

Records are spooled as lines of JSON, a column at a time. A second thread turns full spools into Parquet.
"""

import re
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import repeat
from pathlib import Path
from typing import Any

import msgspec

from validated.base.kinds import Kind
from validated.engines.duckdb import MEGABYTE, PART_FORMAT, DuckDB, json_lines
from validated.tables.staged import Part, StagedRows
from validated.tables.text_table import TextColumn

SPOOL_BYTES = 6 * MEGABYTE
PLAIN_DIGITS = 100  # an integer whose exponent is beyond this keeps its exponent

_encode = msgspec.json.Encoder().encode
_split = msgspec.json.Decoder(list[msgspec.Raw]).decode


@dataclass
class Spool:
    """Rows as lines of JSON, a column at a time. Filling one takes no engine, so a worker can."""

    path: Path
    count: int = 0
    size: int = 0
    longest_line: int = 0
    first_seq: int = 0
    last_seq: int = 0

    def append(self, seqs: list[int], values: Mapping[str, Sequence[Any]], columns: Mapping[str, TextColumn]) -> None:
        pieces = [b'{"seq":', _encode(seqs)]
        for name, items in values.items():
            pieces += [b',"%b":' % columns[name].id.encode(), encode_column(items, columns[name].kind)]
        with self.path.open("ab") as file:  # not kept open: a run may have hundreds of streams
            size = file.write(b"".join([*pieces, b"}\n"]))
        self._note(Spool(self.path, len(seqs), size, size, min(seqs), max(seqs)))

    def take(self, other: Spool) -> None:
        """Move another's rows to the end of these."""
        if self.count:
            with self.path.open("ab") as file:
                file.write(other.path.read_bytes())
            other.path.unlink()
        else:
            other.path.replace(self.path)
        self._note(other)

    def _note(self, more: Spool) -> None:
        self.first_seq = min(self.first_seq, more.first_seq) if self.count else more.first_seq
        self.last_seq, self.longest_line = max(self.last_seq, more.last_seq), max(self.longest_line, more.longest_line)
        self.count, self.size = self.count + more.count, self.size + more.size


class TableWriter:
    def __init__(self, engine: DuckDB) -> None:
        self.columns: dict[str, TextColumn] = {}
        self._engine = engine
        self._parts: list[Future[Part]] = []
        self._count = 0
        self._spool = Spool(engine.new_path(".jsonl"))

    def declare(self, name: str, kind: Kind, bookkeeping: bool = False) -> None:
        column = self.columns.get(name)
        if column is None:
            self.columns[name] = TextColumn(name, kind, f"c{len(self.columns)}", bookkeeping)
        elif (wider := column.kind.widen(kind)) is not column.kind:
            self.seal()  # a part holds each column in one form
            self.columns[name] = replace(column, kind=wider)

    def append(self, seqs: list[int], values: Mapping[str, Sequence[Any]]) -> None:
        """Add rows, a column at a time. A value is JSON text in a Raw, or anything that JSON can encode."""
        self._spool.append(seqs, values, self.columns)
        if self._spool.size >= SPOOL_BYTES:
            self.seal()

    def adopt(self, part: Part, count: int) -> None:
        """Add so many rows that are on disk already."""
        self.seal()
        self._parts.append(Future())
        self._parts[-1].set_result(part)
        self._count += count

    def adopt_spool(self, spool: Spool) -> None:
        """Add the rows that a worker spooled in these columns."""
        self._spool.take(spool)
        if self._spool.size >= SPOOL_BYTES:
            self.seal()

    def finish(self) -> StagedRows:
        self.seal()
        columns = sorted(self.columns.values(), key=lambda column: column.bookkeeping)
        return StagedRows(self._engine, columns, [part.result() for part in self._parts], self._count)

    def seal(self) -> None:
        """Start turning the rows so far into a part."""
        if (spool := self._spool).count:
            kinds = {column.id: column.kind for column in self.columns.values()}
            part = Part(self._engine.new_path(".parquet"), kinds, spool.first_seq, spool.last_seq)
            is_small = not self._parts and spool.size < SPOOL_BYTES  # not worth a second engine
            engine = self._engine if is_small else self._engine.for_parts
            self._parts.append(self._engine.worker.submit(_convert, engine, spool, part))
            self._spool, self._count = Spool(self._engine.new_path(".jsonl")), self._count + spool.count


def _convert(engine: DuckDB, spool: Spool, part: Part) -> Part:
    types = {"seq": "bigint[]"} | dict.fromkeys(part.kinds, "varchar[]")
    unnested = ", ".join(f"unnest({name}) as {name}" for name in types)
    engine.copy(f"select {unnested} from {json_lines(spool.path, types, spool.longest_line)}", part.path, PART_FORMAT)
    spool.path.unlink()
    return part


def encode_column(values: Sequence[Any], kind: Kind) -> bytes:
    """A JSON array whose items DuckDB reads as each value's text. It would round a number that has no quotes."""
    if kind.is_json and (quoted := _quoted_scalars(values)):
        return quoted
    encoded = _encode(values)
    if kind.is_json:
        texts = list(map(str, _split(msgspec.json.format(encoded, indent=-1)), repeat("utf-8")))
        return _encode([None if text == "null" else text for text in texts] if "null" in texts else texts)
    if kind is Kind.NUMBER:
        quoted = b'["' + encoded[1:-1].replace(b'"', b"").replace(b",", b'","') + b'"]'
        return quoted.replace(b'"null"', b"null")
    if kind is Kind.TIME:
        return re.sub(rb'"([0-9]:)', rb'"0\1', encoded)
    if kind is Kind.INTEGER and any(mark in encoded for mark in (b".", b"e", b"E", b"-0")):
        return _encode([text and _whole(text) for text in msgspec.json.decode(encode_column(values, Kind.NUMBER))])
    return encoded


def _quoted_scalars(values: Sequence[Any]) -> bytes | None:
    """Each value's JSON as a string, if all are in Raws and none is nested. JSON holds no NUL, so that parts them."""
    if set(map(type, values)) != {msgspec.Raw} or b"\0{" in (joined := b"\0".join([b"", *values])) or b"\0[" in joined:
        return None
    escaped = joined[1:].replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\0", b'","')
    return (b'["%b"]' % escaped).replace(b'"null"', b"null")


def _whole(text: str) -> str:
    """Spell a whole number as an integer. JSON Schema counts 1.0 and 1e3 as integers."""
    try:
        number = Decimal(text)
    except ArithmeticError:
        return text
    if number.adjusted() > PLAIN_DIGITS and "e" in text.lower():
        return str(number) if number else "0"
    return format(number.to_integral_value(), "f") if number else "0"
