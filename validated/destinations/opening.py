"""Choosing the destination. Each is imported only if it is needed, since psycopg is slow to load."""

from pathlib import Path

from validated.destinations.protocol import Destination
from validated.destinations.settings import DestinationSettings


def open_destination(settings: DestinationSettings, scratch: Path) -> Destination:
    if settings.destination == "postgres":
        from validated.destinations.postgres.destination import PostgresDestination

        return PostgresDestination(settings, scratch)
    from validated.destinations.csv.destination import CsvDestination

    return CsvDestination(settings)
