"""The values that a Postgres column cannot hold exactly.

DuckDB picks out the values that might not fit, and Postgres itself has the last word on those.
"""

import re
from decimal import Decimal
from functools import partial

import psycopg
from psycopg import sql

from validated.base.kinds import Kind
from validated.destinations.postgres.columns import FAMILIES, INSTANTS, JSONB, NUMBERS, Placement
from validated.engines.postgres_connection import Connection
from validated.engines.sql import any_of, count_where, string
from validated.tables.as_text import matches
from validated.tables.rejects import Misfit
from validated.tables.staged import StagedRows

ESCAPED_NUL = r"(^|[^\\])(\\\\)*\\u0000"
# Types that hold whatever their family's widest type does.
ROOMY = {"text", "character varying", "numeric", "boolean", "uuid", "json", "jsonb", "time with time zone"} | {
    "timestamp with time zone",
    "timestamp without time zone",
}
SURE_TO_FIT = {"smallint": "-?[0-9]{1,4}", "integer": "-?[0-9]{1,9}", "bigint": "-?[0-9]{1,18}"}


def misfits(connection: Connection, rows: StagedRows, placements: list[Placement]) -> list[Misfit]:
    placements = [placement for placement in placements if placement.is_written]
    is_utf8 = connection.info.parameter_status("server_encoding") in ("UTF8", "SQL_ASCII")
    found = [misfit for placement in placements for misfit in _plain_misfits(placement)]
    doubts = {placement: doubt for placement in placements if (doubt := _doubt(placement, is_utf8))}
    # The caller will count the plain misfits. Asked for now, they share this scan and are remembered.
    counts = rows.measure(list(map(count_where, [*doubts.values(), *(one.rows for one in found)])))
    for (placement, doubt), count in zip(doubts.items(), counts, strict=False):
        if count:
            sendable = " and ".join(f"not ({misfit.condition})" for misfit in _plain_misfits(placement)) or "true"
            doubtful = f"(select * from {rows.relation} where ({doubt}) and {sendable})"
            fits = rows.engine.batch_condition(doubtful, placement.text, partial(_refused, connection, placement))
            found.append(Misfit(placement.source, f"not ({fits})", _does_not_fit(placement, is_utf8)))
    return found


def _plain_misfits(placement: Placement) -> list[Misfit]:
    source, family = placement.source, placement.family
    found = []
    if placement.stored and placement.stored.not_null:
        found.append(
            Misfit(source, f"{source.id} is null and not {source.unsent or 'false'}", "does not fit a NOT NULL column")
        )
    if family.syntax and not placement.ours and FAMILIES.get(source.kind) is not family:
        found.append(Misfit(source, f"not {matches(family.text(source), family.syntax)}", _does_not_fit(placement)))
    elif source.kind is Kind.TEXT or source.kind.is_json:
        escaped = rf"contains({source.id}, '\u0000') and regexp_matches({source.id}, {string(ESCAPED_NUL)})"
        holds_nul = escaped if source.kind.is_json else f"contains({source.id}, chr(0))"
        found.append(Misfit(source, holds_nul, "holds a NUL character, which Postgres cannot store"))
    return found


def _doubt(placement: Placement, is_utf8: bool) -> str | None:
    """DuckDB SQL for the values that only Postgres can judge."""
    text, of_type = placement.source.id, _doubt_of_type(placement)
    if is_utf8 or not (placement.source.kind is Kind.TEXT or placement.source.kind.is_json):
        return of_type
    return any_of(filter(None, [of_type, f"strlen({text}) > length({text})", rf"contains({text}, '\u')"]))


def _doubt_of_type(placement: Placement) -> str | None:
    text, family, kind = placement.family.text(placement.source), placement.family, placement.source.kind
    if not placement.ours:
        if placement.type in SURE_TO_FIT:
            return f"not {matches(text, SURE_TO_FIT[placement.type])}"
        if limited := re.fullmatch(r"character varying\((\d+)\)", placement.type):
            return f"length({text}) > {limited[1]}"
        if placement.type not in ROOMY or (family is INSTANTS and not kind.is_dated):
            return f"{text} is not null"
    if family is NUMBERS and not (placement.ours and placement.type == "bigint"):  # that was chosen since all fit
        return f"contains({text}, 'E') or contains({text}, 'e') or contains({text}, 'y') or strlen({text}) > 16000"
    if family is JSONB and not kind.is_string:
        many_digits = f"strlen({text}) > 16000 and regexp_matches({text}, '[0-9]{{999}}')"
        return f"regexp_matches({text}, '[0-9][eE][+-]?[0-9]{{4}}') or {many_digits}"
    if family.has_microseconds and kind is not Kind.DATE:
        return f"regexp_matches({text}, ':[0-9.]+[+-](1[6-9]|2)')"  # offsets end at 15:59
    return None


def _refused(connection: Connection, placement: Placement, values: list[str]) -> list[str]:
    """The values that Postgres cannot cast, found by halving the list, and those that it would change."""
    carried = f"value::{placement.family.widest}"
    stored = placement.cast(carried if not placement.ours else f"value::{placement.type}")
    is_array = placement.stored and placement.stored.base_type == "array"
    back = f"to_jsonb({stored})" if is_array else f"({stored})::text::{placement.family.widest}"
    changed = f"({back})::text <> value" if placement.family.widest == "json" else f"{back} <> {carried}"
    listed = sql.Literal(values).as_string(connection)
    try:
        with connection.transaction():
            query = f"select value from unnest({listed}::text[]) as value where {changed}"
            changed_values = [value for (value,) in connection.execute(query)]
        # Postgres prints a double with few digits, so one that came with all of its own only seems to change.
        is_double = placement.type == "double precision"
        return [value for value in changed_values if not (is_double and Decimal(value) == float(value))]
    except psycopg.DataError, psycopg.IntegrityError, psycopg.errors.ProgramLimitExceeded:
        if len(values) == 1:
            return values
    half = len(values) // 2
    return _refused(connection, placement, values[:half]) + _refused(connection, placement, values[half:])


def _does_not_fit(placement: Placement, is_utf8: bool = True) -> str:
    encoding = "" if is_utf8 else ", in the database's encoding"
    return f"does not fit exactly in the column's type, {placement.type}{encoding}"
