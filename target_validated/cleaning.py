"""`select` and `where`: users' SQL over the staged rows. An expression that fails on a row rejects that row."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from target_validated.bookkeeping import DELETED_AT, EXTRA, VERSION
from target_validated.rejects import Rejects, shown
from target_validated.settings import StreamSettings
from validated import formats, wording
from validated.engines.duckdb import parquet
from validated.engines.engine import QueryError
from validated.engines.sql import any_of, count_where, identifier, string
from validated.errors import UsageFailure, did_you_mean
from validated.expectations.table import matching
from validated.kinds import Kind
from validated.schema.fault import Fault
from validated.staging import as_text, sql_types
from validated.staging.rows import Part, Rows
from validated.staging.stage import PART_FORMAT
from validated.staging.text_table import TextColumn

INITCAP = r"""create or replace macro initcap(text) as case when text = '' then '' else array_to_string(list_transform(
    regexp_extract_all(text, '\pL[\pL\pM]*|\PL+'), lambda word: upper(word[1]) || lower(word[2:])), '') end"""
OURS = "_validated_"  # in front of our own names, beside the user's
DOUBLE_DIGITS = 17


@dataclass(frozen=True)
class Cleaned:
    rows: Rows  # with the rejected ones still among them
    filtered: int
    faults: list[Path]


@dataclass(frozen=True)
class _Expression:
    output: str | None  # None for `where`
    sql: str
    reads: list[str]

    @property
    def label(self) -> str:
        return '"where"' if self.output is None else f'the expression for "{self.output}"'


def renamed_from(expression: str, columns: list[str]) -> str | None:
    """The column that an expression merely names, with or without quotes."""
    name = expression.strip()
    unquoted = name[1:-1].replace('""', '"') if name[:1] == name[-1:] == '"' else name
    return matching(expression, columns) or matching(unquoted, columns)


def output_key(settings: StreamSettings, taps_key: list[str], stream: str) -> list[str]:
    """The tap's key follows its columns through a rename."""
    key = list(dict.fromkeys(taps_key if settings.key_properties is None else settings.key_properties))
    outputs = settings.outputs
    if outputs and settings.key_properties is None:
        renames = {renamed_from(sql, key): output for output, sql in reversed(outputs.items())}
        key = [name if name in outputs and name not in renames else renames.get(name, name) for name in key]
    for name in key if outputs else []:
        if name not in outputs:
            raise UsageFailure(
                f'The key of "{stream}" has "{name}", which "select" does not give.',
                f'Select it, or set "key_properties" to output columns. {did_you_mean(name, outputs)}',
            )
    return key


def clean(rows: Rows, stream: str, settings: StreamSettings, rejects: Rejects) -> Cleaned:
    return _Cleaning(rows, stream, settings).run(rejects) if settings.cleans else Cleaned(rows, 0, [])


