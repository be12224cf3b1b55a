"""A request whose parameters may still change, in its query or in its body."""

import re
from dataclasses import dataclass, replace
from typing import Any

from validated.base import exact_json
from validated.singer.http import Request


@dataclass(frozen=True)
class Call:
    request: Request
    body: Any

    def value_of(self, name: str) -> Any:
        holder, key = holder_of(self.body, name)
        return holder[key] if holder else self.request.params.get(name)

    def having(self, name: str, value: Any) -> Call:
        """Set a parameter in the body, if that has its key, and else in the query."""
        holder, key = holder_of(body := exact_json.loads(exact_json.dumps(self.body)), name)
        if holder is None:
            return replace(self, request=replace(self.request, params={**self.request.params, name: value}))
        holder[key] = value
        return replace(self, body=body)

    def without_null(self, name: str) -> Call:
        """Leave out a key that is in the body only to show where its parameter goes."""
        holder, key = holder_of(body := exact_json.loads(exact_json.dumps(self.body)), name)
        if isinstance(holder, dict) and holder[key] is None:
            del holder[key]
        return replace(self, body=body)

    def at(self, url: str) -> Call:
        return replace(self, request=replace(self.request, url=url, params={}))

    @property
    def whole(self) -> Request:
        params = {name: _in_query(value) for name, value in self.request.params.items()}
        if self.body is None:
            return replace(self.request, params=params)
        headers = {"Content-Type": "application/json", **self.request.headers}
        return replace(self.request, params=params, headers=headers, data=exact_json.dumps(self.body))


def holder_of(body: Any, name: str) -> tuple[Any, Any]:
    """The object or list within a body that has a key, and that key. The name may be a path like a.b[0].c."""
    if isinstance(body, dict) and name in body:
        return body, name
    if isinstance(body, list) and (step := re.fullmatch(r"\[([0-9]+)\]\.?(.*)", name)) and int(step[1]) < len(body):
        return holder_of(body[int(step[1])], step[2]) if step[2] else (body, int(step[1]))
    if isinstance(body, dict) and (step := re.fullmatch(r"([^.\[]+)(?:\.|(?=\[))(.+)", name)):
        return holder_of(body.get(step[1]), step[2])
    return None, name


def _in_query(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_in_query, value))
    return value if isinstance(value, str | None) else exact_json.dumps(value).decode()
