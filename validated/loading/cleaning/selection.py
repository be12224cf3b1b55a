"""Which columns a stream's table gets: its `select`, `set` and `drop`, applied to the columns that it has."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from validated.base import wording
from validated.base.errors import UsageFailure, did_you_mean
from validated.destinations.bookkeeping import EXTRA
from validated.engines.sql import identifier
from validated.loading.plans import StreamPlan
from validated.loading.settings import Expressions, StreamSettings
from validated.tables.table import matching

Uses = Callable[[str, str], list[str]]  # the names in an output's expression


@dataclass(frozen=True)
class Selection:
    outputs: dict[str, str] = field(default_factory=dict)  # each one's SQL. With none, every input stays as it is
    order: list[str] = field(default_factory=list)  # of the columns; `outputs` is in the order of their calculation
    where: str | None = None
    keeps_extra: bool = True
    applied: frozenset[str] = frozenset()  # the names under `set` and `drop` that found their columns

    @classmethod
    def of(cls, plan: StreamPlan, stream: str, inputs: list[str], uses: Uses) -> "Selection":
        """Work out a stream's columns. What a pattern asks is passed over where the stream lacks a column for it."""
        settings, own = plan.settings, plan.own
        outputs = _written(settings.select or dict.fromkeys(inputs))
        order, applied = list(outputs), set()
        selected = dict(outputs)

        def outputs_for(name: str, fits: Callable[[str, str], bool]) -> list[str]:
            """The outputs of that name. For a pattern, also those that only rename such an input."""
            renames = {} if name in [*(own.set or {}), *(own.drop or [])] else selected
            return [
                one for one in order if fits(name, one) or fits(name, renamed_from(renames.get(one, ""), inputs) or "")
            ]

        for name, sql in _written(settings.set or {}).items():
            columns = outputs_for(name, lambda name, other: name.casefold() == other.casefold())
            if len(alike := [one for one in inputs if one.casefold() == name.casefold()]) > 1 and name not in (
                own.set or {}
            ):
                raise UsageFailure(
                    f'Under "set", "{name}" may mean any of {wording.listing(alike)} in the stream "{stream}".',
                    "Name each of them in that stream's own entry.",
                )
            can_add = not settings.select and all(matching(used, [*inputs, *outputs]) for used in uses(name, sql))
            columns = [name] if len(alike) > 1 or not columns else columns
            for column in columns if columns[0] in order or can_add or name in (own.set or {}) else ():
                if not renamed_from(selected.get(column, name), [name]) and matching(name, uses(name, sql)):
                    raise UsageFailure(
                        f'In the stream "{stream}", "set" would discard what "select" gives for "{column}".',
                        f'Write the whole expression under that stream\'s own "set", and select "{column}" plainly.',
                    )
                outputs.pop(column, None)
                outputs[column] = sql
                order += [] if column in order else [column]
                applied.add(name)
        for name in settings.drop or []:
            dropped = outputs_for(name, covers) + [EXTRA] * (name == EXTRA)
            if not dropped and name in (own.drop or []):
                raise UsageFailure(
                    f'"drop" names "{name}", which the stream "{stream}" does not have.', did_you_mean(name, order)
                )
            order = [column for column in order if column not in dropped]
            applied.update([name] if dropped else [])
        if not (settings.select or applied):
            return cls(where=settings.where)
        keeps_extra = not (settings.select or EXTRA in (settings.drop or []))
        outputs = {name: sql for name, sql in outputs.items() if name in order}
        return cls(outputs, order, settings.where, keeps_extra, frozenset(applied))

    @property
    def cleans(self) -> bool:
        return bool(self.outputs or self.where)

    def source_of(self, output: str, inputs: list[str]) -> str | None:
        """The input column that an output merely keeps or renames."""
        return renamed_from(self.outputs.get(output, output), inputs)


def covers(name: str, column: str) -> bool:
    """Whether a name under `drop` or `set` means a column: in any letter case, or as part of a flattened field."""
    return f"{column.casefold()}__".startswith(f"{name.casefold()}__")


def is_hidden(name: str, settings: StreamSettings) -> bool:
    """Whether `set` or `drop` keeps a field from being published as it arrived, even if no schema declares it."""
    return any(covers(hidden, name) for hidden in [*(settings.set or {}), *(settings.drop or [])])


def renamed_from(expression: str, columns: Collection[str]) -> str | None:
    """The column that an expression merely names, with or without quotes."""
    name = expression.strip()
    unquoted = name[1:-1].replace('""', '"') if name[:1] == name[-1:] == '"' else name
    return matching(expression, columns) or matching(unquoted, columns)


def output_key(settings: StreamSettings, taps_key: list[str], stream: str) -> list[str]:
    """The key of a stream's table. The tap's follows its columns through a rename."""
    key = list(dict.fromkeys(taps_key if settings.key_properties is None else settings.key_properties))
    selected = _written(settings.select or {})
    if selected and settings.key_properties is None:
        renames = {renamed_from(sql, key): output for output, sql in reversed(selected.items())}
        key = [renames.get(name, name) for name in key]
    for name in key:
        if selected and name not in selected and name not in (settings.set or {}):
            raise UsageFailure(
                f'The key of "{stream}" has "{name}", which "select" does not give.',
                f'Select it, or set "key_properties" to output columns. {did_you_mean(name, selected)}',
            )
        if any(covers(dropped, name) for dropped in settings.drop or []):
            raise UsageFailure(
                f'The key of "{stream}" has "{name}", which "drop" leaves out.',
                'Hash it with "set" instead, or set "key_properties" to other columns.',
            )
    return key


def _written(expressions: Expressions) -> dict[str, str]:
    """Each output's SQL. One that has none keeps the input column of its name."""
    return {name: identifier(name) if sql is None else str(sql) for name, sql in expressions.items()}
