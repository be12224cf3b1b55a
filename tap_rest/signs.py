"""What a reply says of further pages, in the words that APIs commonly use."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from validated.singer.http import Reply

_MORE = {"hasmore", "hasnext", "hasnextpage", "hasmorepages", "hasmoreresults", "more", "moreresults", "moreitems"}
_END = {"endofstream", "islast", "islastpage"}
_NEXT = re.compile(
    r"(odata)?next(page|cursor|url|uri|link|token|offset|recordsurl)*|after(cursor|url)?|cursor|continuation(token)?"
)
_TOTAL = re.compile(r"total(count|items|entries|results|records|elements|size)?|odatacount")
_PAGES = re.compile(r"totalpages|numpages|pagecount|lastpage|pages")
_ABOUT_PAGES = re.compile(r"(response)?meta(data)?|pag(es?|er|ing|ination)(info|meta|data)?|cursors?|links|info")


@dataclass(frozen=True)
class Signs:
    has_more: bool | None = None  # if it says so outright
    more: str | None = None  # where it does
    next: str | None = None  # where it points to a next page
    total: int | None = None  # of the records
    pages: int | None = None

    @classmethod
    def of(cls, reply: Reply, records: list[Any], paths: str) -> Signs:
        """Read the signs. `paths` has the stream's own paths, whose keys show which objects are about its listing."""
        fields = sorted(_fields(reply.body, records, []), key=lambda field: len(field[0]))  # the outermost first
        fields += [
            ([name], int(text) if text.isdecimal() else text)
            for name, text in reply.response.headers.items()
            if name[:2].lower() == "x-"
        ]
        own_keys = set(re.findall(r"[\w@-]+", paths))
        own: list[tuple[str, str, Any]] = []
        other: list[tuple[str, str, Any]] = []
        for keys, value in fields:
            is_own = all(key in own_keys or _ABOUT_PAGES.fullmatch(_plain(key)) for key in keys[:-1])
            (own if is_own else other).append((_plain(keys[-1]), ".".join(keys), value))
        # Another object may describe another listing. It can raise a doubt, but cannot end this one.
        named = own + [(name, path, value) for name, path, value in other if _says_more(name, value) is not False]
        said = [(path, more) for name, path, value in named if (more := _says_more(name, value)) is not None]
        pointers = (path for name, path, value in named if value and _points_on(name, value))
        counts = [(name, value) for name, _, value in named if type(value) is int]
        is_counted = any(name == "next" for name, *_ in named)  # elsewhere, "count" is often that of the page
        return cls(
            has_more=said[0][1] if said else None,
            more=said[0][0] if said else None,
            next=next(pointers, "its Link header" if "next" in reply.response.links else None),
            total=next((n for name, n in counts if _TOTAL.fullmatch(name) or (name == "count" and is_counted)), None),
            pages=next((n for name, n in counts if _PAGES.fullmatch(name)), None),
        )


def _plain(key: str) -> str:
    return re.sub(r"^x-(wp-)?|[^a-z]", "", key.lower())


def _says_more(name: str, value: Any) -> bool | None:
    """Whether more pages follow, if this field tells."""
    return value is (name in _MORE) if type(value) is bool and name in _MORE | _END else None


def _points_on(name: str, value: Any) -> bool:
    """Whether a field leads to a next page. An offset does if it is a token, as Airtable's is."""
    return bool(_NEXT.fullmatch(name)) or (name == "offset" and isinstance(value, str) and value != "0")


def _fields(body: Any, records: list[Any], above: list[str]) -> Iterator[tuple[list[str], Any]]:
    """The fields around the records, each with the keys that lead to it."""
    if isinstance(body, list) and body is not records and not any(part is one for part in body for one in records[:1]):
        for part in body:  # a wrapper, such as [{"pages": 3}, RECORDS]
            yield from _fields(part, records, above) if isinstance(part, dict) else ()
    elif isinstance(body, dict) and len(above) < 4 and not any(body is record for record in records[:1]):
        for name, value in body.items():
            if not isinstance(value, list):
                yield [*above, name], value
                yield from _fields(value, records, [*above, name])
