"""An ACTIVATE_VERSION that would delete every row of a table."""

from contextlib import closing

from validated.base.errors import DataFailure
from validated.destinations.bookkeeping import VERSION
from validated.destinations.protocol import Change, StoredTable
from validated.engines.sql import count_where
from validated.tables.table import matching


class Emptying(DataFailure):
    """A change would delete every row of a table. Its transaction is rolled back."""

    def __init__(self, stream: str, place: str | None) -> None:
        super().__init__(
            f"The tap sent no rows, so its ACTIVATE_VERSION would delete every row of {place}.",
            'If the source is empty, set "allow_empty" under "streams".',
        )
        self.stream = stream


def is_foreseen(change: Change, table: StoredTable) -> bool:
    """Whether a change with no rows retires all the stored ones. A dry run asks; a real one sees what its write did."""
    if not change.retires or change.deleted_at or change.rows.count or (change.spared and table.holding(change.spared)):
        return False
    with closing(table.contents(change.rows)) as pieces:
        stored = next(pieces, None)
        if stored is None or not matching(VERSION, stored.names):
            return False
        is_older = f"cast({stored.field(VERSION).text} as decimal(38, 0)) < {change.version}"
        rows, older = stored.measure("count(*)", count_where(is_older))
    return bool(0 < older == rows)
