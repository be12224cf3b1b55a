"""From one page of a listing to the next. A listing ends only where the API says that it does."""

import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from email.utils import parsedate_to_datetime
from hashlib import blake2b
from typing import Any, NamedTuple
from urllib.parse import urljoin

from tap_rest.settings import Pages, Stream
from tap_rest.signs import Signs
from validated.base import exact_json, json_paths, wording
from validated.base.errors import InputFailure
from validated.singer import http
from validated.singer.http import Reply, Request

MOST_EMPTY_PAGES = 1000  # in a row
USUAL_PAGE_SIZES = {20, 25, 30, 50, 100, 200, 250, 500, 1000}
PAST_THE_END = (400, 404, 416, 422)
SET_PAGES = 'Set "pages" to how the API pages, or to "none" if one reply is all.'

log = logging.getLogger(__name__)


class Page(NamedTuple):
    records: list[Any]
    reply: Reply
    signs: Signs

    @property
    def server_time(self) -> float | None:
        with suppress(KeyError, ValueError):
            return parsedate_to_datetime(self.reply.response.headers["Date"]).timestamp()
        return None


@dataclass(frozen=True)
class Call:
    """A request whose parameters may still change."""

    request: Request
    body: Any

    def value_of(self, name: str) -> Any:
        holder, key = _holder(self.body, name)
        return holder[key] if holder else self.request.params.get(name)

    def having(self, name: str, value: Any) -> "Call":
        """Set a parameter in the body, if that has its key, and else in the query."""
        holder, key = _holder(body := exact_json.loads(exact_json.dumps(self.body)), name)
        if holder is None:
            return replace(self, request=replace(self.request, params={**self.request.params, name: value}))
        holder[key] = value
        return replace(self, body=body)

    def at(self, url: str) -> "Call":
        return replace(self, request=replace(self.request, url=url, params={}))

    @property
    def whole(self) -> Request:
        params = {name: _in_query(value) for name, value in self.request.params.items()}
        if self.body is None:
            return replace(self.request, params=params)
        headers = {"Content-Type": "application/json", **self.request.headers}
        return replace(self.request, params=params, headers=headers, data=exact_json.dumps(self.body))


