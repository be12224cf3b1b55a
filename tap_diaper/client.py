"""The shop API. Its key is part of every URL."""

from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import quote

import msgspec

from tap_diaper.settings import Settings
from validated.base import exact_json, wording
from validated.base.errors import InputFailure
from validated.singer import http

SHOPS_AT_ONCE = 2
ITEMS_A_BLOCK = 2000
LONGEST_WAIT = 600
ADVICE: dict[int | None, str] = {
    401: 'Check "api_key".',
    403: 'Check "api_key".',
    404: 'Check "api_url" and "shops".',
    None: 'Check the server and "api_url", then run again.',
}


class ShopApi:
    def __init__(self, settings: Settings) -> None:
        self._root = f"{settings.api_url.rstrip('/')}/{quote(settings.api_key, safe='')}/diaper/api/v1.0"
        limits = http.Limits(settings.timeout, settings.max_retries, SHOPS_AT_ONCE, LONGEST_WAIT)
        self._client = http.Client(limits, settings.user_agent, ADVICE)

    def shops(self) -> list[str]:
        shops = self._list("shops", "shops", "the list of shops")
        if not all(isinstance(shop, str) for shop in shops):
            raise InputFailure("The list of shops holds more than names.", ADVICE[404])
        return shops

    def items(self, shop: str) -> Iterator[list[Any]]:
        """Fetch a shop's items. They become objects only a block at a time, since those take ten times the room."""
        path = f"items/{quote(shop, safe='', errors='replace')}"
        return map(exact_json.loads, self._list("items", path, f"shop {wording.show(shop)}", _in_blocks))

    def close(self) -> None:
        self._client.close()

    def _list(
        self, endpoint: str, path: str, subject: str, parse: Callable[[bytes], Any] = exact_json.loads
    ) -> list[Any]:
        body = self._client.fetch(request := http.Request(f"{self._root}/{path}", endpoint, subject, parse=parse)).body
        found = body.get(endpoint) if isinstance(body, dict) else None
        if not isinstance(found, list):
            raise InputFailure(f'{http.failure_of(request)}: the reply has no "{endpoint}" list.', 'Check "api_url".')
        return found


class _Shelf(msgspec.Struct):
    items: list[msgspec.Raw]


def _in_blocks(reply: bytes) -> Any:
    """A reply whose items are in blocks, each still JSON."""
    try:
        items = msgspec.json.decode(reply, type=_Shelf).items
        blocks = (items[start : start + ITEMS_A_BLOCK] for start in range(0, len(items), ITEMS_A_BLOCK))
        return {"items": list(map(msgspec.json.encode, blocks))}
    except ValueError:  # it is no shelf, or no strict JSON
        body = exact_json.loads(reply)
        is_shelf = isinstance(body, dict) and isinstance(body.get("items"), list)
        return {"items": [exact_json.dumps(body["items"])]} if is_shelf else None
