"""What a checked stream asks of its table."""

from dataclasses import replace
from datetime import UTC, datetime

from validated.base.wording import Counted, Note
from validated.destinations.bookkeeping import DELETED_AT, VERSION, extra_of
from validated.destinations.protocol import Change, Receipt, TableSpec
from validated.loading.check import CheckedStream
from validated.loading.feeds.folding import Folded
from validated.loading.journal import Journal
from validated.loading.spared import UnknownKey, spared_keys
from validated.loading.stream import Stream
from validated.tables.staged import StagedRows

NO_KEY = "No stored row was removed: a rejected record has no key to tell which row is its own."
NO_VERSION = "No stored row was removed: a checkpoint published records that have no version."


def change_for(checked: CheckedStream, rows: StagedRows, journal: Journal, is_last: bool) -> Change:
    """The change that publishes some of a stream's good rows."""
    stream, spec = checked.stream, checked.stream.spec
    rows = without_unused_extra(rows.without(_repeats(spec, rows, checked.key, checked.folded)))
    spared = None
    if spec.mode == "replace" or stream.retires or (spec.merges and stream.version is not None):
        try:
            spared = spared_keys(checked, journal)
        except UnknownKey:
            stream.why_all_stay = NO_KEY
    if not (is_last or stream.retires) and stream.own.has_unversioned:
        stream.why_all_stay = NO_VERSION
    removed = checked.deletes.keys(spec.key) if checked.deletes and stream.settings.hard_delete else None
    change = Change(spec, rows, is_feed=stream.log is not None, removed=removed)
    if stream.why_all_stay:
        return replace(change, spec=replace(spec, mode="upsert")) if spec.mode == "replace" else change
    deleted_at = None if stream.settings.hard_delete else datetime.now(UTC).isoformat()
    return replace(change, spared=spared, version=stream.version, retires=stream.retires, deleted_at=deleted_at)


def notes_on_reading(stream: Stream) -> list[Note]:
    return [
        Counted("Dropped undeclared fields from {}.", "record", stream.own.with_dropped_fields),
        Counted("Read JSON out of text in {}, as the schema asks.", "record", stream.from_text),
    ]


def notes_on(receipt: Receipt, stream: Stream) -> list[Note]:
    """Say what became of the stored rows."""
    verb = "Deleted" if stream.settings.hard_delete else f"Set {DELETED_AT} on"
    would_remove = stream.retires or stream.spec.mode == "replace"
    return [
        *([stream.why_all_stay] if stream.why_all_stay and would_remove else []),
        *receipt.notes,
        Counted(f"{verb} {{}} that the source no longer has.", "row", receipt.retired),
        Counted(f"Kept {{}} with no {VERSION}, which something else loaded.", "row", receipt.unversioned),
        Counted("Kept {} whose new record was rejected.", "stored row", receipt.spared),
    ]


def _repeats(spec: TableSpec, rows: StagedRows, parts: list[str], folded: Folded) -> str | None:
    """The rows that lose to another with the same key."""
    key = ", ".join(parts)
    if not (key and spec.mode != "append" and rows.count > 1 and rows.engine.may_repeat(rows.relation, key)):
        return None
    order = "seq desc"
    if folded.partial:
        rows, order = rows.beside(folded.arrivals), "coalesce(arrived, seq) desc"
    if spec.mode == "insert_ignore":
        # A row of an older version would be retired, although its key came again.
        version = rows.by_name.get(VERSION)
        order = f"try_cast({version.id} as hugeint) desc nulls last, seq" if version else "seq"
    return rows.engine.keep(
        f"select seq from {rows.relation} qualify row_number() over (partition by {key} order by {order}) > 1"
    )


def without_unused_extra(rows: StagedRows) -> StagedRows:
    if (extra := extra_of(rows)) and len(rows.columns) > 1 and not rows.measure([f"count({extra.id})"])[0]:
        return replace(rows, columns=[column for column in rows.columns if column is not extra])
    return rows
