"""Conduct that the CSV and Postgres destinations have in common."""

from collections.abc import Collection
from hashlib import sha256

from target_validated.bookkeeping import DELETED_AT, EXTRA, VERSION
from target_validated.destinations.protocol import CheckedTable, TableSpec
from validated.base import wording
from validated.base.errors import DataFailure, InputFailure, UsageFailure

SET_TABLE = 'Set "table" under "streams": to another name, or to this one if you mean it.'


def digest(name: str) -> str:
    return sha256(name.encode()).hexdigest()


def suffixed(safe: str, original: str, most_bytes: int) -> str:
    """A stand-in for a name that cannot be stored. It depends on that name alone, so every run agrees."""
    return f"{safe.encode()[: most_bytes - 9].decode(errors='ignore')}_{digest(original)[:8]}"


def refuse_second_stream(target: TableSpec, place: str, fed_by: str) -> None:
    if fed_by != wording.printable(target.stream) and target.table is None:
        raise UsageFailure(
            f'{place} holds the stream "{fed_by}", and the stream "{target.stream}" would mix with it.',
            SET_TABLE,
        )


def changed_key(place: str, stored: list[str], wanted: list[str], remedy: str) -> InputFailure:
    return InputFailure(
        f"{place} has the key {wording.show(stored)}, but the stream's is now {wording.show(wanted)}.",
        f'Set "key_properties" to the old key, or {remedy}.',
    )


def ambiguous_key(place: str, key: list[str]) -> InputFailure:
    return InputFailure(
        f"The key {wording.show(key)} does not tell the rows of {place} apart, so an upsert would overwrite several.",
        'Remove the repeated rows, or set "key_properties" to columns that are unique.',
    )


def refreshed(table: CheckedTable, stored: Collection[str]) -> list[str]:
    """The columns that change in a stored row whose key arrives again. One that the run lacks becomes null."""
    arriving = table.rows.by_name
    if table.target.mode == "replace":
        return [*stored, *arriving]
    if table.target.mode == "upsert":
        return [*arriving, *(name for name in (EXTRA, DELETED_AT) if name in stored and name not in arriving)]
    # Even a row that is left alone is live again, and belongs to the new version.
    if VERSION in arriving:
        return [name for name in (VERSION, DELETED_AT) if name in stored or name in arriving]
    return [DELETED_AT] if VERSION in stored and DELETED_AT in stored and DELETED_AT not in arriving else []


def retirement_notes(retired: int, unversioned: int, hard_delete: bool) -> list[str]:
    verb = "Deleted" if hard_delete else f"Set {DELETED_AT} on"
    notes = [f"{verb} {wording.count(retired, 'row')} that the source no longer has."] if retired else []
    if unversioned:
        notes.append(f"Kept {wording.count(unversioned, 'row')} with no {VERSION}, which something else loaded.")
    return notes


def spared_note(count: int) -> list[str]:
    return [f"Kept {wording.count(count, 'stored row')} whose new record was rejected."] if count else []


def would_be_emptied(place: str) -> DataFailure:
    return DataFailure(
        f"The tap sent no rows, so its ACTIVATE_VERSION would delete every row of {place}.",
        'If the source is empty, set "allow_empty" under "streams".',
    )
