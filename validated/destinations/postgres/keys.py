"""When two keys are one to Postgres."""

from collections.abc import Iterator

from psycopg import capabilities, sql

from validated.base.kinds import Kind
from validated.destinations.postgres.columns import INSTANTS, NUMBERS, TIMES, Placement
from validated.destinations.postgres.names import TableName
from validated.engines.engine import Row
from validated.engines.postgres_connection import Connection
from validated.engines.postgres_types import kind_of
from validated.engines.sql import count_where, identifier
from validated.tables import as_text
from validated.tables.rejects import Misfit
from validated.tables.staged import StagedRows

ROWS_AT_ONCE = 100  # of stored values, which may be large
_KINDS = {NUMBERS: Kind.NUMBER, INSTANTS: Kind.DATE_TIME, TIMES: Kind.TIME}


def as_key(part: Placement) -> str:
    """DuckDB SQL that is equal where the values are, in the column's type."""
    source, family = part.source, part.family
    if family.widest == "uuid":
        return f"lower(replace({family.text(source)}, '-', ''))"
    if family in _KINDS and source.kind.published is Kind.TEXT:
        return as_text.key(family.text(source), _KINDS[family])
    return as_text.key(source.id, source.kind)


def equals(part: Placement, wide: str) -> str:
    """Postgres SQL for whether a stored key is a value of its family's widest type, which it may be unable to hold.

    Where it can, it narrows the value: a cast of the column would keep its index from being used.
    """
    old, kind = f"old.{identifier(part.name)}", kind_of(part.base_type)
    if kind is Kind.INTEGER:
        is_bigint = f"{wide} between {-(2**63)} and {2**63 - 1} and {wide} = trunc({wide})"
        return f"{old} = case when {is_bigint} then {wide}::bigint end"
    if part.base_type in ("date", "timestamp"):
        return f"{old} = case when {wide} = {wide}::{part.base_type} then {wide}::{part.base_type} end"
    return f"{old}::{part.family.widest} = {wide}"


def would_merge(rows: StagedRows, key: list[Placement]) -> list[Misfit]:
    """The keys that differ only past the microsecond. Postgres would take them for one."""
    for timed in (part for part in key if part.family.has_microseconds):
        if rows.measure([count_where(as_text.is_finer_than_microseconds(timed.source.id))])[0]:
            exact = f"[{', '.join(map(as_key, key))}]"
            cut = f"[{', '.join(map(_as_stored, key))}]"
            shared = rows.engine.keep(
                f"select {cut} from {rows.relation} group by 1 having count(distinct {exact}) > 1"
            )
            reason = "differs from another record's key by less than the microsecond that Postgres keeps"
            return [Misfit(timed.source, f"{cut} in (from {shared})", reason)]
    return []


def lookup(
    connection: Connection,
    table: TableName,
    rows: StagedRows,
    key: list[Placement],
    wanted: list[str],
    as_spelled: bool,
) -> Iterator[Row]:
    """The seq of each row whose key the table holds, and the wanted values of its stored row as JSON."""
    values = "".join(f", to_jsonb(old.{value})::text" for value in wanted)
    ids = ", ".join(part.source.id for part in key)
    # A column that is about to be widened is compared as it will be.
    sides = [
        (f"old.{identifier(part.name)}::{part.type}", part.cast(f"new.{part.source.id}::{part.carrier}"))
        for part in key
    ]
    same = " and ".join(
        f"{old} = {new}" + (f" and {old}::text = {new}::text" if as_spelled else "") for old, new in sides
    )
    for batch in rows.engine.batches(f"select seq::text, {', '.join(part.text for part in key)} from {rows.relation}"):
        arrays = (f"{sql.Literal(list(texts)).as_string(connection)}::text[]" for texts in zip(*batch, strict=True))
        yield from connection.cursor().stream(
            f"select new.seq::bigint{values} from unnest({', '.join(arrays)}) as new(seq, {ids})"
            f" join {table.sql} as old on {same}",
            size=ROWS_AT_ONCE if capabilities.has_stream_chunked() else 1,
        )


def _as_stored(part: Placement) -> str:
    return as_text.key(part.text, _KINDS[part.family]) if part.family.has_microseconds else as_key(part)
