"""After the input has ended: which rows of each stream may be published, and whether the run may go on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from target_validated import freshness, guesses
from target_validated.bookkeeping import EXTRA, VERSION
from target_validated.cleaning.apply import clean
from target_validated.destinations.protocol import Destination, Misfit, TableSpec
from target_validated.rejects import Rejects, all_shown, shown
from target_validated.screen import NULL_KEY
from target_validated.settings import Settings
from target_validated.stream import Stream
from validated.base import wording
from validated.base.kinds import Kind
from validated.engines.duckdb import parquet
from validated.engines.sql import count_where
from validated.expectations.evaluate import Verdict, evaluate, split_by_scope
from validated.expectations.rule import Scope
from validated.schema.fault import Fault
from validated.tables.catalog import Catalog
from validated.tables.staged import StagedRows
from validated.tables.table import Table


@dataclass(frozen=True)
class Judgement:
    cleaned: StagedRows  # those that came through `select` and `where`
    seen: StagedRows  # those that the rules saw
    rows: StagedRows  # those that passed
    key: list[str]  # SQL that is equal where the destination takes keys to be
    filtered: int
    verdicts: list[Verdict]  # in suite order
    problems: list[str]
    quarantine_would_publish: bool


@dataclass(frozen=True)
class _Prepared:
    cleaned: StagedRows
    rows: StagedRows
    key: list[str]
    filtered: int


@dataclass(frozen=True)
class Judge:
    destination: Destination
    rejects: Rejects
    settings: Settings
    replaying: bool

    def judge_all(self, streams: dict[str, Stream], announce: Callable[[str], None]) -> dict[str, Judgement]:
        """A rule may name another stream of the run, by its name or its table's."""
        prepared = {}
        for name, stream in streams.items():
            announce(name)
            prepared[name] = self._prepare(stream)
        named = {stream.target.table_name: name for name, stream in streams.items()} | {name: name for name in streams}
        tables: dict[str, Callable[[], Table]] = {
            alias: partial(StagedRows.table, prepared[name].rows) for alias, name in named.items()
        }
        return {
            name: self._judge(stream, prepared[name], Catalog(prepared[name].rows.engine, tables))
            for name, stream in streams.items()
        }

    def _prepare(self, stream: Stream) -> _Prepared:
        target, chosen, guess = stream.target, stream.plan.settings, stream.guess
        inputs = list((rows := stream.finish()).by_name)
        stored = self.destination.stored_kinds(target, list(chosen.outputs or inputs)) if guess.columns else {}
        rows = self._in_stored_types(stream, rows, guesses.of_inputs(stored, chosen.outputs, guess))
        cleaned = clean(rows, target.stream, chosen, self.rejects, self.settings.show_values and not chosen.select)
        rows = cleaned.rows.without(_seqs(cleaned.faults))
        rows = self._in_stored_types(stream, rows, guesses.of_calculated(stored, chosen.outputs, inputs))
        guesses.refuse_merged_keys(rows, target, stream.key_sources, guess)
        rows, misfits = guesses.with_keys_apart(rows, target, stored, self.destination)
        fit = self.destination.fit(target, rows)
        key = [rows.by_name[name] for name in target.key if chosen.cleans]  # any other key was checked on arrival
        misfits += [Misfit(column, f"{column.id} is null", NULL_KEY, "key") for column in key] + fit.misfits
        return _Prepared(cleaned.rows, self._without_misfits(target, rows, misfits), fit.key, cleaned.filtered)

    def _in_stored_types(self, stream: Stream, rows: StagedRows, stored: dict[str, Kind]) -> StagedRows:
        retyped = guesses.in_stored_types(rows, stored, stream.guess, stream.target.stream)
        return self._without_misfits(stream.target, retyped.rows, retyped.misfits).rewriting(retyped.rewrites)

    def _judge(self, stream: Stream, prepared: _Prepared, catalog: Catalog) -> Judgement:
        rows, expectations = prepared.rows, stream.plan.suite.expectations
        per_row, whole = split_by_scope(expectations)
        verdicts = evaluate(per_row, rows.table(), catalog)
        good = rows.without(_seqs([self._reject(stream, verdict) for verdict in verdicts if _rejects_rows(verdict)]))
        if not self.replaying:  # a few corrections say nothing of the whole table
            judged = good if self.settings.on_invalid == "quarantine" else rows
            verdicts += [
                freshness.with_stored_rows(verdict, stream.target, judged, self.destination)
                for verdict in evaluate(whole, judged.table(), catalog)
            ]
        by_expectation = {id(verdict.expectation): verdict for verdict in verdicts}
        in_order = [
            by_expectation[id(expectation)] for expectation in expectations if id(expectation) in by_expectation
        ]

        rejected = stream.received - prepared.filtered - good.count
        others = _other_problems(stream, good, verdicts)
        problems = self.settings.problems_with(rejected, stream.received) + others
        would_publish = not (others or self.settings.is_over_limit(rejected, stream.received))
        return Judgement(
            prepared.cleaned, rows, good, prepared.key, prepared.filtered, in_order, problems, would_publish
        )

    def _without_misfits(self, target: TableSpec, rows: StagedRows, misfits: list[Misfit]) -> StagedRows:
        counts = rows.measure([count_where(misfit.condition) for misfit in misfits])
        faults = [
            self.rejects.add_rows(
                target.stream,
                f"(select * from {rows.relation} where {misfit.condition})",
                "null" if misfit.rule == "key" else shown(misfit.column.id, misfit.column),
                Fault.at([misfit.column.name], misfit.rule, misfit.reason),
            )
            for misfit, count in zip(misfits, counts, strict=True)
            if count
        ]
        return rows.without(_seqs(faults))

    def _reject(self, stream: Stream, verdict: Verdict) -> Path:
        assert verdict.culprits
        value = all_shown((column.text, column) for column in verdict.columns)
        fields = ", ".join(column.name for column in verdict.columns)
        fault = Fault.at(
            [fields], verdict.expectation.rule.name, f"breaks the rule that {verdict.expectation.sentence}"
        )
        return self.rejects.add_rows(stream.target.stream, verdict.culprits.relation, value, fault)


