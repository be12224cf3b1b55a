"""After the input has ended: which rows of a stream may be published, and whether the run may go on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from target_validated.bookkeeping import EXTRA, VERSION
from target_validated.destinations.protocol import Destination, Target
from target_validated.rejects import Rejects, shown
from target_validated.rows import Rows
from target_validated.settings import Settings
from target_validated.stream import Stream
from validated import wording
from validated.engines.duckdb import parquet
from validated.engines.sql import count_where
from validated.expectations.evaluate import Verdict, evaluate, split_by_scope
from validated.expectations.rule import Scope
from validated.result import Validation
from validated.schema.fault import Fault


@dataclass(frozen=True)
class Judgement:
    rows: Rows  # those that passed
    validation: Validation
    problems: list[str]
    quarantine_would_publish: bool


def judge(stream: Stream, destination: Destination, rejects: Rejects, settings: Settings) -> Judgement:
    name, suite = stream.target.stream, stream.plan.suite
    rows = stream.finish()
    rows = rows.without(_seqs(_reject_misfits(stream.target, rows, destination, rejects)))

    per_row, whole = split_by_scope(suite.expectations)
    verdicts = evaluate(per_row, rows.table())
    good = rows.without(_seqs([_reject(name, verdict, rejects) for verdict in verdicts if _rejects_rows(verdict)]))
    verdicts += evaluate(whole, (good if settings.on_invalid == "quarantine" else rows).table())

    rejected = stream.received - good.count
    share = rejected / stream.received * 100 if rejected else 0
    failed = f"{rejected:,} of {wording.count(stream.received, 'record')} failed their checks"
    too_many = rejected * 100 > settings.max_rejected_percent * stream.received
    problems = []
    if rejected and settings.on_invalid == "fail":
        problems.append(f"{failed}.")
    elif too_many:
        problems.append(f'{failed}: {share:.4g}% is above "max_rejected_percent" ({settings.max_rejected_percent:g}).')
    others = _other_problems(stream, good, verdicts)

    by_expectation = {id(verdict.expectation): verdict for verdict in verdicts}
    in_order = [by_expectation[id(expectation)] for expectation in suite.expectations]
    return Judgement(good, Validation.of(suite.name, in_order), problems + others, not (too_many or others))


def publishable(target: Target, rows: Rows) -> Rows:
    """One row for each key, and no `_extra` unless one of these rows needs it."""
    if target.key and target.mode in ("upsert", "insert_ignore", "replace") and rows.count > 1:
        rows = rows.without(_repeats(target, rows))
    extra = rows.by_name.get(EXTRA)
    if extra and extra.bookkeeping and len(rows.columns) > 1 and not rows.measure([f"count({extra.id})"])[0]:
        return replace(rows, columns=[column for column in rows.columns if column is not extra])
    return rows


def _reject_misfits(target: Target, rows: Rows, destination: Destination, rejects: Rejects) -> list[Path]:
    misfits = destination.misfits(target, rows)
    counts = rows.measure([count_where(misfit.condition) for misfit in misfits])
    return [
        rejects.add_rows(
            target.stream,
            f"(select * from {rows.relation} where {misfit.condition})",
            shown(misfit.column.id, misfit.column),
            Fault.at([misfit.column.name], "destination", misfit.reason),
        )
        for misfit, count in zip(misfits, counts, strict=True)
        if count
    ]


def _rejects_rows(verdict: Verdict) -> bool:
    return verdict.is_critical and verdict.rows is not None


def _reject(stream: str, verdict: Verdict, rejects: Rejects) -> Path:
    assert verdict.rows
    columns, expectation = verdict.rows.columns, verdict.expectation
    value = " || ', ' || ".join(shown(f"v{number}", column) for number, column in enumerate(columns))
    return rejects.add_rows(
        stream,
        verdict.rows.failing(*(column.text for column in columns)),
        value,
        Fault.at(
            [", ".join(column.name for column in columns)],
            expectation.rule.name,
            f"breaks the rule that {expectation.sentence}",
        ),
    )


def _other_problems(stream: Stream, good: Rows, verdicts: Sequence[Verdict]) -> list[str]:
    replacing = stream.target.mode == "replace"
    quiet_day = stream.received == 0 and not replacing
    stopping = [
        verdict
        for verdict in verdicts
        if verdict.is_critical
        and not _rejects_rows(verdict)
        and not (quiet_day and verdict.expectation.rule.scope is Scope.COLUMN and not verdict.error)
    ]
    problems = [f"{wording.count(len(stopping), 'critical rule')} failed."] if stopping else []
    if replacing and not good.count and not stream.plan.settings.allow_empty:
        problems.append('There are no rows to replace the stored ones with; "allow_empty" would allow that.')
    return problems


def _repeats(target: Target, rows: Rows) -> str | None:
    """The rows that lose to another with the same key."""
    key = ", ".join(rows.key(target.key))
    # Hashes are cheap to count, and when none repeats no key does.
    if rows.measure([f"count(distinct hash({key}))"])[0] == rows.count:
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
