"""What a checked stream asks of its table."""

from dataclasses import replace
from datetime import UTC, datetime

from validated.base import wording
from validated.base.errors import DataFailure
from validated.destinations.bookkeeping import DELETED_AT, EXTRA, VERSION
from validated.destinations.protocol import Change, Receipt, TableSpec
from validated.loading.check import CheckedStream
from validated.loading.journal import Journal
from validated.loading.spared import UnknownKey, spared_keys
from validated.tables.staged import StagedRows

NOTHING_REMOVED = "No stored row was removed: a rejected record has no key to tell which row is its own."


def change_for(
    checked: CheckedStream, rows: StagedRows, journal: Journal, hard_delete: bool
) -> tuple[Change, list[str]]:
    """The change that publishes some of a stream's good rows, and notes on it."""
    spec, version = checked.stream.spec, checked.stream.retiring_version
    rows = without_unused_extra(rows.without(_repeats(spec, rows, checked.key)))
    if spec.mode != "replace" and version is None:
        return Change(spec, rows), []
    try:
        spared = spared_keys(checked, journal)
    except UnknownKey:
        return Change(replace(spec, mode="upsert") if spec.mode == "replace" else spec, rows), [NOTHING_REMOVED]
    return Change(spec, rows, version, None if hard_delete else datetime.now(UTC).isoformat(), spared), []


def refuse_emptying(receipt: Receipt) -> None:
    if receipt.is_emptied:
        raise DataFailure(
            f"The tap sent no rows, so its ACTIVATE_VERSION would delete every row of {receipt.location}.",
            'If the source is empty, set "allow_empty" under "streams".',
        )


def notes_on(receipt: Receipt, hard_delete: bool) -> list[str]:
    """Say what became of the stored rows."""
    counted = [
        ("Deleted" if hard_delete else f"Set {DELETED_AT} on", receipt.retired, "row", "that the source no longer has"),
        ("Kept", receipt.unversioned, "row", f"with no {VERSION}, which something else loaded"),
        ("Kept", receipt.spared, "stored row", "whose new record was rejected"),
    ]
    return receipt.notes + [
        f"{verb} {wording.count(count, noun)} {why}." for verb, count, noun, why in counted if count
    ]


def _repeats(spec: TableSpec, rows: StagedRows, parts: list[str]) -> str | None:
    """The rows that lose to another with the same key."""
    key = ", ".join(parts)
    if not (key and spec.mode != "append" and rows.count > 1 and rows.engine.may_repeat(rows.relation, key)):
        return None
    order = "seq desc"
    if spec.mode == "insert_ignore":
        # A row of an older version would be retired, although its key came again.
        version = rows.by_name.get(VERSION)
        order = f"try_cast({version.id} as hugeint) desc nulls last, seq" if version else "seq"
    return rows.engine.keep(
        f"select seq from {rows.relation} qualify row_number() over (partition by {key} order by {order}) > 1"
    )


def without_unused_extra(rows: StagedRows) -> StagedRows:
    extra = rows.by_name.get(EXTRA)
    if extra and extra.bookkeeping and len(rows.columns) > 1 and not rows.measure([f"count({extra.id})"])[0]:
        return replace(rows, columns=[column for column in rows.columns if column is not extra])
    return rows
