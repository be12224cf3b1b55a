"""The columns that we add to a stream's own."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from validated.base.kinds import Kind
from validated.singer.messages import Record

EXTRA = "_extra"
DELETED_AT = "_sdc_deleted_at"
VERSION = "_sdc_table_version"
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

_STARTED = datetime.now(UTC)


def metadata(messages: list[Record]) -> dict[str, Sequence[Any]]:
    same_for_all = {
        "_sdc_received_at": now(),
        "_sdc_batched_at": _STARTED.isoformat(),
        "_sdc_sequence": time.time_ns() // 1_000_000,
        "_sdc_sync_started_at": int(_STARTED.timestamp() * 1000),
    }
    extracted: dict[str, Sequence[Any]] = {"_sdc_extracted_at": [message.time_extracted for message in messages]}
    return extracted | {name: [value] * len(messages) for name, value in same_for_all.items()}


def now() -> str:
    return datetime.now(UTC).isoformat()
