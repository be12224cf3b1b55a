"""Shops in, Singer messages out."""

import sys
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

import msgspec
import singer

from tap_diaper.catalog import REPLICATION_KEY, STREAM, CatalogSelection
from tap_diaper.client import SHOPS_AT_ONCE, ShopApi
from tap_diaper.settings import Settings
from validated.base import formats
from validated.singer import prefetch, taps


class _Bookmark(msgspec.Struct):
    shops: dict[str, date] = {}


def read_state(path: Path | None) -> dict[str, Any]:
    return taps.read_state(path, "tap-diaper", dict[str, _Bookmark])


def sync(settings: Settings, selection: CatalogSelection, state: dict[str, Any]) -> None:
    taps.write_state(state, syncing=STREAM)
    if selection.selected:
        replication_keys = [REPLICATION_KEY] if selection.incremental else None
        taps.write_message(taps.schema_message(STREAM, selection.schema(), selection.key, replication_keys))
        for shop, blocks in _shelves(settings):
            first_day = (settings.start_date or "")[:10]
            if selection.incremental:
                first_day = max(first_day, _bookmarks(state).get(shop, ""))
            count, days = 0, set[str | None]()
            for block in blocks:
                items = [item for item in block if (_day(item) or first_day) >= first_day] if first_day else block
                days.update(map(_day, items) if selection.incremental else ())
                count += len(items)
                sys.stdout.buffer.write(taps.record_lines(STREAM, [_as_record(one, shop, selection) for one in items]))
            sys.stdout.buffer.flush()
            taps.log_count(STREAM, count, shop=shop)
            _move_bookmark(state, shop, days)
    taps.write_state(state, syncing=None)


def _shelves(settings: Settings) -> Iterator[tuple[str, Iterator[list[Any]]]]:
    """Each shop's items in the shops' order, with only a few shops in memory."""

    def shelf(shop: str) -> Iterator[tuple[str, Iterator[list[Any]]]]:
        yield shop, api.items(shop)

    with closing(ShopApi(settings)) as api:
        yield from prefetch.in_order(map(shelf, dict.fromkeys(settings.shops or api.shops())), SHOPS_AT_ONCE)


def _as_record(record: Any, shop: str, selection: CatalogSelection) -> Any:
    """An item with its shop and its selected fields. It is changed in place, which saves a copy."""
    if not isinstance(record, dict):
        return record
    record["store_name"] = shop
    if not record.keys() <= selection.fields:
        # Undeclared fields go last: singer-io's target-csv writes cells in the record's order.
        for name in [name for name in record if name not in selection.fields]:
            value = record.pop(name)
            if name not in selection.left_out:
                record[name] = value
    return record


def _move_bookmark(state: dict[str, Any], shop: str, seen: set[str | None]) -> None:
    # A date in the future would hide every item until that day.
    today = datetime.now(UTC).date().isoformat()
    if days := [day for day in seen if day and day <= today]:
        taps.write_state(singer.write_bookmark(state, STREAM, "shops", _bookmarks(state) | {shop: max(days)}), STREAM)


def _bookmarks(state: dict[str, Any]) -> dict[str, str]:
    bookmarks: dict[str, str] = singer.get_bookmark(state, STREAM, "shops", {})
    return bookmarks


def _day(item: Any) -> str | None:
    """The item's date, if it is a valid one. The other items are always sent, for the target to judge."""
    day = item.get(REPLICATION_KEY) if isinstance(item, dict) else None
    return day if isinstance(day, str) and formats.is_date(day) else None
