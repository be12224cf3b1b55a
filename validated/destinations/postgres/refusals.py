"""Finding the rows that a table refuses, after a write has failed: Postgres tries ever fewer of them at once."""

import re
import secrets
from collections.abc import Iterator
from itertools import chain

import psycopg

from validated.destinations.postgres.copying import copy_rows, staging_name
from validated.destinations.postgres.names import TableName
from validated.destinations.postgres.statements import staged_columns
from validated.destinations.postgres.writing import Writing
from validated.engines.postgres_connection import Connection, reason
from validated.engines.sql import string
from validated.schema.fault import Fault
from validated.tables.rejects import Failing
from validated.tables.staged import StagedRows

OF_A_ROW = (psycopg.IntegrityError, psycopg.DataError, psycopg.errors.ProgramLimitExceeded)
SPAN = 4096  # of seqs that are tried together at first
# Rows that go in stay in, so that a later one meets them. They leave the staged table, and the others get their reason.
SEARCH = """
    <<search>> declare spans bigint[]; low bigint; high bigint; middle bigint; context text;
    begin
        for spans in select array[min(seq), max(seq)] from {staged} group by seq / {span} order by 1 loop
            while cardinality(spans) > 0 loop
                select min(seq), max(seq) into low, high from {staged} where seq between spans[1] and spans[2];
                spans := spans[3:];
                continue when low is null;
                begin
                    {statements};
                    delete from {staged} where seq between low and high;
                exception when integrity_constraint_violation or data_exception or program_limit_exceeded then
                    get stacked diagnostics context = pg_exception_context;
                    if context like '%) line % at RAISE%' then
                        raise;  -- a trigger's own words, which may quote the row
                    elsif low = high then
                        update {staged} set may_pass = sqlstate in ('23503', '23505'),
                            refusal = case when sqlstate like '22%' then 'SQLSTATE ' || sqlstate else sqlerrm end
                        where seq = low;
                    else
                        middle := (low + high) / 2;
                        spans := array[low, middle, middle + 1, high] || spans;
                    end if;
                end;
            end loop;
        end loop;
    end
"""


def search(connection: Connection, writing: Writing) -> list[Failing]:
    """Write all rows that the table takes, and give the others. The caller must roll back."""
    statements, rows = writing.statements, writing.statements.change.rows
    for statement in filter(None, [] if statements.stored.exists else [statements.create, statements.add_key]):
        connection.execute(statement)
    table = staging_name(connection, statements.table, "tried")
    columns = {"seq bigint primary key": "seq", "refusal text": "null", "may_pass boolean": "null"}
    columns |= staged_columns(statements.placed.values())
    connection.execute(f"create unlogged table {table.sql} ({', '.join(columns)})")
    too_large = list(_copy_what_fits(connection, rows, list(columns.values()), table)) if rows.count else []
    connection.execute(f"analyze {table.sql}")
    writing.make_room(table.sql)
    some = f"(select * from {table.sql} where seq between search.low and search.high)"
    writes = "; ".join(write[0] for write in (statements.update(some), statements.insert(some)) if write)
    # A row may only have come too early, as a child does before its parent in the same table.
    left, span, tag = rows.count + 1, SPAN, f"$_{secrets.token_hex(8)}$"
    while True:
        body = SEARCH.format(staged=table.sql, span=span, statements=writes)
        connection.execute(f"do {tag} #variable_conflict use_column {body} {tag}")
        ((fewer, may_pass),) = connection.execute(f"select count(*), bool_or(may_pass) from {table.sql}")
        if fewer == left or not may_pass:
            break
        left, span = fewer, 1 << 62
    refused = connection.cursor().stream(f"select seq, refusal from {table.sql}")
    failings = _by_reason(rows, chain(too_large, refused))
    connection.execute(f"drop table {table.sql}")
    return failings


def _copy_what_fits(
    connection: Connection, rows: StagedRows, texts: list[str], table: TableName
) -> Iterator[tuple[int, str]]:
    """Stage rows, and give those that not even that table takes."""
    try:
        with connection.transaction():
            return copy_rows(connection, rows, texts, table, is_new=False)
    except OF_A_ROW as error:
        low, high = rows.engine.measure(rows.relation, ["min(seq)", "max(seq)"])
        if low == high:
            yield low, f"SQLSTATE {error.sqlstate}" if isinstance(error, psycopg.DataError) else reason(error)
            return
    middle = (low + high) // 2
    for start, end in ((low, middle + 1), (middle + 1, high + 1)):
        yield from _copy_what_fits(connection, rows.only(f"(from range({start}, {end}) as span(seq))"), texts, table)


def _by_reason(rows: StagedRows, refused: Iterator[tuple[int, str]]) -> list[Failing]:
    # A size differs from row to row, and what follows a colon may be a value.
    entries = (
        {"seq": seq, "reason": re.sub(r"(?s) size \d+| requires \d+ bytes|: .*", "", why)} for seq, why in refused
    )
    relation = rows.engine.load(entries, {"seq": "bigint", "reason": "varchar"})
    return [
        Failing(f"(select seq from {relation} where reason = {string(why)})", "null::varchar", _fault(why))
        for (why,) in rows.engine.rows(f"select distinct reason from {relation} order by 1")
    ]


def _fault(why: str) -> Fault:
    return Fault.at([""], "destination", f"the table refuses it: {why}")
