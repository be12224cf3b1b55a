"""Which table a stream goes into. One that exists is found in any letter case, and where a peer would have put it."""

from validated.base import wording
from validated.base.errors import UsageFailure
from validated.destinations.postgres.ledger import Ledger
from validated.destinations.postgres.names import DEFAULT_SCHEMA, TableName, as_postgres_cuts
from validated.destinations.protocol import TableSpec
from validated.destinations.settings import DestinationSettings
from validated.engines.postgres_connection import Connection

MELTANO_SCHEMA = "melty"
SCHEMAS = "select nspname::text from pg_namespace where lower(nspname) = lower(%s)"
TABLES = """select relname::text from pg_class join pg_namespace on pg_namespace.oid = relnamespace
    where nspname = %s and lower(relname) = lower(%s) and relkind in ('r', 'p', 'v', 'm', 'f')"""


def home_schema(settings: DestinationSettings) -> str:
    schema = settings.default_target_schema or DEFAULT_SCHEMA
    return schema.strip().lower() if settings.naming == "pipelinewise" else schema


def candidates(spec: TableSpec, settings: DestinationSettings) -> list[TableName]:
    """The names that a stream's table may have. A new one gets the first."""
    parts = spec.stream.split("-")
    mapped = settings.schema_mapping.get(["", *parts][-2], {}).get("target_schema")
    ours = TableName.of(mapped or settings.default_target_schema or DEFAULT_SCHEMA, spec.table_name)
    if settings.naming == "pipelinewise":
        source, table = (parts[1], "_".join(parts[2:])) if len(parts) > 2 else (["", *parts][-2], parts[-1])
        schema = settings.schema_mapping.get(source, {}).get("target_schema") or home_schema(settings)
        return [TableName.of(schema.lower(), spec.table or as_postgres_cuts(table.replace(".", "_").lower())), ours]
    if settings.naming == "stream" and len(parts) in (2, 3) and not mapped:
        return [TableName.of(parts[-2], spec.table_name), ours]
    cut = TableName.of(ours.schema, as_postgres_cuts(spec.table_name))
    is_meltanos_default = settings.naming == "meltanolabs" and not (mapped or settings.default_target_schema)
    return [ours, *[cut] * bool(settings.naming), *[cut._replace(schema=MELTANO_SCHEMA)] * is_meltanos_default]


def table(connection: Connection, spec: TableSpec, settings: DestinationSettings) -> TableName:
    """The candidate that this stream has fed, or else the first that exists, or else the first."""
    found = [_as_stored(connection, name) for name in dict.fromkeys(candidates(spec, settings))]
    existing = [name for name, exists in found if exists]
    entries = {name: Ledger(connection, name.schema).table_entry(name) for name in existing} if len(found) > 1 else {}
    fed = [name for name, entry in entries.items() if entry and entry.stream == wording.printable(spec.stream)]
    return [*fed, *existing[:1], found[0][0]][0]


def schema(connection: Connection, name: str) -> str:
    return _among(name, [found for (found,) in connection.execute(SCHEMAS, [name])]) or name


def _as_stored(connection: Connection, name: TableName) -> tuple[TableName, bool]:
    stored_schema = schema(connection, name.schema)
    stored = _among(name.name, [found for (found,) in connection.execute(TABLES, [stored_schema, name.name])])
    return TableName(stored_schema, stored or name.name), stored is not None


def _among(name: str, alike: list[str]) -> str | None:
    if name in alike or len(alike) < 2:
        return name if name in alike else next(iter(alike), None)
    raise UsageFailure(
        f'"{name}" may mean any of {wording.listing(sorted(alike))}, which differ only in letter case.',
        'Spell it exactly, in "table" or "default_target_schema".',
    )
