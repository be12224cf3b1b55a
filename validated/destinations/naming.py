"""Names that every destination can store, and refusals of a table that is not a stream's own."""

from hashlib import sha256

from validated.base import wording
from validated.base.errors import InputFailure, UsageFailure
from validated.destinations.protocol import TableSpec

SET_TABLE = 'Set "table" under "streams": to another name, or to this one if you mean it.'


def suffixed(safe: str, original: str, most_bytes: int) -> str:
    """A stand-in for a name that cannot be stored. It depends on that name alone, so every run agrees."""
    return f"{safe.encode()[: most_bytes - 9].decode(errors='ignore')}_{sha256(original.encode()).hexdigest()[:8]}"


def refuse_second_stream(spec: TableSpec, place: str, fed_by: str) -> None:
    if fed_by != wording.printable(spec.stream) and spec.table is None:
        raise UsageFailure(
            f'{place} holds the stream "{fed_by}", and the stream "{spec.stream}" would mix with it.', SET_TABLE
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


def not_a_steps(place: str) -> UsageFailure:
    return UsageFailure(
        f'{place} exists, and its rows are not those of a "sql" step, so the step will not replace them.',
        "Rename the step. Or, if you no longer need that table, remove it.",
    )