def publishable(target: TableSpec, rows: StagedRows, key: list[str]) -> StagedRows:
    """One row for each key, and no `_extra` unless one of these rows needs it."""
    if key and target.mode != "append" and rows.count > 1:
        rows = rows.without(_repeats(target, rows, ", ".join(key)))
    extra = rows.by_name.get(EXTRA)
    if extra and extra.bookkeeping and len(rows.columns) > 1 and not rows.measure([f"count({extra.id})"])[0]:
        return replace(rows, columns=[column for column in rows.columns if column is not extra])
    return rows


def _rejects_rows(verdict: Verdict) -> bool:
    return verdict.is_critical and verdict.culprits is not None


def _needs_rows(verdict: Verdict) -> bool:
    """Whether it says nothing of a run with no rows. A freshness rule is there to notice such runs."""
    expectation = verdict.expectation
    return expectation.rule.scope is Scope.COLUMN and not verdict.error and not expectation.is_freshness


def _other_problems(stream: Stream, good: StagedRows, verdicts: Sequence[Verdict]) -> list[str]:
    replacing = stream.target.mode == "replace"
    quiet_day = stream.received == 0 and not replacing
    stopping = [
        verdict
        for verdict in verdicts
        if verdict.is_critical and not _rejects_rows(verdict) and not (quiet_day and _needs_rows(verdict))
    ]
    problems = [f"{wording.count(len(stopping), 'critical rule')} failed."] if stopping else []
    if replacing and not good.count and not stream.plan.settings.allow_empty:
        problems.append('There are no rows to replace the stored ones with; "allow_empty" would allow that.')
    return problems


def _repeats(target: TableSpec, rows: StagedRows, key: str) -> str | None:
    """The rows that lose to another with the same key."""
    if not rows.engine.may_repeat(rows.relation, key):
        return None
    order = "seq desc"
    if target.mode == "insert_ignore":
        # A row of an older version would be retired, although its key came again.
        version = rows.by_name.get(VERSION)
        order = f"try_cast({version.id} as hugeint) desc nulls last, seq" if version else "seq"
    return rows.engine.keep(
        f"select seq from {rows.relation} qualify row_number() over (partition by {key} order by {order}) > 1"
    )


def _seqs(faults: list[Path]) -> str | None:
    return parquet(faults) if faults else None
