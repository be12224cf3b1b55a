"""Files with their columns typed: as JSON records, as a schema, and as a table for the rules."""

from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

from validated.base import formats, wording
from validated.base.errors import did_you_mean
from validated.base.kinds import Kind
from validated.engines.engine import Engine
from validated.engines.sql import all_of, any_of, json_object
from validated.files import readings
from validated.files.asked import Asked
from validated.files.cells import Cells
from validated.files.guess import Guess
from validated.files.inference import TypedColumn, infer, without_nulls
from validated.files.options import EVERY_COLUMN, FileOptions
from validated.schema.check import SchemaCheck
from validated.schema.types import schema_of
from validated.tables import text_table
from validated.tables.table import Table, Written
from validated.tables.text_table import TextColumn

MALFORMED = "_malformed"  # the only field of the record for a row that could not be read

# For each, a LIKE that rules most values out quickly, and a regex. The first that fits counts.
_JSON_KINDS = {
    Kind.DATE: ('"____-__-__"', f'^"{formats.DATE}"$'),
    Kind.DATE_TIME: ('"____-__-__%', f'^"{formats.DATE_TIME}"$'),
    Kind.TEXT: ('"%', None),
    Kind.BOOLEAN: ("%e", None),
    Kind.INTEGER: (None, "^-?[0-9]+$"),
    Kind.NUMBER: (None, "^[-0-9]"),
}


@dataclass(frozen=True)
class TypedFiles:
    cells: Cells
    columns: list[TypedColumn]
    options: FileOptions
    check: SchemaCheck | None
    asked: Asked
    left_out: frozenset[str] = frozenset()

    @classmethod
    def of(cls, cells: Cells, options: FileOptions, check: SchemaCheck | None) -> TypedFiles:
        asked, survey = Asked.of(cells.ids, options, check), cells.survey
        if survey.is_json or survey.kinds or not cells.ids:
            columns = _with_own_types(cells, options, asked)
        else:
            given = {name: kind for name, kind in asked.kinds.items() if kind is not Kind.MIXED}
            columns = infer(cells, options, given, asked.formats)
        lacking = {name: kind for name, kind in asked.declared.items() if name not in cells.ids}
        columns += [TypedColumn(name, kind, cells.engine.text("null"), "") for name, kind in lacking.items()]
        if lacking and not survey.is_json:
            survey.notes.append(f"{survey.files[0]} lacks the schema's {wording.listing(lacking)}.")
        survey.notes += _on_unknown_columns(cells, options) if cells.ids else []
        return cls(cells, columns, options, check, asked)

    def without(self, names: frozenset[str]) -> TypedFiles:
        return replace(self, columns=[column for column in self.columns if column.name not in names], left_out=names)

    @property
    def record(self) -> str:
        """SQL for a row that is not malformed, as a JSON object."""
        if self.cells.survey.is_json and not (self.left_out or self.asked.types or self.options.null_values):
            return self.cells.original
        values = {column.name: column.json for column in self.columns if column.json}
        return json_object(values, self.cells.engine.string)

    @property
    def doubt(self) -> str | None:
        """SQL for the rows that may break the schema, or None if none can."""
        misfits = [column.misfit for column in self.columns if column.misfit]
        return "true" if self.check else f"coalesce({any_of(misfits)}, false)" if misfits else None

    def schema(self) -> dict[str, Any]:
        """A given schema as it is, with the columns that it leaves open. An error cell fits no column."""
        given: dict[str, Any] = (
            self.check.written if self.check and isinstance(self.check.written, dict) else {"type": "object"}
        )
        is_open = given.get("additionalProperties", True) is True and given.get("unevaluatedProperties", True) is True
        properties = dict(given.get("properties", {}))
        for name, kind in ((column.name, column.kind) for column in self.columns):
            if name not in self.asked.declared and (is_open or name in self.asked.others):
                properties[name] = self.asked.others.get(name) or schema_of(kind)
            if name in properties and (errors := self.cells.survey.errors.get(name)) and kind.published is Kind.TEXT:
                properties[name] = {"allOf": [properties[name]], "not": {"enum": sorted(errors)}}
        schema = given | {"properties": {name: rule for name, rule in properties.items() if name not in self.left_out}}
        required = [name for name in given.get("required", []) if name not in self.left_out]
        return schema | ({"required": required} if "required" in given else {})

    def guess(self) -> Guess:
        guessed = [column for column in self.columns if column.name not in self.asked.kinds]
        survey = self.cells.survey
        return Guess(
            columns=[] if survey.kinds else [column.name for column in guessed],
            delimiters=sorted(survey.delimiters),
            date_order=self.options.date_order,
            decimal_mark=self.options.decimal_mark,
            merging=[column.name for column in guessed if self._merges_spellings(column)],
            formats=self.asked.formats,
            nulls={name: nulls for name in self.cells.ids if (nulls := self.options.nulls_of(name))},
            currencies=survey.currencies,
        )

    def table(self, relation: str, rows: int) -> Table:
        """So many of the cells' rows, as a table for the rules."""
        engine = self.cells.engine
        cells, columns = ["seq"], []
        for number, column in enumerate(self.columns):
            cells.append(f"{column.text} as t{number}")
            written = None
            is_asked = column.name in self.asked.kinds
            if column.cell and not (is_asked and column.kind in (Kind.TEXT, Kind.JSON)):
                cells += [f"{column.cell} as w{number}"] if column.cell != column.text else []
                id_ = f"w{number}" if column.cell != column.text else f"t{number}"
                written = Written(id_, partial(_could_be, column.kind, is_asked))
            columns.append(TextColumn(column.name, column.kind, f"t{number}", written=written))
        typed = f"(select {', '.join(cells)} from {relation}) as typed"
        is_respelled = any(column.text not in self.cells.ids.values() for column in self.columns)
        if is_respelled and rows * len(cells) <= engine.most_cells_remembered:
            typed = engine.remember(typed)
        return text_table.build(engine, typed, columns)

    def _merges_spellings(self, column: TypedColumn) -> bool:
        if column.cell in (None, column.text):
            return False
        hashes = f"hash({column.text}) as value, hash(trim({self.cells.ids[column.name]})) as spelling"
        ordered = f"select {hashes} from {self.cells.relation} order by 1"  # a sort can spill to disk
        is_pair = "value = lag(value) over () and spelling <> lag(spelling) over () and value <> hash(null::varchar)"
        return bool(
            self.cells.engine.value(f"select bool_or(merges) from (select {is_pair} as merges from ({ordered}))")
        )


