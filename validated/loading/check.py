"""Checking a batch once it is read: which rows of each stream may be published, and whether the run may go on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial, reduce

from validated.base.errors import DataFailure, InputFailure, UsageFailure
from validated.base.kinds import Kind
from validated.expectations.evaluate import Verdicts, critical, evaluate
from validated.expectations.expectation import Expectation
from validated.expectations.rule import Scope, Verdict
from validated.loading import freshness, guesses
from validated.loading.batch import Batch
from validated.loading.cleaning.apply import clean
from validated.loading.feeds.deletes import Deletes, as_sent
from validated.loading.feeds.folding import Folded, fold
from validated.loading.feeds.partial import StoredValues
from validated.loading.records import NULL_KEY
from validated.loading.stream import Stream
from validated.runs import rule_results
from validated.schema.fault import Fault
from validated.tables.catalog import Catalog
from validated.tables.rejects import Checked, Failing, Misfit, shown
from validated.tables.staged import StagedRows
from validated.tables.table import Table


@dataclass(frozen=True)
class CheckedStream:
    stream: Stream
    checked: Checked  # without a change feed's deletes, as are the next two
    cleaned: StagedRows  # those that came through `select` and `where`, before any later check
    seen: StagedRows  # those that the rules saw
    rows: StagedRows  # those to publish
    key: list[str]  # SQL that is equal where the table takes keys to be
    filtered: int
    folded: Folded
    deletes: Deletes | None
    verdicts: Verdicts = field(default_factory=dict)  # in suite order
    problems: list[str] = field(default_factory=list)  # that stop the run whatever `on_invalid` says
    refused: Sequence[Failing] = ()  # by the table, in earlier tries to publish
    judge: Callable[[Sequence[Failing]], CheckedStream] | None = None  # judges it again, with such rows

    def refusing(self, more: Sequence[Failing]) -> CheckedStream:
        """This stream without more rows that its table refused. Their queries come last among its rejects."""
        assert self.judge
        return self.judge([*self.refused, *more])

    @property
    def deleted(self) -> int:
        return self.deletes.count if self.deletes else 0

    @property
    def rejected(self) -> int:
        return self.stream.received - self.folded.superseded - self.deleted - self.filtered - self.checked.rows.count


def check(
    batch: Batch, suites: Mapping[str, list[Expectation]], failures: dict[str, str] | None
) -> dict[str, CheckedStream]:
    """Split streams into the rows that pass and the rejects. A rule may name any stream of the batch, or its table.

    A stream that cannot be checked stops them all, unless there is `failures` to put it in.
    """

    @cache
    def fitted(name: str) -> CheckedStream:
        return _fitted(batch.streams[name])

    names = {stream.spec.table_name: name for name, stream in batch.streams.items()} | {n: n for n in batch.streams}
    catalog = Catalog(batch.engine, {alias: partial(_table, fitted, name) for alias, name in names.items()})
    for name in suites:  # so that the other thread can work ahead
        batch.streams[name].writer.seal()
    checked = {}
    for name, suite in suites.items():
        try:
            checked[name] = _judged(fitted(name), suite, catalog)
        except (DataFailure, InputFailure, UsageFailure) as failure:
            if failures is None:
                raise
            failures[name] = str(failure)
    return checked


def _table(fitted: Callable[[str], CheckedStream], name: str) -> Table:
    return fitted(name).seen.table()


def _fitted(stream: Stream) -> CheckedStream:
    """Clean a stream, and reject the rows that its table cannot take."""
    table, chosen, (checked, folded) = stream.table, stream.selection, fold(stream)
    inputs = list(checked.rows.by_name)
    kinds: dict[str, Kind] = table.kinds(list(chosen.outputs or inputs)) if stream.guess.columns else {}
    checked = guesses.in_stored_types(checked, guesses.of_inputs(kinds, chosen.outputs, stream.guess), stream)
    stored = StoredValues.find(stream, checked.rows, folded) if folded.partial and checked.rows.count else None
    rows = stored.in_inputs(checked.rows) if stored else checked.rows
    every, filtered, failings = clean(
        rows, table.spec.stream, chosen, stream.settings.show_values and not chosen.outputs
    )
    every = stream.unsent.marked(stored.in_outputs(every) if stored else every)
    cleaned = every.without(filtered)
    checked = checked.with_rows(cleaned).rejecting(failings + (stored.missing(cleaned) if stored else []))
    checked = guesses.in_stored_types(checked, guesses.of_calculated(kinds, chosen.outputs, inputs), stream)
    checked = guesses.with_keys_apart(checked, kinds, stream)
    fit = table.fit(checked.rows)
    key = [checked.rows.by_name[name] for name in table.spec.key if chosen.cleans]  # any other was checked on arrival
    null_keys = [Misfit(column, f"{column.id} is null", NULL_KEY, "key") for column in key]
    checked = checked.rejecting_misfits(null_keys + fit.misfits)
    if deletes := stored and Deletes.among(every, checked, stored):
        checked, cleaned, every = (
            checked.without(deletes.seqs),
            cleaned.without(deletes.seqs),
            every.without(deletes.seqs),
        )
    rows = checked.rows
    return CheckedStream(
        stream, checked, cleaned, rows, rows, fit.key, every.count - cleaned.count, folded, deletes or None
    )


def _judged(
    fitted: CheckedStream, suite: list[Expectation], catalog: Catalog, refused: Sequence[Failing] = ()
) -> CheckedStream:
    """Run a stream's suite. The per-row rules come first, so that the others can see the rows that remain."""
    stream = fitted.stream
    verdicts = evaluate([one for one in suite if one.rule.scope is Scope.ROW], fitted.seen.table(), catalog)
    rejecting = {one: verdict for one, verdict in critical(verdicts).items() if verdict.culprits}
    checked = fitted.checked.rejecting(map(_failing, rejecting, rejecting.values(), strict=True))
    live = f"seq in (select seq from {checked.rows.relation})"  # a delete is never rejected for its values
    checked = checked.rejecting(one._replace(relation=f"(from {one.relation} where {live})") for one in refused)
    if whole := [one for one in suite if one not in verdicts]:
        rows = checked.rows if stream.settings.on_invalid == "quarantine" else fitted.seen
        verdicts |= freshness.with_stored_rows(evaluate(whole, rows.table(), catalog), stream.table, rows)
    replacing = stream.spec.mode == "replace"
    is_quiet_day = stream.received == fitted.folded.superseded + fitted.deleted and not replacing
    if is_quiet_day and stream.received:  # a batch of deletes has not broken them
        verdicts |= {one: replace(found, success=True) for one, found in verdicts.items() if _needs_rows(one, found)}
    problems = rule_results.problems(
        {
            one: verdict
            for one, verdict in critical(verdicts).items()
            if one not in rejecting and not (is_quiet_day and _needs_rows(one, verdict))
        }
    )
    if replacing and not checked.rows.count and not stream.plan.settings.allow_empty:
        problems.append('There are no rows to replace the stored ones with; "allow_empty" would allow that.')
    in_order = {one: verdicts[one] for one in suite if one in verdicts}
    rows, folded = checked.rows, fitted.folded
    deletes = fitted.deletes and fitted.deletes.not_undone(rows, fitted.key)
    if deletes:
        deletes = replace(
            deletes, fitting=reduce(StagedRows.without, [one.relation for one in refused], deletes.fitting)
        )
        folded = replace(folded, superseded=folded.superseded + fitted.deleted - deletes.count)
    if stream.log:
        marks = None if stream.settings.hard_delete else deletes
        rows = as_sent(marks.marking(rows, suite, catalog) if marks else rows, stream.spec.key, marks is not None)
    fitted = replace(fitted, refused=refused, judge=partial(_judged, fitted, suite, catalog))
    return replace(
        fitted, checked=checked, rows=rows, folded=folded, deletes=deletes, verdicts=in_order, problems=problems
    )


def _failing(expectation: Expectation, verdict: Verdict) -> Failing:
    assert verdict.culprits
    fields = ", ".join(column.name for column in verdict.columns)
    fault = Fault.at([fields], expectation.rule.name, f"breaks the rule that {expectation.sentence}")
    return Failing(verdict.culprits.relation, shown((column.text, column) for column in verdict.columns), fault)


def _needs_rows(expectation: Expectation, verdict: Verdict) -> bool:
    """Whether a rule says nothing of a run with no rows. A freshness rule is there to notice such runs."""
    return expectation.rule.scope is Scope.COLUMN and not verdict.error and not expectation.is_freshness
