"""A change feed's deletes. Each takes effect, whatever its values; those are published only if they pass the checks."""

from dataclasses import dataclass, replace
from functools import cached_property

from validated.destinations.bookkeeping import DELETED_AT, extra_of
from validated.engines.sql import any_of
from validated.expectations.evaluate import evaluate
from validated.expectations.expectation import Expectation
from validated.expectations.rule import Scope
from validated.loading.feeds.log import MARKS
from validated.loading.feeds.partial import StoredValues
from validated.tables.catalog import Catalog
from validated.tables.rejects import Checked
from validated.tables.staged import StagedRows


@dataclass(frozen=True)
class Deletes:
    seqs: str  # a relation
    rows: StagedRows  # all of the stream's, deletes among them
    fitting: StagedRows  # the deletes whose values met the schema and fit the table
    stored: str  # a relation of the records whose key is stored
    arrivals: str  # a relation with `arrived` for each folded record

    @classmethod
    def among(cls, cleaned: StagedRows, checked: Checked, stored: StoredValues) -> Deletes | None:
        """A stream's deletes, if it has any. One whose key or marks are wrong is no delete, but a rejected record."""
        if not (mark := cleaned.by_name.get(DELETED_AT)):
            return None
        rows = replace(checked.rows, joins=cleaned.joins, count=cleaned.count)
        deletes = rows.only(f"(from {stored.folded.partial} where is_delete)")
        deletes = deletes.without(checked.rejected_for([*stored.stream.spec.key, *MARKS]))
        if not deletes.count:
            return None
        seqs = rows.engine.keep(f"select seq from {deletes.relation} where {mark.id} is not null")
        return cls(seqs, rows, checked.rows.only(seqs), stored.relation, stored.folded.arrivals)

    @cached_property
    def count(self) -> int:
        return int(self.rows.engine.value(f"select count(*) from {self.seqs}"))

    def not_undone(self, live: StagedRows, key: list[str]) -> Deletes:
        """Those that no later row to be published supersedes."""
        whole_key, dead = f"[{', '.join(key)}] as key", self.rows.only(self.seqs)
        keys = " union all ".join(f"select {whole_key} from {rows.relation}" for rows in (dead, live))
        if not live.engine.may_repeat(f"({keys})", "key"):  # mostly, folding has left each key once
            return self
        dead = dead.beside(self.arrivals)
        of_the_dead = f"hash({', '.join(key)}) in (select hash({', '.join(key)}) from {dead.relation})"
        alive = f"{live.beside(self.arrivals).relation} where {of_the_dead}"
        latest = f"select {whole_key}, max(coalesce(arrived, seq)) as live from {alive} group by 1"
        joined = f"(select seq, arrived, {whole_key} from {dead.relation}) left join ({latest}) using (key)"
        seqs = live.engine.keep(f"select seq from {joined} where arrived > coalesce(live, 0)")
        return replace(self, seqs=seqs, fitting=self.fitting.only(seqs))

    def marking(self, live: StagedRows, suite: list[Expectation], catalog: Catalog) -> StagedRows:
        """The live rows, and the deletes as rows with a mark. One whose values fail only marks a stored row."""
        engine, sound = live.engine, self.fitting
        rules = [one for one in suite if one.rule.scope is Scope.ROW and one.severity == "critical"]
        for verdict in evaluate(rules if sound.count else [], sound.table(), catalog).values():
            culprits = verdict.culprits.relation if verdict.culprits else None
            sound = sound.without(self.seqs if verdict.error else culprits)
        is_bare = f"seq in (select seq from {self.stored}) and seq not in (select seq from {sound.relation})"
        bare = engine.keep(f"select seq, true as is_bare from {self.seqs} where {is_bare}")
        return self.rows.without(self.rows.missing_from([live, sound, self.rows.only(bare)])).beside(bare)

    def keys(self, key: list[str]) -> StagedRows | None:
        """The stored keys that they remove."""
        rows = self.rows.only(self.seqs).only(self.stored)
        return rows.with_columns(key) if rows.count else None


def as_sent(rows: StagedRows, key: list[str], has_bare: bool) -> StagedRows:
    """A feed's rows with null wherever the stored value stays: in what they lack, and in the values of bare deletes."""
    columns, nulls, extra = [], {}, extra_of(rows)
    for column in rows.columns:
        is_extra = column is extra
        is_value = (is_extra or not column.bookkeeping) and column.name not in [*key, *MARKS]
        absent = [*filter(None, [column.absent]), *["is_bare is not null"] * (has_bare and is_value)]
        if absent:
            nulls[column.id] = f"if({any_of(absent)}, null, {rows.text(column)})"
        absent += [f"{column.id} is null"] * is_extra
        columns.append(replace(column, absent=any_of(absent) if absent else None))
    return replace(rows, columns=columns).rewriting(nulls)
