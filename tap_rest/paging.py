"""From one page of a listing to the next. A listing ends only where the API says that it does."""

import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from email.utils import parsedate_to_datetime
from hashlib import blake2b
from typing import Any, NamedTuple
from urllib.parse import urljoin

from tap_rest.call import Call, holder_of
from tap_rest.settings import ApiStream, Pages
from tap_rest.signs import Signs
from validated.base import json_paths, wording
from validated.base.errors import InputFailure
from validated.singer import http
from validated.singer.http import Reply

MOST_EMPTY_PAGES = 1000  # in a row
MOST_READINGS = 3  # of a listing that shifts
USUAL_PAGE_SIZES = {20, 25, 30, 50, 100, 200, 250, 500, 1000}
PAST_THE_END = (400, 404, 416, 422)
SET_PAGES = 'Set "pages" to how the API pages, or to "none" if one reply is all.'

log = logging.getLogger(__name__)


class Page(NamedTuple):
    records: list[Any]
    items: list[Any]  # what the API counts: the list before `records` filters it
    reply: Reply
    signs: Signs

    @property
    def server_time(self) -> float | None:
        with suppress(KeyError, ValueError):
            return parsedate_to_datetime(self.reply.response.headers["Date"]).timestamp()
        return None


class Pager:
    """Reads the listings of one stream."""

    def __init__(self, client: http.Client, stream: ApiStream) -> None:
        self._client, self._stream = client, stream
        self._how = stream.pages if isinstance(stream.pages, Pages) else None
        self._pointer = (self._how.cursor or self._how.next_url) if self._how else None  # the path to the next page
        self._paths = f"{stream.records or ''} {self._pointer or ''}"
        self._key = stream.key_properties or ["id"]
        self._first_number: int | None = None  # of the pages, once it is known
        self._may_warn = True

    def pages(self, call: Call) -> Iterator[Page]:
        try:
            if self._how and (param := self._how.offset or self._how.page):
                yield from self._until_steady(call, param)
            else:
                yield from self._linked(call)
        except _NoRecords:
            return

    def _linked(self, call: Call) -> Iterator[Page]:
        """The pages of an API in which each says where the next is."""
        how, seen, received, empty_pages = self._how, set[bytes](), 0, 0
        page = first = self._first(call.without_null(how.param) if how and how.param else call)
        while True:
            yield page
            received, empty_pages = received + len(page.items), 0 if page.items else empty_pages + 1
            if self._stream.pages == "none":
                return
            more, link = self._has_more(page), page.reply.response.links.get("next", {}).get("url")
            if more is False or not (pointer := self._search(self._pointer, page) if how else link):
                return self._refuse_early_end(call, first, page, received, len(seen) + 1)
            if isinstance(pointer, dict | list | bool):
                raise self._failure(call, "its next page is no single value", 'Check "pages".')
            mark = blake2b(str(pointer).encode(errors="replace"), digest_size=12).digest()
            if mark in seen or empty_pages > MOST_EMPTY_PAGES:
                reason = "a cursor came twice" if mark in seen else f"{MOST_EMPTY_PAGES:,} pages in a row were empty"
                advice = 'Check "pages". If the last page has a cursor too, set "more" there to what tells the end.'
                raise self._failure(call, f"{reason}, so its pages would never end", advice)
            seen.add(mark)
            self._may_warn = False
            if how and how.param:
                page = self._fetch(call.having(how.param, pointer))
            elif http.origin(url := urljoin(page.reply.response.url, str(pointer))) == http.origin(call.request.url):
                page = self._fetch(call.at(url))
            else:
                raise self._failure(
                    call, "its next page is on another origin, which gets no request", 'Check "base_url".'
                )

    def _until_steady(self, call: Call, param: str) -> Iterator[Page]:
        """Read a counted listing until it holds still. If a record moves or goes, another slips between two pages."""
        sent = set[int]()
        for reading in range(MOST_READINGS):
            seen, before, has_shifted, total = set[int]() if reading else sent, len(sent), False, None
            for page in self._counted(call, param):
                marks = [_mark(record, self._key) for record in page.records]
                has_shrunk = 0 < (page.signs.total or 0) < (total or 0)  # some APIs give 0 past the end
                has_shifted |= has_shrunk or not seen.isdisjoint(marks)
                total = page.signs.total
                unsent = [one for one, mark in zip(page.records, marks, strict=True) if mark not in sent]
                seen.update(marks)
                sent.update(marks)
                yield page._replace(records=unsent) if reading else page
            if not has_shifted or len(sent) == before:
                return
        raise self._failure(
            call,
            f"its records shifted between pages in each of {MOST_READINGS} readings",
            'Ask for an order that stays, such as by id, in "params", or page by a cursor.',
        )

    def _counted(self, call: Call, param: str) -> Iterator[Page]:
        """The pages of an API that counts pages or records. A short page is no end: a server may cap their size."""
        is_offset, given = bool(self._how and self._how.offset), call.value_of(param)
        start = position = int(given) if given is not None else 0 if is_offset else 1
        may_have_zero = given is None and not is_offset
        try:
            page = first = self._first(call.having(param, position))
        except _NoRecords:
            if may_have_zero and (only := self._page_zero(call, param, [])):
                yield only
                self._refuse_early_end(call, only, only, len(only.items), 1)
            return
        received = empty_pages = 0
        if zeroth := self._page_zero(call, param, first.items) if may_have_zero else None:
            yield zeroth
            received += len(zeroth.items)
        while True:
            if not (zeroth and page.items == zeroth.items):  # some APIs give their last page for one out of range
                yield page
                received += len(page.items)
            empty_pages = 0 if page.items else empty_pages + 1
            more, is_counted_out = self._has_more(page), received == page.signs.total or position == page.signs.pages
            goes_on = more or (not is_offset and position < (page.signs.pages or 0))
            if more is False or not (page.items or (goes_on and not is_offset and empty_pages < MOST_EMPTY_PAGES)):
                break
            position += len(page.items) if is_offset else 1
            is_last = not more and (is_counted_out or (first.signs.next is not None and page.signs.next is None))
            try:
                previous, page = page, self._fetch(call.having(param, position))
            except http.Refused as refused:
                if not (is_last and refused.status in PAST_THE_END):
                    raise
                break
            if page.items and page.items == previous.items:
                if not is_last:
                    raise self._failure(call, f'two pages are the same, whatever "{param}" says', 'Check "pages".')
                break
            if may_have_zero and first.items and self._first_number is None:
                self._first_number = 1  # only now: one page, given for any number, would look the same from 0
        is_from_the_start = start <= (0 if is_offset else 1)
        if is_from_the_start or more:
            last = page._replace(signs=replace(page.signs, next=None, pages=None))
            self._refuse_early_end(call, first, last, received, 0 if is_offset else position - 1)

    def _page_zero(self, call: Call, param: str, following: list[Any]) -> Page | None:
        """The page before page 1, in an API that counts from 0. `following` are the items of page 1."""
        if self._first_number == 1:
            return None
        try:
            page = self._fetch(call.having(param, 0))
        except InputFailure as failure:
            status = failure.status if isinstance(failure, http.Refused) else 0
            if status in self._stream.skip_statuses and not following:
                return None
            if self._first_number == 0:
                raise
            if not 400 <= status < 500:  # only a refusal shows that there is no such page
                advice = f'That was page 0. If the API counts from 1, set "{param}" to 1 in "params" or "body".'
                raise InputFailure(failure.problem, advice) from None
            if following:
                self._first_number = 1
            return None
        # Asked for a page that it lacks, an API may give its first or its last.
        is_the_last = self._has_more(page) is False and bool(following)
        if (
            not page.items
            or is_the_last
            or _mark(page.items[0], self._key) in {_mark(one, self._key) for one in following}
        ):
            return None
        self._first_number = 0
        return page

    def _refuse_early_end(self, call: Call, first: Page, last: Page, received: int, pages_read: int) -> None:
        """Stop if the API has more than its pages gave."""
        how, signs, more = self._how, last.signs, self._has_more(last)
        if how and how.more and self._search(how.more, last) is not None and not more:
            return
        # A total may count records that are hidden from us. Then the number of pages tells.
        totals = [page.signs.total for page in (first, last) if page.signs.total is not None]
        totals = [] if 1 < pages_read == first.signs.pages else totals
        is_alone = last is first and more is None
        advice = 'Check "pages". If the listing is whole, set "more" there to what tells its end.' if how else SET_PAGES
        if more:
            raise self._failure(call, f'"{signs.more or (how and how.more)}" says that there are more pages', advice)
        if is_alone and signs.next:
            raise self._failure(call, f'it points to more pages, in "{signs.next}"', advice)
        if totals and received < min(totals):
            raise self._failure(call, f"it gave {received:,} of {wording.count(min(totals), 'record')}", advice)
        if is_alone and (signs.pages or 0) > 1:
            raise self._failure(call, f"it has {signs.pages:,} pages", advice)
        if is_alone and not totals and received in USUAL_PAGE_SIZES:
            self._warn_of_one_page(last)

    def _warn_of_one_page(self, page: Page) -> None:
        """Warn once of what looks like a first page, unless the stream's way of paging has been seen to work."""
        path, advice = self._pointer, SET_PAGES
        if path:
            self._may_warn &= self._search(path, page) is None and not _is_null(page.reply.body, path)
            advice = f'Its reply has nothing at "{path}". Check "pages".'
        if self._may_warn and (path or not self._how):
            self._may_warn = False
            log.warning(
                '"%s" has exactly %s records, as a first page would. %s', self._stream.name, len(page.items), advice
            )

    def _has_more(self, page: Page) -> bool | None:
        """Whether pages follow, by `more` or else by the reply. With neither, an absent `more` means that none do."""
        if not (self._how and self._how.more):
            return page.signs.has_more
        said = self._search(self._how.more, page)
        return bool(page.signs.has_more if said is None else said)

    def _search(self, path: str | None, page: Page) -> Any:
        return json_paths.search(path or "@", page.reply.body, '"pages"')

    def _first(self, call: Call) -> Page:
        try:
            return self._fetch(call)
        except http.Refused as refused:
            if refused.status in self._stream.skip_statuses:
                raise _NoRecords from None
            raise

    def _fetch(self, call: Call) -> Page:
        reply = self._client.fetch(call.whole, _refuse_passing_trouble)
        records = self._records(call, reply.body)
        listed = json_paths.search(json_paths.start_of(self._stream.records or "@"), reply.body, '"records"')
        items = listed if isinstance(listed, list) else records
        return Page(records, items, reply, Signs.of(reply, items, self._paths))

    def _records(self, call: Call, body: Any) -> list[Any]:
        path, fields = self._stream.records, body if isinstance(body, dict) else {}
        found = json_paths.search(path or "@", body, '"records"')
        errors = fields.get("errors") or fields.get("error")
        is_one_record = (
            found is body
            and bool(self._stream.key_properties)
            and all(map(fields.__contains__, self._stream.key_properties))
        )
        has_failed = any(fields.get(name) is False for name in ("ok", "success"))
        has_failed |= found is not body and str(fields.get("status")).lower() in ("error", "fail", "failed", "failure")
        if not is_one_record and (has_failed or errors):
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
    holder, key = holder_of(body, ".".join(json_paths.steps(path or "") or [path or "@"]))
    return holder is not None and holder[key] is None


def _mark(record: Any, key: list[str]) -> int:
    """What tells a record from the others: its key or, if it lacks that, all of it."""
    values = [record.get(name) for name in key] if isinstance(record, dict) else [None]
    return hash(repr(record if None in values else values))


def _lists(body: Any, above: list[str]) -> Iterator[str]:
    """The paths of the lists that may hold records."""
    for name, value in body.items() if isinstance(body, Mapping) and len(above) < 3 else ():
        if isinstance(value, list) and all(isinstance(item, dict) for item in value[:1]):
            yield json_paths.spelled([*above, name])
        yield from _lists(value, [*above, name])
