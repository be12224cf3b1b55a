"""Typed files as a Singer stream: as lines of JSON or, within one process, as the table that those would give."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from validated.base import exact_json, limits
from validated.base.kinds import Kind
from validated.engines.duckdb import LINES
from validated.engines.sql import any_of, count_where, json_object, string
from validated.files.survey import LINES_PER_FILE
from validated.files.typed import MALFORMED, TypedFiles, refusing_malformed
from validated.singer.taps import GUESSED
from validated.tables.staged import Part, StagedRows
from validated.tables.text_table import TextColumn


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
        numbered = (
            f"select row_number() over (order by seq) - 1 as place, * from {replace(self.rows, parts=[part]).relation}"
        )
        wanted = f"select unnest(string_split('{','.join(map(str, seqs))}', ','))::bigint"
        found = self.rows.engine.stream(
            f"select seq, place, encode({self._message} || chr(10)) from ({numbered}) where seq in ({wanted})"
        )
        return map({seq: (place, text) for seq, place, text in found}.__getitem__, seqs)

    def count_if_sound(self, part: Part, key: Sequence[str]) -> int | None:
        """The number of a part's rows, if each is sure to meet the schema and to have its key."""
        cells, doubts = self.files.cells, [self.files.doubt or "false", f"{self.files.cells.flaw} is not null"]
        # Strict JSON has no lone surrogate and no NaN, and a record's depth has its limit.
        doubts += [f"contains(lower({cells.original}), '\\ud')"] if cells.survey.is_json else []
        odd = string(f"NaN|Infinity|[\\[{{](?:[^\\[{{]*[\\[{{]){{{limits.NESTING - 2}}}")
        doubts += [f"regexp_matches({one.json}, {odd})" for one in self.files.columns if one.kind is Kind.JSON]
        doubts += [f"{one.json} is null" for one in self.files.columns if one.name in key]
        relation = replace(self.rows, parts=[part]).relation
        count, doubtful = self.rows.engine.measure(relation, ["count(*)", count_where(any_of(doubts))])
        return None if doubtful else count

    def as_table(self, part: Part, columns: dict[str, TextColumn], offset: int) -> Part:
        """A sound part's values under the ids of these columns, with an offset added to each seq."""
        path, texts = self._typed
        reading = ", ".join([f"seq + {offset} as seq", *(f"{texts[name]} as {columns[name].id}" for name in texts)])
        kinds = {columns[name].id: columns[name].kind for name in texts}
        readings = (reading,) if path else (*part.readings, reading)
        return Part(path or part.path, kinds, part.first_seq + offset, part.last_seq + offset, readings)

    @cached_property
    def _typed(self) -> tuple[Path | None, dict[str, str]]:
        """A file of the typed values, unless the cells are their own values, and each column's SQL."""
        texts = {one.name: one.text for one in self.files.columns}
        ids = set(self.files.cells.ids.values())
        is_plain = all(text in ids and all(text in part.kinds for part in self.rows.parts) for text in texts.values())
        if not is_plain:
            columns = [TextColumn(name, Kind.TEXT, f"t{number}") for number, name in enumerate(texts)]
            typed = ", ".join(f"try({texts[column.name]}) as {column.id}" for column in columns)
            staged = StagedRows.of_query(self.rows.engine, f"select seq, {typed} from {self.rows.relation}", columns)
            texts = {column.name: column.id for column in columns}
        integers = (one.name for one in self.files.columns if one.kind is Kind.INTEGER)
        texts |= {name: f"if({texts[name]} = '-0', '0', {texts[name]})" for name in integers}
        return None if is_plain else staged.parts[0].path, texts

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
