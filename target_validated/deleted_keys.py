"""The keys that a change feed has lately deleted without leaving a row, so that a replay does not bring them back.

They are kept among the stored states, and only from the table's first rejected record on.
"""

import msgspec

from validated.destinations.protocol import Destination
from validated.loading.check import CheckedStream

MOST_KEYS = 1000


class _Deleted(msgspec.Struct):
    runs: dict[str, str] = {}  # by a key's digest: the run that deleted it, the latest last
    forgotten: str = ""  # the latest run of which some keys are no longer listed


def to_store(checked: CheckedStream, destination: Destination, run_id: str) -> dict[str, bytes]:
    if not (checked.stream.log and (checked.deletes or checked.rejected)):
        return {}
    stored = destination.state(_state_id(checked))
    if stored is None and not checked.rejected:
        return {}
    deleted = msgspec.json.decode(stored or b"{}", type=_Deleted)
    if checked.deletes:
        rows = checked.deletes.rows.only(checked.deletes.seqs).without(f"(from {checked.rows.relation})")
        query = f"select {_digest(checked)} from {rows.relation} limit {MOST_KEYS + 1}"
        latest = {digest: run_id for (digest,) in rows.engine.rows(query)}
        runs = [*((digest, run) for digest, run in deleted.runs.items() if digest not in latest), *latest.items()]
        forgotten = max([deleted.forgotten, *(run for _, run in runs[:-MOST_KEYS])])
        deleted = _Deleted(dict(runs[-MOST_KEYS:]), forgotten)
    encoded = msgspec.json.encode(deleted)
    return {} if encoded == stored else {_state_id(checked): encoded}


def deleted_since(run_id: str, checked: CheckedStream, destination: Destination) -> list[int]:
    """The seq of each row whose key is not stored, and may have been deleted in that run or after it."""
    deleted = msgspec.json.decode(destination.state(_state_id(checked)) or b"{}", type=_Deleted)
    rows = checked.rows
    digests = rows.engine.stream(f"select seq, {_digest(checked)} from {rows.relation}")
    doubtful = {seq for seq, digest in digests if deleted.runs.get(digest, deleted.forgotten) >= run_id}
    return sorted(doubtful.difference(checked.stream.table.holding(rows))) if doubtful else []


def _state_id(checked: CheckedStream) -> str:
    return f"deletes in {checked.stream.table.place}"


def _digest(checked: CheckedStream) -> str:
    return f"md5(to_json([{', '.join(checked.key)}]))[:12]"
