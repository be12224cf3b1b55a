"""The columns that we, or a tap, add to a stream's own."""

from validated.base.kinds import Kind
from validated.tables.staged import StagedRows
from validated.tables.text_table import TextColumn

EXTRA = "_extra"
DELETED_AT = "_sdc_deleted_at"
VERSION = "_sdc_table_version"
POSITION = "_sdc_lsn"  # where a change stands in its source's log
METADATA = {
    "_sdc_extracted_at": Kind.DATE_TIME,
    "_sdc_received_at": Kind.DATE_TIME,
    "_sdc_batched_at": Kind.DATE_TIME,
    DELETED_AT: Kind.DATE_TIME,
    "_sdc_sequence": Kind.INTEGER,
    VERSION: Kind.INTEGER,
    "_sdc_sync_started_at": Kind.INTEGER,
}
KINDS = {EXTRA: Kind.JSON} | METADATA


def extra_of(rows: StagedRows) -> TextColumn | None:
    """Our column for undeclared fields. Its name is longer if the tap has an `_extra` of its own."""
    return next((one for one in rows.columns if one.bookkeeping and one.name.startswith(EXTRA)), None)
