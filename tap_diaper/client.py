"""The shop API. Its key is part of every URL."""

from typing import Any
from urllib.parse import quote

from tap_diaper.settings import Settings
from validated.base import wording
from validated.base.errors import InputFailure
from validated.singer import http

SHOPS_AT_ONCE = 3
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

    def items(self, shop: str) -> list[Any]:
        return self._list("items", f"items/{quote(shop, safe='', errors='replace')}", f"shop {wording.show(shop)}")

    def close(self) -> None:
        self._client.close()

    def _list(self, endpoint: str, path: str, subject: str) -> list[Any]:
        body = self._client.fetch(request := http.Request(f"{self._root}/{path}", endpoint, subject)).body
        found = body.get(endpoint) if isinstance(body, dict) else None
        if not isinstance(found, list):
            raise InputFailure(f'{http.failure_of(request)}: the reply has no "{endpoint}" list.', 'Check "api_url".')
        return found
