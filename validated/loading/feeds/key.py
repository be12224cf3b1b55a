"""A change feed's key, worked out from a record as it arrived: its changes are folded before anything cleans them."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from validated.base.errors import UsageFailure
from validated.base.kinds import Kind
from validated.destinations.protocol import TableSpec
from validated.engines.sql import all_of, any_of
from validated.loading.cleaning.apply import clean
from validated.loading.cleaning.selection import Selection, Uses
from validated.tables import as_text
from validated.tables.staged import StagedRows
from validated.tables.table import matching


@dataclass(frozen=True)
class FeedKey:
    spec: TableSpec
    inputs: dict[str, Kind]  # the columns that it is made from
    required: list[str]  # those that are parts of it as they are. An expression may make up for a null
    calculation: Selection | None

    @classmethod
    def of(cls, spec: TableSpec, selection: Selection, kinds: dict[str, Kind], uses: Uses) -> FeedKey:
        columns, outputs = list(kinds), selection.outputs
        required = list(filter(None, (selection.source_of(name, columns) for name in spec.key)))
        needed, inputs = list(spec.key), []
        for name in needed:  # it grows by the outputs that these read
            source = selection.source_of(name, columns)
            for used in [source] if source else uses(name, outputs[name]) if name in outputs else []:
                if column := matching(used, columns):
                    inputs.append(column)
                elif (output := matching(used, outputs)) and output not in needed:
                    needed.append(output)
        if not inputs:
            raise UsageFailure(
                f'The key of the change feed "{spec.stream}" is not made from its columns.',
                'Calculate it from them, or set "change_feed": false.',
            )
        steps = {name: sql for name, sql in outputs.items() if name in needed}
        calculation = Selection(steps, list(steps), keeps_extra=False) if len(required) < len(spec.key) else None
        return cls(spec, {name: kinds[name] for name in inputs}, required, calculation)

    def is_in(self, sent: Collection[str]) -> bool:
        """Whether a record that has values in these inputs has a key."""
        return bool(sent) and all(name in sent for name in self.required)

    def among(self, rows: StagedRows) -> tuple[str, str]:
        """The rows that have a key, as a relation, and SQL for its parts. `rows` has each input as JSON."""
        ids = {name: rows.by_name[column_for(name)].id for name in self.inputs}
        sent = {name: f"{id_} is not null" for name, id_ in ids.items()}
        keyed = (
            f"(from {rows.relation} where {all_of(map(sent.__getitem__, self.required))} and {any_of(sent.values())})"
        )
        parts = ", ".join(as_text.key(_text(ids[name], kind), kind) for name, kind in self.inputs.items())
        if not self.calculation:
            return keyed, parts
        # A key that cannot be calculated still has its inputs. With a null among them, it may be any row's.
        own = f"if({all_of(sent.values())}, to_json([{parts}])::varchar, seq::varchar)"
        joined = f"{keyed} left join {self._calculated(rows, self.calculation)} using (seq)"
        return rows.engine.keep(f"select *, coalesce(calculated, 'of ' || {own}) as whole from {joined}"), "whole"

    def _calculated(self, rows: StagedRows, calculation: Selection) -> str:
        """A relation with `calculated`, for the rows whose inputs are of their kinds and give a key."""
        columns = [replace(rows.by_name[column_for(name)], name=name, kind=kind) for name, kind in self.inputs.items()]
        texts = ", ".join(f"{_text(one.id, one.kind)} as {one.id}" for one in columns)
        sound = all_of(
            f"coalesce({as_text.matches(one.id, as_text.SPELLINGS[one.kind])}, true)"
            for one in columns
            if one.kind in as_text.SPELLINGS
        )
        query = f"from (select seq, {texts} from {rows.relation}) where {sound} order by seq"
        keys = clean(StagedRows.of_query(rows.engine, query, columns), self.spec.stream, calculation, False).rows
        is_whole = all_of(f"{keys.by_name[name].id} is not null" for name in self.spec.key)
        key = f"to_json([{', '.join(keys.key(self.spec.key))}])::varchar"
        return f"(select seq, {key} as calculated from {keys.relation} where {is_whole})"


def column_for(name: str) -> str:
    """The name of an input's column in the log, which has columns of its own."""
    return f"key {name}"


def _text(json: str, kind: Kind) -> str:
    """A value as its kind keeps it. It is still as it arrived, so an integer may be 1.0."""
    text = json if kind.is_json else as_text.plain(json, Kind.JSON)
    return rf"if(contains({text}, '.'), regexp_replace({text}, '\.0+$', ''), {text})" if kind is Kind.INTEGER else text
