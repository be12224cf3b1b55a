"""A stream's staged rows: Parquet files of text, read through DuckDB."""

from collections.abc import Iterable, Iterator, Sequence, Sized
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path

from validated.base.kinds import Kind
from validated.engines.duckdb import MEGABYTE, PART_FORMAT, DuckDB, file_name, parquet
from validated.tables import as_text, text_table
from validated.tables.catalog import mentions
from validated.tables.table import Table
from validated.tables.text_table import TextColumn

PART_CELLS = 600_000


@dataclass(frozen=True)
class Part:
    """The rows of a file between two seqs: few enough to hold in memory."""

    path: Path
    kinds: dict[str, Kind]  # by column id, as they were when the part was written
    first_seq: int
    last_seq: int
    slice: int | None = None  # which of the file's parts it is, if that has several
    readings: tuple[str, ...] = ()  # if the file has other names: SQL to select, in turn, to get `seq` and each id
    aliases: tuple[str, ...] = ()  # for the file's columns, if their own names are users'


@dataclass(frozen=True)
class StagedRows:
    engine: DuckDB
    columns: list[TextColumn]
    parts: list[Part]
    count: int
    joins: tuple[tuple[str, str], ...] = ()  # relations with a `seq`, each after its kind of join
    rewrites: dict[str, str] = field(default_factory=dict)  # by column id: SQL for what stands in for its text
    flags: tuple[str, ...] = ()  # further columns of every part, which joins once gave for `absent` and `unsent`

    @classmethod
    def of_query(cls, engine: DuckDB, query: str, columns: list[TextColumn]) -> StagedRows:
        """Stage the rows of a query, which gives an ascending `seq` and each column's id."""
        path, size = engine.new_path(".parquet"), _part_rows(columns)
        engine.copy(query, path, f"{PART_FORMAT}, row_group_size {size}")
        groups = engine.rows(
            "select stats_min_value::bigint, stats_max_value::bigint, row_group_num_rows"
            f" from parquet_metadata({file_name(path)}) where column_id = 0 order by 1"
        )
        kinds = {column.id: column.kind for column in columns}
        parts = [
            Part(path, kinds, first, last, number if len(groups) > 1 else None)
            for number, (first, last, count) in enumerate(groups)
            if count
        ]
        return cls(engine, columns, parts, sum(count for *_, count in groups))

    @classmethod
    def of_file(cls, engine: DuckDB, path: Path, count: int, texts: dict[TextColumn, str]) -> StagedRows:
        """The rows of a Parquet file with types, where they lie. Each column has SQL that makes text of its id."""
        kinds, size = {column.id: column.kind for column in texts}, _part_rows(texts)
        reading = ", ".join(["file_row_number as seq", *(f"{text} as {one.id}" for one, text in texts.items())])
        parts = [
            Part(path, kinds, first, min(first + size, count) - 1, number, (reading,), tuple(kinds))
            for number, first in enumerate(range(0, count, size))
        ]
        return cls(engine, list(texts), parts, count)

    @classmethod
    def of_pieces(cls, engine: DuckDB, pieces: Iterable[StagedRows], columns: list[TextColumn]) -> StagedRows:
        """Put together rows that were staged apart, in the order of their seqs."""
        pieces = list(pieces)
        parts = [part for piece in pieces for part in piece.parts]
        return cls(engine, columns, parts, sum(piece.count for piece in pieces))

    @cached_property
    def by_name(self) -> dict[str, TextColumn]:
        return {column.name: column for column in self.columns}

    @cached_property
    def relation(self) -> str:
        return self._relation(self.parts)

    def table(self) -> Table:
        return text_table.build(self.engine, self.relation, self.columns)

    def measure(self, aggregates: Sequence[str]) -> tuple[int, ...]:
        """Work out aggregates, each once: the rows never change, and a destination asks the same things twice."""
        if not self.count:
            return (0,) * len(aggregates)
        new = [one for one in dict.fromkeys(aggregates) if one not in self._measured]
        self._measured.update(zip(new, self.engine.measure(self.relation, new), strict=True))
        return tuple(map(self._measured.__getitem__, aggregates))

    @cached_property
    def _measured(self) -> dict[str, int]:
        return {}

    def without(self, seqs: str | None) -> StagedRows:
        return self if seqs is None else self._fewer("anti", seqs)

    def only(self, seqs: str) -> StagedRows:
        return self._fewer("semi", seqs)

    def missing_from(self, others: Sequence[StagedRows]) -> str | None:
        """A relation of the seqs that none of the others has. They are found a part at a time, in little memory."""

        def find(part: Part) -> Path:
            near = (other._relation([one for one in other.parts if _overlap(one, part)]) for other in others)
            found = " union all ".join(f"select seq from {relation}" for relation in near)
            return self.engine.keep_as_file(f"select seq from {self._relation([part])} anti join ({found}) using (seq)")

        return self.engine.keep(f"from {parquet(self.engine.ahead(find, self.parts))}") if self.parts else None

    def beside(self, relation: str) -> StagedRows:
        """With the columns of a relation that has at most one row for each seq. They are for SQL alone."""
        return replace(self, joins=(*self.joins, ("left", relation)))

    def with_columns(self, names: Sequence[str]) -> StagedRows:
        return replace(self, columns=[self.by_name[name] for name in names])

    def with_kind(self, name: str, kind: Kind) -> StagedRows:
        return replace(self, columns=[replace(one, kind=kind) if one.name == name else one for one in self.columns])

    def rewriting(self, rewrites: dict[str, str]) -> StagedRows:
        return replace(self, rewrites=self.rewrites | rewrites) if rewrites else self

    def text(self, column: TextColumn) -> str:
        """SQL for a column's text, to build another rewrite on."""
        return self.rewrites.get(column.id, column.id)

    def key(self, names: Sequence[str]) -> list[str]:
        return [as_text.key(self.by_name[name].id, self.by_name[name].kind) for name in names]

    def settled(self) -> StagedRows:
        """The same rows with their joins worked out, a part at a time. They are quicker to read."""
        if not (self.joins and self.count):
            return self
        ids = ["seq", *(column.id for column in self.columns)]
        conditions = " ".join(f"{column.absent} {column.unsent}" for column in self.columns)
        names = (name for name, _ in self.engine.describe(f"from {self.relation}"))
        flags = tuple(name for name in names if name not in ids and mentions(conditions, name))

        def stage(part: Part) -> Part:  # on this engine, since sorting takes all the memory that it may
            path = self.engine.keep_as_file(self._in_order([*ids, *flags], part))
            return Part(path, {column.id: column.kind for column in self.columns}, part.first_seq, part.last_seq)

        parts = list(self.engine.ahead(stage, self.parts))
        return StagedRows(self.engine, self.columns, parts, self.count, flags=flags)

    def csv(self, expressions: Sequence[str], options: str) -> Iterator[bytes]:
        """The rows in their order, as blocks of whole lines. The next parts are made while the caller writes."""

        def render(engine: DuckDB, part: Part) -> Path:
            path = engine.new_path(".csv")
            engine.copy(self._in_order(expressions, part), path, f"format csv, header false, {options}")
            return path

        for path in self.engine.piecewise(render, self.parts):
            with path.open("rb") as file:
                while block := file.read(MEGABYTE):
                    yield block + file.readline()
            path.unlink()

    def _in_order(self, expressions: Sequence[str], part: Part) -> str:
        return f"select {', '.join(expressions)} from {self._relation([part])} {'order by seq' if self.joins else ''}"

    def _fewer(self, join: str, seqs: str) -> StagedRows:
        fewer = replace(self, joins=(*self.joins, (join, seqs)))
        return replace(fewer, count=fewer.measure(["count(*)"])[0])

    def _relation(self, parts: list[Part]) -> str:
        if not parts:
            return f"(select cast(null as bigint) as seq, {self._projection({})} where false) as staged"
        rows = " union all ".join(map(self._select, _alike(parts)))
        if not (self.joins or self.rewrites):  # each level of a query takes time to plan
            return f"({rows}) as staged"
        joins = "".join(
            f" {kind} join (from {seqs} where {_span(parts)}) as joined{number} using (seq)"
            for number, (kind, seqs) in enumerate(self.joins)
        )
        # Every column is listed, since the time to plan `* replace` grows with the square of their number.
        cells = (one.id if self.text(one) == one.id else f"{self.text(one)} as {one.id}" for one in self.columns)
        beside = (f"joined{number}.* exclude (seq)" for number, (kind, _) in enumerate(self.joins) if kind == "left")
        every = ", ".join(["seq", *cells, *self.flags, *beside])
        return f"(select {every} from ({rows}) as parts{joins}) as staged"

    def _select(self, alike: list[Part]) -> str:
        """A query for neighbouring parts of one form."""
        rows, first = parquet(dict.fromkeys(part.path for part in alike)), alike[0]
        rows += f" as file({', '.join(first.aliases)})" if first.aliases else ""
        for reading in first.readings:
            rows = f"(select {reading} from {rows})"
        chosen = "" if first.slice is None else f" where {_span(alike)}"
        return f"select {', '.join(['seq', self._projection(first.kinds), *self.flags])} from {rows}{chosen}"

    def _projection(self, kinds: dict[str, Kind]) -> str:
        def cell(column: TextColumn) -> str:
            return as_text.convert(column.id, kinds[column.id], column.kind) if column.id in kinds else "null::varchar"

        return ", ".join(one.id if cell(one) == one.id else f"{cell(one)} as {one.id}" for one in self.columns)


def _alike(parts: list[Part]) -> Iterator[list[Part]]:
    """Group the neighbours that one query can read: whole files of one form, or a file's slices with no gap."""

    def form(placed: tuple[int, Part]) -> object:
        place, part = placed
        return part.kinds, part.readings, part.aliases, None if part.slice is None else (part.path, part.slice - place)

    return ([part for _, part in placed] for _, placed in groupby(enumerate(parts), form))


def _overlap(one: Part, other: Part) -> bool:
    return one.first_seq <= other.last_seq and other.first_seq <= one.last_seq


def _part_rows(columns: Sized) -> int:
    return max(PART_CELLS // len(columns), 2048)


def _span(parts: list[Part]) -> str:
    return f"seq between {min(part.first_seq for part in parts)} and {max(part.last_seq for part in parts)}"