def refusing_malformed(schema: dict[str, Any]) -> dict[str, Any]:
    """A schema that also rejects the record of a row that could not be read."""
    return schema | {"patternProperties": schema.get("patternProperties", {}) | {f"^{MALFORMED}$": {"not": {}}}}


def _could_be(kind: Kind, is_declared: bool, text: str) -> bool:
    """Whether a file may spell a value of this kind so."""
    if kind is Kind.BOOLEAN:
        return readings.TRUE_OR_FALSE.could_be(text) or (is_declared and readings.ANY_BOOLEAN.could_be(text))
    return not kind.is_dated or any(reading.could_be(text) for reading in readings.dates("DMY"))


def _with_own_types(cells: Cells, options: FileOptions, asked: Asked) -> list[TypedColumn]:
    """The columns of JSON or Parquet. Values stay as they are, but in those that `types` names."""
    engine, survey = cells.engine, cells.survey
    plain = {name: engine.json_scalar(id_) if survey.is_json else id_ for name, id_ in cells.ids.items()}
    ids = {name: without_nulls(engine, plain[name], options.nulls_of(name), id_) for name, id_ in cells.ids.items()}
    kinds = survey.kinds or _json_kinds(replace(cells, ids=ids), asked.declared)
    typed = [
        name
        for name in asked.types
        if kinds[name] is not Kind.JSON or options.for_column(options.types, name) is not None
    ]
    survey.native |= {name for name in typed if kinds[name].is_numeric and options.decimal_mark != ","}
    for name in typed if options.decimal_mark == "," else ():
        plain[name] = f"replace({plain[name]}, '.', ',')" if kinds[name].is_numeric else plain[name]
    given = {name: asked.kinds[name] for name in typed}
    read = (
        infer(replace(cells, ids={name: plain[name] for name in typed}), options, given, asked.formats) if typed else []
    )
    as_it_is = _json_column if survey.is_json else _parquet_column
    columns = {name: as_it_is(engine, name, kinds[name], id_) for name, id_ in ids.items()}
    return list((columns | {column.name: column for column in read}).values())


def _json_column(engine: Engine, name: str, kind: Kind, json: str) -> TypedColumn:
    return TypedColumn(name, kind, json if kind.is_json else engine.json_scalar(json), json)


def _parquet_column(engine: Engine, name: str, kind: Kind, text: str) -> TypedColumn:
    """NaN, infinity and the years before 1 stay text, for the schema to refuse."""
    patterns = {
        Kind.NUMBER: "[-+.0-9e]+",
        Kind.DATE: formats.DATE,
        Kind.DATE_TIME: formats.DATE_TIME,
        Kind.TIME: formats.TIME,
    }
    misfit = f"not {engine.matches(text, f'^(?:{patterns[kind]})$')}" if kind in patterns else None
    json = engine.json_string(text) if kind.is_string else text
    if kind is Kind.NUMBER:
        json = f"(case when {misfit} then {engine.json_string(text)} else {text} end)"
    return TypedColumn(name, kind, text, json, misfit=misfit)


def _on_unknown_columns(cells: Cells, options: FileOptions) -> list[str]:
    known = {name.casefold() for name in cells.ids} | {EVERY_COLUMN}
    maps = {"types": options.types, "null_values": options.null_values}
    return [
        f'"{setting}" names "{name}", which {cells.survey.files[0]} lacks. {did_you_mean(name, cells.ids)}'.strip()
        for setting, entries in maps.items()
        for name in (entries if isinstance(entries, dict) else ())
        if options.column_name(name).casefold() not in known
    ]


def _json_kinds(cells: Cells, declared: dict[str, Kind]) -> dict[str, Kind]:
    kinds, unknown = dict(declared), [name for name in cells.ids if name not in declared]
    found = cells.engine.measure(cells.relation, [_kinds_in(cells, name) for name in unknown])
    for name, bits in zip(unknown, found, strict=True):
        present = [kind for bit, kind in enumerate([*_JSON_KINDS, Kind.JSON]) if (bits or 0) >> bit & 1]
        kinds[name] = reduce(Kind.widen, present) if present else Kind.TEXT
    return kinds


def _kinds_in(cells: Cells, name: str) -> str:
    """An aggregate with one bit for each kind of value."""
    id_, engine = cells.ids[name], cells.engine
    tests = [
        all_of(filter(None, [like and f"{id_} like {engine.string(like)}", regex and engine.matches(id_, regex)]))
        for like, regex in _JSON_KINDS.values()
    ] + [f"{id_} is not null"]
    return f"bit_or(case {' '.join(f'when {test} then {1 << bit}' for bit, test in enumerate(tests))} end)"