class _Cleaning:
    def __init__(self, rows: Rows, stream: str, settings: StreamSettings) -> None:
        if EXTRA not in rows.by_name and settings.select:  # it may be named on a day when no record needs it
            rows = replace(rows, columns=[*rows.columns, TextColumn(EXTRA, Kind.JSON, "extra", bookkeeping=True)])
        self._rows, self._engine, self._stream = rows, rows.engine, stream
        self._outputs = settings.outputs
        self._kept = self._passed_through()
        self._expressions = [self._parse(name, sql) for name, sql in self._outputs.items() if name not in self._kept]
        self._expressions += [self._parse(None, settings.where)] if settings.where else []
        self._read = self._columns_read()
        table = rows.table()
        fields = {field.name: field for field in table.fields + table.bookkeeping}
        read = [fields[column.name] for column in self._read.values()]
        self._types = dict(zip(self._read, sql_types.choose(self._engine, rows.relation, read), strict=True))
        self._casts = dict(
            zip(self._read, map(partial(sql_types.cast, self._engine), read, self._types.values()), strict=True)
        )
        self._engine.rows(INITCAP)

    def run(self, rejects: Rejects) -> Cleaned:
        types = self._output_types()
        made, cells = {}, []
        for number, expression in enumerate(self._expressions):
            reader = self._engine.reader(f"{OURS}o{number}", types[number])
            if expression.output is not None:
                made[expression.output] = TextColumn(expression.output, reader.kind, f"o{number}")
                cells.append(f"{reader.text} as o{number}")
            fails = self._fails(number, reader.kind, reader.text)
            cells.append(f"case when {fails} then {self._values(expression)} end as why{number}")
        columns = {
            name: replace(column, name=name, id=f"k{place}") for place, (name, column) in enumerate(self._kept.items())
        }
        cells += [f"{OURS}{source.id} as {columns[name].id}" for name, source in self._kept.items()]
        ordered = [(columns | made)[name] for name in dict.fromkeys([*self._outputs, *columns])]
        parts = [self._clean_part(part, cells, ordered) for part in self._rows.parts]
        rows = Rows(self._engine, ordered, parts, self._rows.count)
        if not parts:
            return Cleaned(rows, 0, [])
        everything = parquet(part.path for part in parts)
        failures = [
            count_where(f"why{number} is not null and not filtered") for number in range(len(self._expressions))
        ]
        filtered, *failed = self._engine.row(
            f"select {', '.join([count_where('filtered'), *failures])} from {everything}"
        )
        faults = [self._reject(rejects, everything, number) for number, count in enumerate(failed) if count]
        return Cleaned(rows.without(f"(from {everything} where filtered)" if filtered else None), filtered, faults)

    def _passed_through(self) -> dict[str, TextColumn]:
        """By their output names. They stay text, so they keep every digit."""
        by_name = self._rows.by_name
        if not self._outputs:
            return by_name
        renames = {output: renamed_from(sql, list(by_name)) for output, sql in self._outputs.items()}
        kept = {
            output: replace(by_name[source], bookkeeping=False)
            for output, source in renames.items()
            if source is not None
        }
        # Even where the tap declares them, a deletion must stay marked and a version known.
        ours = (name for name, column in by_name.items() if name in (DELETED_AT, VERSION) or column.bookkeeping)
        return kept | {
            name: replace(by_name[name], bookkeeping=True)
            for name in ours
            if name not in self._outputs and not name.startswith(EXTRA)
        }

    def _parse(self, output: str | None, sql: str) -> _Expression:
        expression = _Expression(output, f"({sql}\n)", [])
        tree = json.loads(self._engine.value(f"select json_serialize_sql({string(f'select {expression.sql}')})"))
        if tree["error"]:
            raise self._wrong(
                expression, tree["error_message"], 'Write SQL, with double quotes around names like "Unit Cost".'
            )
        if len(tree["statements"]) != 1 or len(tree["statements"][0]["node"].get("select_list", [])) != 1:
            raise self._wrong(expression, "it is not one expression")
        return replace(expression, reads=list(dict.fromkeys(_names_in(tree))))

    def _columns_read(self) -> dict[str, TextColumn]:
        """By their names in SQL. A name is an input column's before it is an output's."""
        read: dict[str, TextColumn] = {}
        for expression in self._expressions:
            for name in expression.reads:
                known = self._rows.by_name if matching(name, list(self._rows.by_name)) else self._kept
                found = matching(name, list(known))
                if found and read.setdefault(name.lower(), known[found]).id != known[found].id:
                    raise self._wrong(expression, f'SQL cannot tell "{name}" from a name that differs only in case')
        return read

    def _query(self, relation: str, expressions: list[_Expression]) -> str:
        """Each expression's value, or null where it fails. A later one may name an earlier one's output."""
        inputs = [f"{column.id} as {OURS}{column.id}" for column in self._rows.columns]
        inputs += [f"try({cast}) as {identifier(name)}" for name, cast in self._casts.items()]
        named = {name.lower() for expression in self._expressions for name in expression.reads} - self._read.keys()
        values = []
        for number, expression in enumerate(expressions):
            values.append(f"try({expression.sql}) as {OURS}o{number}")
            if expression.output is not None and expression.output.lower() in named:
                values.append(f"try({expression.sql}) as {identifier(expression.output)}")
        return f"select {', '.join(['*', *values])} from (select seq as {OURS}seq, {', '.join(inputs)} from {relation})"

    def _output_types(self) -> list[str]:
        types = []
        for number, expression in enumerate(self._expressions):
            try:
                # SQL allows no aggregate, window or unnest in a WHERE, and neither do we: they need other rows.
                scope = self._query(self._rows.relation, self._expressions[:number])
                self._engine.describe(f"select 1 from ({scope}) where {expression.sql} is null")
                ((_, type_),) = self._engine.describe(f"select try({expression.sql}) from ({scope})")
            except QueryError as error:
                known = [*self._rows.by_name, *self._outputs]
                unknown = [name for name in expression.reads if f'"{name}" not found' in str(error)]
                if unknown:
                    raise self._wrong(
                        expression, f'there is no column "{unknown[0]}"', did_you_mean(unknown[0], known)
                    ) from None
                raise self._wrong(expression, str(error).replace("WHERE clause", "It")) from None
            if expression.output is None and type_ != "BOOLEAN":
                raise self._wrong(expression, f"it gives {type_}, not true or false")
            types.append(type_)
        return types

    def _fails(self, number: int, kind: Kind, text: str) -> str:
        expression, value = self._expressions[number], f"{OURS}o{number}"
        syntax = {
            Kind.NUMBER: "[-+.0-9eE]+",
            Kind.DATE: formats.DATE,
            Kind.DATE_TIME: formats.DATE_TIME,
            Kind.TIME: formats.TIME,
        }
        endless = f"not {as_text.matches(text, syntax[kind])}" if kind in syntax else "false"
        fails = f"case when {value} is null then try({expression.sql} is null) is null else {endless} end"
        names = [name.lower() for name in expression.reads]
        return any_of([fails, *(self._is_rounded(name) for name in names if self._types.get(name) == "double")])

    def _is_rounded(self, name: str) -> str:
        digits = f"regexp_replace({OURS}{self._read[name].id}, '[eE].*|[^0-9eE]', '', 'g')"
        return f"coalesce(length(trim({digits}, '0')) > {DOUBLE_DIGITS}, false)"

    def _values(self, expression: _Expression) -> str:
        values = [shown(OURS + column.id, column) for column in self._sources(expression)]
        return " || ', ' || ".join(values) or "'the row'"

    def _sources(self, expression: _Expression) -> list[TextColumn]:
        return [self._read[name.lower()] for name in expression.reads if name.lower() in self._read]

    def _clean_part(self, part: Part, cells: list[str], columns: list[TextColumn]) -> Part:
        passes, undecided = "true", []
        if self._expressions and (last := self._expressions[-1]).output is None:
            # A row whose filter needs a failed expression is rejected, not filtered.
            needed = {name.lower() for name in last.reads} - self._read.keys()
            passes = f"{OURS}o{len(self._expressions) - 1}"
            undecided = [
                n for n, one in enumerate(self._expressions) if one is last or str(one.output).lower() in needed
            ]
        filtered = f"not coalesce(passes, false) and not {any_of(f'why{number} is not null' for number in undecided)}"
        source = self._query(replace(self._rows, parts=[part]).relation, self._expressions)
        query = f"select {OURS}seq as seq, {passes} as passes, {', '.join(cells)} from ({source})"
        path = self._engine.new_path(".parquet")
        self._engine.copy(f"select *, {filtered} as filtered from ({query})", path, PART_FORMAT)
        return replace(part, path=path, kinds={column.id: column.kind for column in columns})

    def _reject(self, rejects: Rejects, everything: str, number: int) -> Path:
        expression = self._expressions[number]
        sources = ", ".join(column.name for column in self._sources(expression))
        reason = (
            f"{f'(from {sources}) ' * bool(sources)}fails in {wording.shorten(' '.join(expression.sql[1:-1].split()))}"
        )
        fault = Fault.at([expression.output or sources], "where" if expression.output is None else "select", reason)
        failing = f"(from {everything} where why{number} is not null and not filtered)"
        return rejects.add_rows(self._stream, failing, f"why{number}", fault)

    def _wrong(self, expression: _Expression, reason: str, advice: str = "") -> UsageFailure:
        reason = reason.removeprefix("Binder Error: ").rstrip(".!")
        problem = f'In the stream "{self._stream}", {expression.label} is wrong: {reason}.'
        return UsageFailure(problem, advice or "Correct it and run again.")


def _names_in(node: Any) -> Iterator[str]:
    if isinstance(node, dict) and node.get("class") == "COLUMN_REF":
        yield node["column_names"][0]
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _names_in(child)
