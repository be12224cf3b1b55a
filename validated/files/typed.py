"""Files with their columns typed: as JSON records, as a schema, and as a table for the rules."""

from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

from validated.base import formats, wording
from validated.base.kinds import Kind
from validated.engines.sql import json_object
from validated.files import readings
from validated.files.cells import Cells
from validated.files.guess import Guess
from validated.files.inference import TypedColumn, infer
from validated.files.options import FileOptions
from validated.schema.check import SchemaCheck
from validated.schema.types import TypeReader, schema_of
from validated.tables import text_table
from validated.tables.table import Table, Written
from validated.tables.text_table import TextColumn

MALFORMED = "_malformed"  # the only field of the record for a row that could not be read

_JSON_KINDS = {
    Kind.DATE: f'"{formats.DATE}"',
    Kind.DATE_TIME: f'"{formats.DATE_TIME}"',
    Kind.TEXT: '".*',
    Kind.INTEGER: "-?[0-9]+",
    Kind.NUMBER: "[-0-9].*",
    Kind.BOOLEAN: "true|false",
}


@dataclass(frozen=True)
class TypedFiles:
    cells: Cells
    columns: list[TypedColumn]
    check: SchemaCheck | None
    declared: frozenset[str]  # by the given schema
    is_whole: bool = True

    @classmethod
    def of(cls, cells: Cells, options: FileOptions, check: SchemaCheck | None) -> "TypedFiles":
        given = {}
        if check:
            types = TypeReader(check.schema)
            given = {name: types.kind(rule) for name, rule in types.properties(check.schema.root).items()}
        if cells.survey.is_json or not cells.ids:
            columns = _json_columns(cells, given)
        else:
            columns = infer(cells, options, {name: kind for name, kind in given.items() if kind is not Kind.MIXED})
        absent = cells.engine.text("null")
        columns += [TypedColumn(name, kind, absent, "") for name, kind in given.items() if name not in cells.ids]
        if given and (lacking := [name for name in given if name not in cells.ids]) and not cells.survey.is_json:
            cells.survey.notes.append(f"{cells.survey.files[0]} lacks the schema's {wording.listing(lacking)}.")
        return cls(cells, columns, check, frozenset(given))

    def without(self, names: frozenset[str]) -> "TypedFiles":
        return replace(
            self, columns=[column for column in self.columns if column.name not in names], is_whole=not names
        )

    @property
    def record(self) -> str:
        """SQL for a row that is not malformed, as a JSON object."""
        if self.cells.survey.is_json and self.is_whole:
            return self.cells.original
        values = {column.name: column.json for column in self.columns if column.json}
        return json_object(values, self.cells.engine.string)

    def schema(self) -> dict[str, Any]:
        return {"type": "object", "properties": {column.name: schema_of(column.kind) for column in self.columns}}

    def guess(self, options: FileOptions) -> Guess:
        guessed = [column for column in self.columns if column.name not in self.declared]
        names, delimiters = [column.name for column in guessed], sorted(self.cells.survey.delimiters)
        merging = [column.name for column in guessed if self._merges_spellings(column)]
        return Guess(names, delimiters, options.date_order, options.decimal_mark, merging)

    def table(self, relation: str) -> Table:
        """Some of the cells' rows, as a table for the rules."""
        engine = self.cells.engine
        cells, columns = ["seq"], []
        for number, column in enumerate(self.columns):
            cells.append(f"{column.text} as t{number}")
            written = None
            if column.cell and not (column.name in self.declared and column.kind in (Kind.TEXT, Kind.JSON)):
                cells += [f"{column.cell} as w{number}"] if column.cell != column.text else []
                id_ = f"w{number}" if column.cell != column.text else f"t{number}"
                written = Written(id_, partial(_could_be, column.kind, column.name in self.declared))
            columns.append(TextColumn(column.name, column.kind, f"t{number}", written=written))
        typed = f"(select {', '.join(cells)} from {relation}) as typed"
        if any(column.text not in self.cells.ids.values() for column in self.columns):
            typed = engine.remember(typed)
        return text_table.build(engine, typed, columns)

    def _merges_spellings(self, column: TypedColumn) -> bool:
        if column.cell in (None, column.text):
            return False
        id_ = self.cells.ids[column.name]
        spellings = f"(select distinct trim({id_}) as {id_} from {self.cells.relation})"
        return self.cells.engine.may_repeat(
            f"(from (select {column.text} as v from {spellings}) where v is not null)", "v"
        )


def _could_be(kind: Kind, is_declared: bool, text: str) -> bool:
    """Whether a file may spell a value of this kind so."""
    if kind is Kind.BOOLEAN:
        return readings.TRUE_OR_FALSE.could_be(text) or (is_declared and readings.ANY_BOOLEAN.could_be(text))
    return not kind.is_dated or any(reading.could_be(text) for reading in readings.dates("DMY"))


def _json_columns(cells: Cells, given: dict[str, Kind]) -> list[TypedColumn]:
    engine, kinds = cells.engine, dict(given)
    unknown = [name for name in cells.ids if name not in given]
    found = engine.measure(cells.relation, [_kinds_in(cells, name) for name in unknown])
    for name, bits in zip(unknown, found, strict=True):
        present = [kind for bit, kind in enumerate([*_JSON_KINDS, Kind.JSON]) if (bits or 0) >> bit & 1]
        kinds[name] = reduce(Kind.widen, present) if present else Kind.TEXT
    return [
        TypedColumn(name, kinds[name], id_ if kinds[name].is_json else engine.json_scalar(id_), id_)
        for name, id_ in cells.ids.items()
    ]


def _kinds_in(cells: Cells, name: str) -> str:
    """An aggregate with one bit for each kind of value."""
    id_ = cells.ids[name]
    tests = [cells.engine.matches(id_, f"^(?:{pattern})$") for pattern in _JSON_KINDS.values()] + [f"{id_} is not null"]
    return f"bit_or(case {' '.join(f'when {test} then {1 << bit}' for bit, test in enumerate(tests))} end)"
