"""A stream's `select` and `where` as one query. An expression that fails on a row marks that row."""

from dataclasses import dataclass, replace

from target_validated.bookkeeping import DELETED_AT, EXTRA, VERSION
from target_validated.cleaning.expression import Expression
from target_validated.cleaning.names import renamed_from
from target_validated.rejects import all_shown
from target_validated.settings import StreamSettings
from validated import formats
from validated.engines.engine import QueryError
from validated.engines.sql import any_of
from validated.errors import did_you_mean
from validated.expectations.table import matching
from validated.kinds import Kind
from validated.staging import as_text, sql_types
from validated.staging.rows import Rows
from validated.staging.text_table import TextColumn

INITCAP = r"""create or replace macro initcap(text) as case when text = '' then '' else array_to_string(list_transform(
    regexp_extract_all(text, '\pL[\pL\pM]*|\PL+'), lambda word: upper(word[1]) || lower(word[2:])), '') end"""
NILADIC = {"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}  # parsed as names
# Anything else is infinite, or beyond the year 9999.
SPELLINGS = {
    Kind.NUMBER: "[-+.0-9eE]+",
    Kind.DATE: formats.DATE,
    Kind.DATE_TIME: formats.DATE_TIME,
    Kind.TIME: formats.TIME,
}


@dataclass(frozen=True)
class Calculation:
    """In the query, its value is the column `id`, and `{id}_fault` holds its inputs where it failed."""

    expression: Expression
    id: str
    sql: str
    inputs: list[TextColumn]
    earlier: list["Calculation"]  # the outputs that it reads
    type: str


class Plan:
    def __init__(self, rows: Rows, stream: str, settings: StreamSettings) -> None:
        if EXTRA not in rows.by_name and settings.select:  # it may be named on a day when no record needs it
            rows = replace(rows, columns=[*rows.columns, TextColumn(EXTRA, Kind.JSON, "extra", bookkeeping=True)])
        self.rows, self._engine = rows, rows.engine
        self._engine.rows(INITCAP)
        self._casts: dict[TextColumn, tuple[str, str]] = {}  # the type and the SQL of each input that is read
        self._kept = _passed_through(rows, settings.outputs)
        self.calculations: list[Calculation] = []
        written: list[tuple[str | None, str]] = [item for item in settings.outputs.items() if item[0] not in self._kept]
        if settings.where:
            written.append((None, settings.where))
        for output, sql in written:
            self.calculations.append(self._calculation(Expression(stream, output, sql)))
        self._outputs = {name: (column, column.id) for name, column in self._kept.items()}
        for one in self.calculations:
            if one.expression.output is not None:
                reader = self._engine.reader(one.id, one.type)
                self._outputs[one.expression.output] = TextColumn("", reader.kind, ""), reader.text
        self.columns = [
            replace(self._outputs[name][0], name=name, id=f"out{place}")
            for place, name in enumerate(dict.fromkeys([*settings.outputs, *self._kept]))
        ]

    def query(self, relation: str) -> str:
        cells = [f"{self._outputs[column.name][1]} as {column.id}" for column in self.columns]
        cells += [
            f"case when {self._fails(one)} then {_inputs_shown(one)} end as {one.id}_fault" for one in self.calculations
        ]
        passes, undecided = "true", []
        if self.calculations and (last := self.calculations[-1]).expression.output is None:
            passes, undecided = last.id, [last, *last.earlier]  # a filter that could not decide filters nothing
        filtered = f"not coalesce(passes, false) and not {any_of(f'{one.id}_fault is not null' for one in undecided)}"
        cleaned = f"select seq, {passes} as passes, {', '.join(cells)} from {self._scope(relation)}"
        return f"select *, {filtered} as filtered from ({cleaned})"

    def _scope(self, relation: str) -> str:
        """The rows with their typed inputs, and each calculation so far: null where it fails."""
        scope, pending = relation, [f"try({cast}) as {column.id}_typed" for column, (_, cast) in self._casts.items()]
        for one in self.calculations:
            if one.earlier or one is self.calculations[0]:
                scope, pending = f"(select {', '.join(['*', *pending])} from {scope})", []
            pending.append(f"try({one.sql}) as {one.id}")
        return f"(select {', '.join(['*', *pending])} from {scope})"

    def _calculation(self, expression: Expression) -> Calculation:
        inputs: dict[TextColumn, None] = {}
        earlier: list[Calculation] = []
        unknown: list[str] = []
        outputs = {one.expression.output or "": one for one in self.calculations}

        def bind(name: str, as_text: bool) -> str:
            """A name is an input column's before it is an output's."""
            for columns in (self.rows.by_name, self._kept):
                if found := matching(name, list(columns)):
                    inputs[column := self._input(columns[found].id)] = None
                    # A decimal's own text would have as many zeros as the longest of this run's numbers.
                    return column.id if as_text and column.kind.is_numeric else f"{column.id}_typed"
            if found := matching(name, list(outputs)):
                earlier.append(outputs[found])
                return outputs[found].id
            unknown.append(name)
            return f"{name} "  # a lambda's argument; or a mistake, which must not find a column of ours

        sql = expression.bound(
            self._engine, lambda name, as_text: name if name.lower() in NILADIC else bind(name, as_text)
        )
        scope = self._scope(self.rows.relation)
        try:
            # SQL allows no aggregate, window or unnest in a WHERE, and neither do we: they need other rows.
            self._engine.describe(f"select 1 from {scope} where {sql} is null")
            (_, type_), *more = self._engine.describe(f"select try({sql}) from {scope}")
        except QueryError as error:
            for name in (name for name in unknown if f'"{name} "' in str(error)):
                raise expression.wrong(
                    f'there is no column "{name}"', did_you_mean(name, [*self.rows.by_name, *outputs])
                ) from None
            raise expression.wrong(str(error)) from None
        if more or (expression.output is None and type_ not in ("BOOLEAN", '"NULL"')):
            raise expression.wrong("it gives several columns" if more else f"it gives {type_}, not true or false")
        return Calculation(expression, f"value{len(self.calculations)}", sql, list(inputs), earlier, type_)

    def _input(self, id_: str) -> TextColumn:
        column = next(column for column in self.rows.columns if column.id == id_)
        if column not in self._casts:
            table = self.rows.table()
            field = next(field for field in table.fields + table.bookkeeping if field.text == id_)
            (type_,) = sql_types.choose(self._engine, self.rows.relation, [field])
            # A file's column with no values has no type to speak of, and must suit any expression.
            is_blank = column.kind is Kind.TEXT and not self.rows.measure([f"count({id_})"])[0]
            self._casts[column] = type_, "null" if is_blank else sql_types.cast(self._engine, field, type_)
        return column

    def _fails(self, one: Calculation) -> str:
        kind, text, _ = self._engine.reader(one.id, one.type)
        endless = f"not {as_text.matches(text, SPELLINGS[kind])}" if kind in SPELLINGS else "false"
        doubles = [column.id for column in one.inputs if self._casts[column][0] == "double"]
        rounded = (
            f"coalesce({as_text.key(id_, Kind.NUMBER)} <> {as_text.key(f'({id_}_typed::text)', Kind.NUMBER)}, false)"
            for id_ in doubles
        )
        return any_of([f"case when {one.id} is null then try({one.sql} is null) is null else {endless} end", *rounded])


def _passed_through(rows: Rows, outputs: dict[str, str]) -> dict[str, TextColumn]:
    """By their output names. They stay text, so they keep every digit."""
    if not outputs:
        return rows.by_name
    renames = {output: renamed_from(sql, list(rows.by_name)) for output, sql in outputs.items()}
    kept = {
        output: replace(rows.by_name[name], bookkeeping=False) for output, name in renames.items() if name is not None
    }
    # Even where the tap declares them, a deletion must stay marked and a version known.
    ours = [column for column in rows.columns if column.name in (DELETED_AT, VERSION) or column.bookkeeping]
    return kept | {
        column.name: replace(column, bookkeeping=True)
        for column in ours
        if column.name not in outputs and not column.name.startswith(EXTRA)
    }


def _inputs_shown(one: Calculation) -> str:
    return all_shown((column.id, column) for column in one.inputs)
