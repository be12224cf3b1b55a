"""Where checked rows go. Each destination is imported only by the runs that use it."""

from pathlib import Path

from target_validated.destinations.protocol import Destination
from target_validated.settings import Settings


def open_for(settings: Settings, scratch: Path) -> Destination:
    if settings.destination == "postgres":
        from target_validated.destinations.postgres.destination import Postgres

        return Postgres(settings, scratch)
    if settings.destination == "singer":
        from target_validated.destinations.singer import Forward

        return Forward(settings, scratch)
    from target_validated.destinations.csv.destination import CsvFiles

    return CsvFiles(settings)
