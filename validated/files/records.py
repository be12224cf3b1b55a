"""Typed files as a Singer stream: as lines of JSON or, within one process, as the table that those would give."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from validated.base import exact_json, limits
from validated.base.kinds import Kind
from validated.engines.duckdb import LINES, PART_FORMAT, DuckDB
from validated.engines.sql import any_of, count_where, json_object, string
from validated.files.survey import LINES_PER_FILE
from validated.files.typed import MALFORMED, TypedFiles, refusing_malformed
from validated.singer.taps import GUESSED
from validated.tables.staged import Part, StagedRows
from validated.tables.text_table import TextColumn


@dataclass(frozen=True)
class Typed:
    """A part's rows with their values as records would have them."""

    part: Part
    count: int
    ids: dict[str, str]  # by column: its name in the part

    def in_columns(self, columns: dict[str, TextColumn], offset: int) -> Part:
        """The part under the ids of these columns, with an offset added to each seq."""
        part, kinds = self.part, {columns[name].id: columns[name].kind for name in self.ids}
        cells = [f"seq + {offset} as seq", *(f"{id_} as {columns[name].id}" for name, id_ in self.ids.items())]
        first, last, readings = part.first_seq + offset, part.last_seq + offset, (*part.readings, ", ".join(cells))
        return replace(part, kinds=kinds, first_seq=first, last_seq=last, readings=readings)


@dataclass(frozen=True)
class Records:
    stream: str
    files: TypedFiles
    rows: StagedRows  # of the cells

    def schema(self) -> dict[str, Any]:
        schema: dict[str, Any] = self.files.schema() | {GUESSED: self.files.guess()}
        return refusing_malformed(schema) if self.rows.measure([f"count({self.files.cells.flaw})"])[0] else schema

    def lines(self, parts: list[Part] | None = None) -> Iterator[bytes]:
        """The RECORD lines, many at a time."""
        return replace(self.rows, parts=parts or self.rows.parts).csv([self._message], LINES)

    def some_lines(self, part: Part, seqs: Iterable[int]) -> Iterator[tuple[int, bytes]]:
        """The RECORD lines of some rows of a part, each with its place in that."""
        seqs = list(seqs)
        numbered = f"select row_number() over () - 1 as place, * from {replace(self.rows, parts=[part]).relation}"
        wanted = f"select unnest(string_split('{','.join(map(str, seqs))}', ','))::bigint"
        found = self.rows.engine.stream(
            f"select seq, place, encode({self._message} || chr(10)) from ({numbered}) where seq in ({wanted})"
        )
        return map({seq: (place, text) for seq, place, text in found}.__getitem__, seqs)

    def as_tables(self, key: Sequence[str]) -> Iterator[tuple[Part, Typed | None]]:
        """Each part of the cells and, if all its rows are sure to meet the schema and to have their key, its values."""
        texts, doubt = {one.name: one.text for one in self.files.columns}, self._doubt(key)
        integers = {one.name: one.text for one in self.files.columns if one.kind is Kind.INTEGER}
        is_minus_zero = any_of(["false", *(f"{text} = '-0'" for text in integers.values())])
        values = texts | {name: f"if({text} = '-0', '0', {text})" for name, text in integers.items()}
        ids = {name: f"t{number}" for number, name in enumerate(texts)}
        calculated = ", ".join(f"try({value}) as {ids[name]}" for name, value in values.items())

        def typed(engine: DuckDB, part: Part) -> tuple[Part, Typed | None]:
            relation = replace(self.rows, parts=[part]).relation
            are_cells = part.kinds.keys() >= set(texts.values())
            questions = [doubt, is_minus_zero if are_cells else "true"]
            count, doubtful, changed = engine.measure(relation, ["count(*)", *map(count_where, questions)])
            if doubtful or not count:
                return part, None
            if not changed:
                return part, Typed(part, count, texts)
            engine.copy(f"select seq, {calculated} from {relation}", path := engine.new_path(".parquet"), PART_FORMAT)
            return part, Typed(Part(path, {}, part.first_seq, part.last_seq), count, ids)

        return self.rows.engine.piecewise(typed, self.rows.parts)

    def _doubt(self, key: Sequence[str]) -> str:
        """SQL for the rows that need a closer look."""
        cells, doubts = self.files.cells, [self.files.doubt or "false", f"{self.files.cells.flaw} is not null"]
        # Strict JSON has no lone surrogate and no NaN, and a record's depth has its limit.
        doubts += [f"contains(lower({cells.original}), '\\ud')"] if cells.survey.is_json else []
        odd = string(f"NaN|Infinity|[\\[{{](?:[^\\[{{]*[\\[{{]){{{limits.NESTING - 2}}}")
        doubts += [f"regexp_matches({one.json}, {odd})" for one in self.files.columns if one.kind is Kind.JSON]
        return any_of(doubts + [f"{one.json} is null" for one in self.files.columns if one.name in key])

    @cached_property
    def _message(self) -> str:
        """SQL for a row's whole RECORD line. `source` lets a target say where a rejected record came from."""
        engine, flaw, survey = self.files.cells.engine, self.files.cells.flaw, self.files.cells.survey
        malformed = json_object({MALFORMED: engine.json_string(flaw)})
        record = f"case when {flaw} is null then {self.files.record} else {malformed} end"
        labels = (f"{survey.label(number)} " for number in range(len(survey.files)))
        listed = ", ".join(string(exact_json.dumps(label).decode()[:-1]) for label in labels)
        source = f"""concat([{listed}][seq // {LINES_PER_FILE} + 1], seq % {LINES_PER_FILE}, '"')"""
        envelope = {"type": string('"RECORD"'), "stream": string(exact_json.dumps(self.stream).decode())}
        return json_object(envelope | {"record": record, "source": source})
