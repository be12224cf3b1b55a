"""Choosing the destination. Each is imported only if it is needed, since psycopg is slow to load."""

from pathlib import Path

from validated.base import config
from validated.destinations.protocol import Destination, TableSpec
from validated.destinations.settings import DestinationSettings
lazy from validated.destinations.files.destination import FileDestination
lazy from validated.destinations.postgres.destination import PostgresDestination, server
lazy from validated.destinations.postgres.finding import candidates


def open_destination(settings: DestinationSettings, scratch: Path, only_reads: bool = False) -> Destination:
    if settings.destination == "postgres":
        return PostgresDestination(settings, scratch)
    return FileDestination(settings, only_reads)


def address(settings: DestinationSettings, spec: TableSpec) -> tuple[str, str]:
    """The folder or the schema of a stream's table, and its name. It needs no connection."""
    if settings.destination == "postgres":
        schema, name = candidates(spec, settings)[0]
        return f"{server(settings)} {schema}", name
    suffix = ".parquet" if settings.destination == "parquet" else ""
    return str(config.path(settings.destination_path).resolve()), f"{spec.table or spec.stream}{suffix}"
