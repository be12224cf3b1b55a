"""Reading a stream's pages and, after each, the listings of its records' children."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, quote

from tap_rest.auth import Credentials
from tap_rest.bookmarks import HighWater, field_of, rank
from tap_rest.call import Call
from tap_rest.paging import Pager
from tap_rest.settings import PLACEHOLDER, ApiStream, Settings
from validated.base import wording
from validated.base.errors import InputFailure
from validated.singer import http, prefetch

LONGEST_WAIT = 3700  # GitHub's limits last an hour
ADVICE: dict[int | None, str] = {
    400: 'Check the stream\'s "params", "pages" and "incremental".',
    401: 'Check "auth".',
    403: 'Check "auth", and its rights.',
    404: 'Check "base_url" and the stream\'s "path". If that means no records, list it under "skip_statuses".',
    None: 'Check the server and "base_url", then run again.',
}

Parents = Mapping[str, Any]  # a record of each stream above


class Fetched(NamedTuple):
    stream: str
    records: list[Any]


class Reached(NamedTuple):
    """All of a listing up to a bookmark has been given, with its children."""

    stream: str
    listing: str  # tells one parent's from another's
    bookmark: Any


@dataclass(frozen=True)
class Start:
    """Where an incremental stream starts."""

    by_listing: Mapping[str, Any]
    sent_up_to: Any = None  # if its own records are further on than a child needs it to start


class Api:
    """Reads the streams of one API, through one client."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._credentials = settings, Credentials(settings)
        limits = http.Limits(
            settings.timeout,
            settings.max_retries,
            settings.concurrency,
            LONGEST_WAIT,
            settings.requests_per_second,
            True,
        )
        self._client = http.Client(limits, "tap-rest", ADVICE)
        self._pagers = {stream.name: Pager(self._client, stream) for stream in settings.streams}

    def close(self) -> None:
        self._client.close()

    def read(
        self, stream: ApiStream, needed: list[ApiStream], starts: Mapping[str, Start], parents: Parents
    ) -> Iterator[Fetched | Reached]:
        """Read one listing, and those of the needed streams below it."""
        values = {name: _value(parents, parent, field, stream) for name, (parent, field) in stream.inherited.items()}
        listing, how, start = "/".join(map(str, values.values())), stream.incremental, starts.get(stream.name)
        call, since = self._call(stream, parents, values), start.by_listing.get(listing) if start else None
        high_water = HighWater(stream.name, how, since) if how and start else None
        if how and how.param and since is not None:
            call = call.having(how.param, since)
        children = [child for child in needed if self._settings.parent_of(child) is stream]
        for page in self._pagers[stream.name].pages(call):
            if high_water:
                high_water.add(page)
            records = _from(page.records, how.field, since) if how and not how.param else page.records
            unsent = _from(records, how.field, start.sent_up_to) if how and start else records
            yield Fetched(stream.name, [_with(record, values, stream) for record in unsent] if values else unsent)
            listings = (
                self.read(child, needed, starts, {**parents, stream.name: _with(record, values, stream)})
                for record in records
                for child in children
            )
            yield from prefetch.in_order(listings, 1 if parents else self._settings.concurrency) if children else ()
            yield Reached(stream.name, listing, high_water.so_far() if high_water else None)
        if high_water:
            yield Reached(stream.name, listing, high_water.final())

    def _call(self, stream: ApiStream, parents: Parents, values: dict[str, Any]) -> Call:
        def escaped(found: re.Match[str]) -> str:
            if (text := str(_value(parents, found[1], found[2], stream))) in ("", ".", ".."):
                raise InputFailure(
                    f'A record of "{found[1]}" has a "{found[2]}" that no path can hold.', "Check the API."
                )
            return quote(text, safe="", errors="replace")

        path, _, query = PLACEHOLDER.sub(escaped, stream.path).partition("?")
        params: dict[str, Any] = {}
        for name, text in parse_qsl(query, keep_blank_values=True):
            params[name] = [*_listed(params[name]), text] if name in params else text
        whose = ", ".join(f"{name} {wording.show(value)}" for name, value in values.items())
        headers = {"Accept": "application/json"} | {
            name: str(text) for name, text in (self._settings.headers | stream.headers).items()
        }
        fill = partial(_filled, parents=parents, stream=stream)
        request = http.Request(
            self._settings.url_of(path),
            stream.name,
            f'"{stream.name}"{f" of {whose}" if whose else ""}',
            stream.method.upper(),
            params | fill(stream.params),
            headers,
            auth=self._credentials,
        )
        return Call(request, fill(stream.body))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _value(parents: Parents, parent: str, field: str, stream: ApiStream) -> Any:
    if not isinstance(value := field_of(parents[parent], field), str | int | Decimal):
        raise InputFailure(
            f'A record of "{parent}" has no single value in "{field}", which "{stream.name}" needs.',
            f'Check the placeholder, or leave such records out with "records": "data[?{field}]".',
        )
    return value


def _filled(written: Any, parents: Parents, stream: ApiStream) -> Any:
    """Params or a body with the parents' values. A placeholder that stands alone keeps its value's type."""
    if isinstance(written, dict):
        return {name: _filled(item, parents, stream) for name, item in written.items()}
    if isinstance(written, list):
        return [_filled(item, parents, stream) for item in written]
    if not isinstance(written, str):
        return written
    if alone := PLACEHOLDER.fullmatch(written):
        return _value(parents, alone[1], alone[2], stream)
    return PLACEHOLDER.sub(lambda found: str(_value(parents, found[1], found[2], stream)), written)


def _with(record: Any, values: dict[str, Any], stream: ApiStream) -> Any:
    """A child's record with its parents' values."""
    if not (values and isinstance(record, dict)):
        return record
    for name, value in values.items():
        if str(record.get(name, value)) != str(value) and record[name] is not None:
            raise InputFailure(
                f'A record of "{stream.name}" has a "{name}" that is not its parent\'s.', "Rename the parent stream."
            )
    return record | values


def _from(records: list[Any], field: str, bookmark: Any) -> list[Any]:
    """The records that are not before a bookmark."""
    if bookmark is None or (start := rank(bookmark)) is None:
        return records
    return [record for record in records if (found := rank(field_of(record, field))) is None or found >= start]