class Pager:
    """Reads the listings of one stream."""

    def __init__(self, client: http.Client, stream: Stream) -> None:
        self._client, self._stream = client, stream
        self._how = stream.pages if isinstance(stream.pages, Pages) else None
        self._first_number: int | None = None  # of the pages, once it is known
        self._has_warned = False

    def pages(self, call: Call) -> Iterator[Page]:
        try:
            if self._how and (param := self._how.offset or self._how.page):
                yield from self._counted(call, param)
            else:
                yield from self._linked(call)
        except _NoRecords:
            return

    def _linked(self, call: Call) -> Iterator[Page]:
        """The pages of an API in which each says where the next is."""
        how, seen, received = self._how, set(), 0
        page = first = self._first(call)
        while True:
            yield page
            received += len(page.records)
            if self._stream.pages == "none" or (more := self._has_more(page)) is False:
                return
            link = page.reply.response.links.get("next", {}).get("url")
            if not (pointer := self._search(how.cursor or how.next_url, page) if how else link):
                return self._refuse_early_end(call, first, page, received, more)
            if isinstance(pointer, dict | list | bool):
                raise self._failure(call, "its next page is no single value", 'Check "pages".')
            if (mark := blake2b(str(pointer).encode(errors="replace"), digest_size=12).digest()) in seen:
                advice = 'Check "pages". If the last page repeats it, set "more" there to what tells the end.'
                raise self._failure(call, "a cursor came twice, so its pages would never end", advice)
            seen.add(mark)
            if how and how.param:
                page = self._fetch(call.having(how.param, pointer))
            elif http.origin(url := urljoin(page.reply.response.url, str(pointer))) == http.origin(call.request.url):
                page = self._fetch(call.at(url))
            else:
                raise self._failure(
                    call, "its next page is on another origin, which gets no request", 'Check "base_url".'
                )

    def _counted(self, call: Call, param: str) -> Iterator[Page]:
        """The pages of an API that counts pages or records. A short page is no end: a server may cap their size."""
        is_offset, given = bool(self._how and self._how.offset), call.value_of(param)
        start = position = int(given) if given is not None else 0 if is_offset else 1
        page = first = self._first(call.having(param, position))
        received = empty_pages = 0
        while True:
            yield page
            received, empty_pages = received + len(page.records), 0 if page.records else empty_pages + 1
            more, is_counted_out = self._has_more(page), received == page.signs.total or position == page.signs.pages
            goes_on = more or (not is_offset and position < (page.signs.pages or 0))
            if more is False or not (page.records or (goes_on and not is_offset and empty_pages < MOST_EMPTY_PAGES)):
                break
            position += len(page.records) if is_offset else 1
            is_last = not more and (is_counted_out or (first.signs.next is not None and page.signs.next is None))
            try:
                previous, page = page, self._fetch(call.having(param, position))
            except http.Refused as refused:
                if not (is_last and refused.status in PAST_THE_END):
                    raise
                break
            if page.records and page.records == previous.records:
                if not is_last:
                    raise self._failure(call, f'two pages are the same, whatever "{param}" says', 'Check "pages".')
                break
        if (
            given is None
            and not is_offset
            and received != page.signs.total
            and (zeroth := self._page_zero(call, param, first))
        ):
            yield zeroth
            received += len(zeroth.records)
        if more is not False and (start <= (not is_offset) or more):
            self._refuse_early_end(
                call, first, page._replace(signs=replace(page.signs, next=None, pages=None)), received, more
            )

    def _page_zero(self, call: Call, param: str, first: Page) -> Page | None:
        """The page before page 1, in an API that counts from 0. The first listing shows whether it does."""
        if self._first_number == 1:
            return None
        try:
            page = self._fetch(call.having(param, 0), retries=self._first_number == 0)
        except InputFailure:
            if self._first_number == 0:
                raise
            self._first_number = 1
            return None
        is_new = bool(page.records) and not any(record in page.records for record in first.records[:3])
        if is_new or first.records:
            self._first_number = 0 if is_new or self._first_number == 0 else 1
        return page if is_new else None

    def _refuse_early_end(self, call: Call, first: Page, last: Page, received: int, more: bool | None) -> None:
        """Stop if the API has more than its pages gave."""
        totals, signs = [page.signs.total for page in (first, last) if page.signs.total is not None], last.signs
        advice = (
            'Check "pages". If the listing is whole, set "more" there to what tells its end.'
            if self._how
            else SET_PAGES
        )
        if more:
            raise self._failure(
                call,
                f'"{self._how.more if self._how and self._how.more else signs.more}" says that there are more pages',
                advice,
            )
        if last is first and signs.next:
            raise self._failure(call, f'it points to more pages, in "{signs.next}"', advice)
        if totals and received < min(totals):
            raise self._failure(call, f"it gave {received:,} of {wording.count(min(totals), 'record')}", advice)
        if last is first and (signs.pages or 0) > 1:
            raise self._failure(call, f"it has {signs.pages:,} pages", advice)
        if last is first and not (self._how or totals or self._has_warned) and received in USUAL_PAGE_SIZES:
            self._has_warned = True
            log.warning(
                '"%s" has exactly %s records, as a first page would. %s', self._stream.name, received, SET_PAGES
            )

    def _has_more(self, page: Page) -> bool | None:
        return bool(self._search(self._how.more, page)) if self._how and self._how.more else page.signs.has_more

    def _search(self, path: str | None, page: Page) -> Any:
        return json_paths.search(path or "@", page.reply.body, '"pages"')

    def _first(self, call: Call) -> Page:
        try:
            return self._fetch(call)
        except http.Refused as refused:
            if refused.status in self._stream.skip_statuses:
                raise _NoRecords from None
            raise

    def _fetch(self, call: Call, retries: bool = True) -> Page:
        reply = self._client.fetch(call.whole, _refuse_passing_trouble, retries)
        records = self._records(call, reply.body)
        return Page(records, reply, Signs.of(reply, records))

    def _records(self, call: Call, body: Any) -> list[Any]:
        path, fields = self._stream.records, body if isinstance(body, dict) else {}
        found = json_paths.search(path or "@", body, '"records"')
        errors = fields.get("errors") or fields.get("error")
        is_one_record = (
            found is body
            and bool(self._stream.key_properties)
            and all(map(fields.__contains__, self._stream.key_properties))
        )
        if not is_one_record and (fields.get("ok") is False or fields.get("success") is False or errors):
            code = (
                f" ({errors})"
                if isinstance(errors, str) and re.fullmatch("[a-z]{2,16}(_[a-z]{2,16}){1,3}", errors)
                else ""
            )
            raise self._failure(
                call, f"its reply tells of an error{code}", "Check the stream's settings and the rights."
            )
        lists = list(_lists(body, []))
        advice = f'Set "records" to {" or ".join(map(wording.show, lists[:3]))}.' if lists else 'Check "records".'
        if isinstance(found, dict):
            if path is None and lists and not is_one_record and "id" not in fields:
                raise self._failure(call, "its reply is one object", f'{advice} For that as a record, set it to "@".')
            return [found]
        if isinstance(found, list) or body is None or (found is None and _is_null(body, path)):
            return found or []
        raise self._failure(call, f'its reply has no records at "{path or "@"}"', advice)

    def _failure(self, call: Call, reason: str, advice: str) -> InputFailure:
        return InputFailure(f"{http.failure_of(call.request)}: {reason}.", advice)


class _NoRecords(Exception):
    pass


def _refuse_passing_trouble(reply: Reply) -> None:
    """Try again where Slack or GitHub's search says, under a 200, that it could not answer in full."""
    fields = reply.body if isinstance(reply.body, dict) else {}
    if fields.get("incomplete_results") is True:
        raise http.TryAgain("its results were incomplete")
    if fields.get("ok") is False and fields.get("error") in (
        "ratelimited",
        "internal_error",
        "service_unavailable",
        "request_timeout",
    ):
        seconds = reply.response.headers.get("Retry-After", "")
        raise http.TryAgain(str(fields["error"]), int(seconds) if seconds.isdecimal() else 0)


def _is_null(body: Any, path: str | None) -> bool:
    """Whether a path leads to a null, as many APIs send for an empty list. An absent key is likelier a mistake."""
    holder, key = _holder(body, ".".join(json_paths.steps(path or "") or ["\0"]))
    return holder is not None and holder[key] is None


def _holder(body: Any, name: str) -> tuple[dict[str, Any] | None, str]:
    """The object within a body that has a key, which may be a path with dots."""
    if not isinstance(body, dict):
        return None, name
    first, dot, rest = name.partition(".")
    return (body, name) if name in body else _holder(body.get(first), rest) if dot else (None, name)


def _lists(body: Any, above: list[str]) -> Iterator[str]:
    """The paths of the lists that may hold records."""
    for name, value in body.items() if isinstance(body, Mapping) and len(above) < 3 else ():
        if isinstance(value, list) and all(isinstance(item, dict) for item in value[:1]):
            yield json_paths.spelled([*above, name])
        yield from _lists(value, [*above, name])


def _in_query(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_in_query, value))
    return value if isinstance(value, str | None) else exact_json.dumps(value).decode()
