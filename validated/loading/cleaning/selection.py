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
    def of(cls, plan: StreamPlan, stream: str, inputs: list[str], uses: Uses) -> Selection:
        """Work out a stream's columns. What a pattern asks is passed over where the stream lacks a column for it."""
        settings, own = plan.settings, plan.own
        outputs = _written(settings.select or dict.fromkeys(inputs))
        changes, order, selected = _changes(settings), list(outputs), dict(outputs)
        applied = set(settings.set or {}) - changes.keys()

        def outputs_for(name: str, fits: Callable[[str, str], bool]) -> list[str]:
            """The outputs of that name. For a pattern, also those that only rename such an input."""
            renames = {} if name in [*(own.set or {}), *(own.drop or [])] else selected
            return [
                one for one in order if fits(name, one) or fits(name, renamed_from(renames.get(one, ""), inputs) or "")
            ]

        for name, sql in changes.items():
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
        _refuse_bypass(plan, stream, outputs, inputs, uses)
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
        if selected and name not in selected and name not in _changes(settings):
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


def _refuse_bypass(plan: StreamPlan, stream: str, outputs: dict[str, str], inputs: list[str], uses: Uses) -> None:
    """Refuse an output that is made from a column which a pattern hides. Only its author can tell what it gives away.

    A stream's own `set` may read a dropped column: that is how to keep a part of one.
    """
    settings, own = plan.settings, plan.own
    exempt, selected = [*(own.set or {}), *(own.drop or [])], _written(settings.select or {})
    changed = [name for name, sql in (settings.set or {}).items() if sql is not None and name not in exempt]
    dropped = [name for name in settings.drop or [] if name not in exempt]
    for output, sql in outputs.items() if changed or dropped else ():
        is_selected = selected.get(output) == sql
        if not is_selected and sql not in _written(own.set or {}).values():
            continue
        for used in [source] if (source := renamed_from(sql, inputs)) else uses(output, sql):
            column = matching(used, inputs) or (renamed_from(selected.get(used, ""), inputs) if is_selected else None)
            hidden = [name for name in changed if column and name.casefold() == column.casefold()]
            hidden += [name for name in dropped if column and is_selected and covers(name, column)]
            if hidden:
                raise UsageFailure(
                    f'In the stream "{stream}", "{output}" would be made from "{column}" as it arrived,'
                    f" although a pattern {'sets' if hidden[0] in changed else 'drops'} that column.",
                    f'If that is meant, exempt the stream with "set": {{"{hidden[0]}": null}} in its own entry.',
                )


def _changes(settings: StreamSettings) -> dict[str, str]:
    """The SQL of each entry of `set`. A null changes nothing, so it adds no column to a `select`."""
    entries = (settings.set or {}).items()
    return _written({name: sql for name, sql in entries if sql is not None or not settings.select})


def _written(expressions: Expressions) -> dict[str, str]:
    """Each output's SQL. One that has none keeps the input column of its name."""
    return {name: identifier(name) if sql is None else str(sql) for name, sql in expressions.items()}
