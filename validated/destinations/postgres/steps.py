"""Publishing the table that a `sql` step has built."""

from validated.destinations import naming
from validated.destinations.postgres import deletes
from validated.destinations.postgres.definition import inspect
from validated.destinations.postgres.guards import require_taken
from validated.destinations.postgres.ledger import Ledger
from validated.destinations.postgres.names import TableName
from validated.engines.postgres_connection import Connection
from validated.engines.sql import identifier


def refuse_others(connection: Connection, name: TableName) -> bool:
    """Fail if the name is taken by anything but a step's table. Returns whether it is taken."""
    is_taken = bool(connection.execute("select where to_regclass(%s) is not null", [name.sql]).rowcount)
    if is_taken and not Ledger(connection, name.schema).is_a_steps(name):
        raise naming.not_a_steps(str(name))
    return is_taken


def publish(connection: Connection, draft: TableName, name: TableName, run_id: str) -> list[str]:
    """Give a table the draft's rows, inside the caller's transaction. Returns notes."""
    notes = []
    if refuse_others(connection, name):
        notes = _refill(connection, draft, name)
    else:
        connection.execute(f"alter table {draft.sql} rename to {identifier(name.name)}")
    Ledger(connection, name.schema).record_step(name, run_id)
    return notes


def _refill(connection: Connection, draft: TableName, name: TableName) -> list[str]:
    """Swap the rows only, so that grants, indexes and views stay. Readers see the old rows meanwhile."""
    deletes.empty(connection, name)
    old, new = inspect(connection, name).columns, inspect(connection, draft).columns
    dropped = [column for column in old if column not in new]
    changes = [f"drop column {identifier(column)}" for column in dropped]
    for column, wanted in new.items():
        if column not in old:
            changes.append(f"add column {identifier(column)} {wanted.type}")
        elif old[column].type != wanted.type:
            changes.append(f"alter column {identifier(column)} type {wanted.type} using null")
    if changes:
        connection.execute(f"alter table {name.sql} {', '.join(changes)}")
    columns = ", ".join(map(identifier, new))
    insert = f"insert into {name.sql} ({columns}) overriding system value select {columns} from {draft.sql}"
    ((built,),) = connection.execute(f"select count(*) from {draft.sql}")
    require_taken(str(name), connection.execute(insert).rowcount, built)
    connection.execute(f"drop table {draft.sql}")
    return [f'Dropped the column "{column}", with its indexes: the query no longer gives it.' for column in dropped]
