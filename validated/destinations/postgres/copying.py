"""Getting staged rows to the server."""

from validated.destinations.postgres.guards import require_taken
from validated.destinations.postgres.ledger import PREFIX
from validated.destinations.postgres.names import TableName
from validated.engines.postgres_connection import Connection
from validated.tables.staged import StagedRows


def staging_name(connection: Connection, beside: TableName, purpose: str) -> TableName:
    """A name for a table that lasts within a transaction. A role may not be allowed temporary ones."""
    return TableName(beside.schema, f"{PREFIX}{purpose}_{connection.info.backend_pid}")


def copy_rows(
    connection: Connection, rows: StagedRows, texts: list[str], table: TableName, is_new: bool = True
) -> None:
    # A lone \. on a line would end the data, so a single column is always quoted.
    options = "force_quote *" if len(texts) == 1 else "delimiter ','"
    with connection.cursor() as cursor:
        with cursor.copy(f"copy {table.sql} from stdin (format csv, freeze {is_new})") as copy:
            for chunk in rows.csv(texts, options):
                copy.write(chunk)
        require_taken(str(table), cursor.rowcount, rows.count)
