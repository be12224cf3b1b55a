"""A stream's `select` and `where` as one query. An expression that fails on a row marks that row."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from validated.base import formats
from validated.base.errors import did_you_mean
from validated.base.kinds import Kind
from validated.destinations.bookkeeping import DELETED_AT, EXTRA, POSITION, VERSION
from validated.engines.engine import MOST_DIGITS, QueryError
from validated.engines.sql import all_of, any_of
from validated.loading.cleaning import operands
from validated.loading.cleaning.calculation import Calculation
from validated.loading.cleaning.expression import Expression
from validated.loading.cleaning.operands import Operand
from validated.loading.cleaning.selection import Selection, renamed_from
from validated.tables import as_text
from validated.tables.rejects import shown
from validated.tables.staged import StagedRows
from validated.tables.table import matching
from validated.tables.text_table import TextColumn

INITCAP = r"""create or replace macro initcap(text) as case when text = '' then '' else array_to_string(list_transform(
    regexp_extract_all(text, '\pL[\pL\pM]*|\PL+'), lambda word: upper(word[1]) || lower(word[2:])), '') end"""
# What may be a value in DuckDB's message. One with a line break has lost its closing quote.
_VALUES = re.compile(r"""["'].*["'](?= to [A-Z])|["'].*|(?<=: ).*|(?<![\w(,])-?[0-9][\w.+-]*""")


@dataclass(frozen=True, eq=False)
class Output:
    """An entry of `select`, or the `where`. In the query, the column `fault` has its inputs where it failed."""

    calculation: Calculation
    inputs: list[TextColumn]
    earlier: list[Output]  # the outputs that it reads
    depth: int  # of the longest chain of outputs that leads to it
    kind: Kind
    is_blank: bool = False
    reads_blanks: bool = False

    @property
    def fault(self) -> str:
        return f"{self.calculation.id}_fault"

    @cached_property
    def sources(self) -> list[TextColumn]:
        """Its inputs, and those of the outputs that it reads."""
        return list(dict.fromkeys([*self.inputs, *(column for step in self.earlier for column in step.sources)]))

    @property
    def absent(self) -> str | None:
        """SQL for the rows of a change feed that sent none of its inputs, so that its stored value stays."""
        conditions = [column.absent for column in self.sources if not column.is_key]
        return all_of(filter(None, conditions)) if conditions and all(conditions) else None

    @property
    def unknown(self) -> list[TextColumn]:
        """The inputs that some rows did not send, and that the table does not have either."""
        return [column for column in self.sources if column.absent and not column.is_filled]

    @property
    def is_skipped(self) -> str:
        return any_of(filter(None, [self.absent, *(column.absent for column in self.unknown)]))


class Cleaning:
    def __init__(self, rows: StagedRows, stream: str, selection: Selection) -> None:
        if EXTRA not in rows.by_name and selection.outputs:  # it may be named on a day when no record needs it
            rows = replace(rows, columns=[*rows.columns, TextColumn(EXTRA, Kind.JSON, "extra", bookkeeping=True)])
        self.rows, self._engine = rows, rows.engine
        self._engine.rows(INITCAP)
        self._kept = _passed_through(self.rows, selection)
        self.steps: list[Output] = []
        written: list[tuple[str | None, str]] = [one for one in selection.outputs.items() if one[0] not in self._kept]
        if selection.where:
            written.append((None, selection.where))
        for output, sql in written:
            self.steps.append(self._step(Expression(self._engine, stream, output, sql)))
        self._outputs = self._kept | {
            name: TextColumn(name, step.kind, step.calculation.text, absent=step.absent)
            for name, step in self._named.items()
        }
        self.columns = [
            replace(self._outputs[name], name=name, id=f"out{place}")
            for place, name in enumerate(dict.fromkeys([*selection.order, *self._kept]))
        ]

    def query(self, relation: str) -> str:
        cells = [f"{self._outputs[column.name].id} as {column.id}" for column in self.columns]
        for step in self.steps:
            inputs = shown((column.id, column) for column in step.inputs)
            cells.append(
                f"case when ({step.calculation.fails}) and not {step.is_skipped} then {inputs} end as {step.fault}"
            )
        passes, undecided = "true", []
        if self.steps and (last := self.steps[-1]).calculation.expression.output is None:
            # A filter that could not decide filters nothing.
            passes, undecided = f"({last.calculation.id}.v or {last.is_skipped})", [last, *last.earlier]
        filtered = f"not coalesce(passes, false) and not {any_of(f'{step.fault} is not null' for step in undecided)}"
        cleaned = f"select seq, {passes} as passes, {', '.join(cells)} from {_calculated(relation, self.steps)}"
        return f"select *, {filtered} as filtered from ({cleaned})"

    def why_it_fails(self, step: Output, seq: int) -> str:
        """Work out an expression for one row, with nothing to catch its error. The answer holds no value."""
        one, row = step.calculation, self._engine.keep(f"from {self.rows.relation} where seq = {seq}")
        scaled = f"select {', '.join(['*', *one.numbers.columns])} from {_calculated(row, step.earlier)}"
        try:
            has_result = self._engine.value(f"select cast({one.raising} as varchar) is not null from ({scaled})")
        except QueryError as error:
            reason = _VALUES.sub("...", str(error).partition(" Error: ")[2])
            return re.sub(
                r"(?i) when casting from source.*| in expression.*|\. Use .*", "", reason[:1].lower() + reason[1:]
            )
        return (
            "its result is infinite, or beyond the year 9999" if has_result else f"it needs over {MOST_DIGITS} digits"
        )

    @property
    def _named(self) -> dict[str, Output]:
        return {name: step for step in self.steps if (name := step.calculation.expression.output) is not None}

    def _step(self, expression: Expression) -> Output:
        sources = {name: self._source(expression, name) for name, _ in expression.uses()}
        inputs = list(dict.fromkeys(source for source in sources.values() if isinstance(source, TextColumn)))
        earlier = [source for source in sources.values() if isinstance(source, Output)]
        stand_ins = {column.id: "null::varchar" for column in inputs}
        for one in (step.calculation for step in earlier):
            stand_ins[one.id] = (
                f"struct_pack(v := {'null' if one.type == self._engine.null_type else f'null::{one.type}'})"
            )
        scope = f"(select {', '.join(['0 as seq', *(f'{sql} as {name}' for name, sql in stand_ins.items())])})"
        typed = {name: self._operand(expression, source) for name, source in sources.items()}
        rows = _calculated(self.rows.relation, earlier)
        calculation = Calculation(self._engine, expression, f"value{len(self.steps)}", typed, scope, rows)
        step = Output(
            calculation, inputs, earlier, max((one.depth + 1 for one in earlier), default=0), calculation.kind
        )
        reads_blanks = any(map(self._is_blank, inputs)) or any(one.reads_blanks for one in earlier)
        return self._typed_by_its_values(step) if reads_blanks else step

    def _typed_by_its_values(self, step: Output) -> Output:
        """Type an output by its values. A guess at a blank input's type must not change a stored column."""
        text, kinds = step.calculation.text, {Kind.DATE: formats.DATE, Kind.DATE_TIME: formats.DATE_TIME}
        fits = [f"bool_and({as_text.matches(text, pattern)})" for pattern in kinds.values()]
        count, *fitting = self._engine.measure(_calculated(self.rows.relation, [step]), [f"count({text})", *fits])
        kind = step.kind if count else Kind.TEXT
        if kind is Kind.TEXT:
            kind = next((dated for dated, fits_all in zip(kinds, fitting, strict=True) if fits_all), kind)
        return replace(step, kind=kind, is_blank=not count, reads_blanks=True)

    def _is_blank(self, column: TextColumn) -> bool:
        return column.kind is Kind.TEXT and not self.rows.measure([f"count({column.id})"])[0]

    def _source(self, expression: Expression, name: str) -> TextColumn | Output:
        """The input column or the earlier output that a name stands for."""
        known: list[Mapping[str, TextColumn | Output]] = [self.rows.by_name, self._kept, self._named]
        for sources in known:
            if not (found := matching(name, list(sources))):
                continue
            rivals = [output for output in self._named if output.casefold() == name.casefold()]
            if rivals and sources is self.rows.by_name:
                raise expression.wrong(
                    f'"{name}" is ambiguous: it may be the input column "{found}" or the output "{rivals[0]}"',
                    f'Write the expression for "{rivals[0]}" in place of the name, or give that output another name.'
                    f" For the input, select it under another name and use that.",
                )
            return sources[found]
        raise expression.wrong(f'there is no column "{name}"', did_you_mean(name, [*self.rows.by_name, *self._named]))

    def _operand(self, expression: Expression, source: TextColumn | Output) -> Operand:
        if isinstance(source, TextColumn):
            kind, text, is_blank = source.kind, source.id, self._is_blank(source)
        else:
            one = source.calculation
            kind, text, is_blank = source.kind, one.text, source.is_blank or one.type == self._engine.null_type
            if not one.is_readable:
                reason = f'it reads "{one.expression.output}", a list or struct of fractions'
                raise expression.wrong(reason, "Write that output's expression here in place of its name.")
            if one.has_one_type and kind is one.kind and kind is not Kind.INTEGER and not is_blank:
                return Operand("", kind, text, f"{one.id}.v")
        return operands.blank(text) if is_blank else operands.from_text(self._engine, self.rows.relation, kind, text)


def _calculated(relation: str, steps: list[Output]) -> str:
    """The rows with these calculations and all that they need. Those of one depth share a level of the query."""
    needed, waiting = dict.fromkeys(steps), list(steps)
    while waiting:
        waiting += (more := [step for step in waiting.pop().earlier if step not in needed])
        needed |= dict.fromkeys(more)
    for depth in sorted({step.depth for step in needed}):
        level = [step.calculation for step in needed if step.depth == depth]
        scales = [column for one in level for column in one.numbers.columns]
        for columns in filter(None, [scales, [f"{one.sql} as {one.id}" for one in level]]):
            relation = f"(select *, {', '.join(columns)} from {relation})"
    return relation


def _passed_through(rows: StagedRows, selection: Selection) -> dict[str, TextColumn]:
    """The columns that are only kept or renamed, by their output names. They stay text, with every digit."""
    if not (outputs := selection.outputs):
        return rows.by_name
    renames = {output: renamed_from(sql, list(rows.by_name)) for output, sql in outputs.items()}
    kept = {
        output: replace(rows.by_name[name], bookkeeping=False) for output, name in renames.items() if name is not None
    }
    # Even where the tap declares them, a deletion must stay marked, and a version and a position known.
    ours = [column for column in rows.columns if column.name in (DELETED_AT, VERSION, POSITION) or column.bookkeeping]
    return kept | {
        column.name: replace(column, bookkeeping=True)
        for column in ours
        if column.name not in outputs and (selection.keeps_extra or not column.name.startswith(EXTRA))
    }
