"""tap-rest's settings."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, structs

from validated.base import config, json_paths
from validated.base.errors import UsageFailure, did_you_mean
from validated.base.settings import Name, about
from validated.schema.check import SchemaCheck
from validated.singer import http

PLACEHOLDER = re.compile(r"\{([\w-]+)\.([\w.-]+)\}")  # a parent stream, and a field of its records

HeaderValue = Annotated[str, Meta(pattern=r"^[!-~][ -~]*\Z")]
Headers = dict[Annotated[str, Meta(pattern=r"^[\w!#$%&'*+.^`|~-]+\Z")], HeaderValue | int]


class _Strict(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Basic(_Strict, frozen=True):
    user: str | int
    password: str | int = ""


class OAuth2(_Strict, frozen=True):
    token_url: str
    client_id: str | int
    client_secret: str | None = None
    refresh_token: str | None = None
    scope: str | list[str] | None = None


class Auth(_Strict, frozen=True):
    bearer: HeaderValue | None = None
    basic: Basic | None = None
    header: Headers = {}
    query: dict[str, str | int] = {}
    oauth2: OAuth2 | None = None


class Pages(_Strict, frozen=True):
    cursor: Name | None = None
    param: Name | None = None
    next_url: Name | None = None
    offset: Name | None = None
    page: Name | None = None
    more: Name | None = None

    def __post_init__(self) -> None:
        if sum(map(bool, [self.cursor, self.next_url, self.offset, self.page])) != 1 or bool(self.param) != bool(
            self.cursor
        ):
            raise ValueError("it needs one of cursor with param, next_url, offset and page")


class Incremental(_Strict, frozen=True):
    field: Name
    param: Name | None = None
    sorted: bool = False


class ApiStream(Struct, frozen=True):
    name: Annotated[Name, about("The stream's name")]
    path: Annotated[str, about("After `base_url`. With `{tickets.id}` in it, it is read once for each ticket")]
    method: Annotated[Literal["GET", "POST", "get", "post"], about("`GET` or `POST`")] = "GET"
    params: Annotated[dict[str, Any], about("The query. A list repeats its name")] = {}
    headers: Annotated[Headers, about("More headers", secret=True)] = {}
    body: Annotated[Any, about("Sent as JSON. A page's or a bookmark's parameter goes here if it has that key")] = None
    records: Annotated[Name | None, about("Where the records are, as a JMESPath. Unset: the reply itself")] = None
    key_properties: Annotated[list[str], about("The fields of the key")] = []
    schema: Annotated[str | dict[str, Any] | None, about("A JSON Schema, or its file. Unset: the records tell")] = None
    pages: Annotated[
        Pages | Literal["none"] | None,
        about(
            "`{cursor: PATH, param: NAME}`, `{next_url: PATH}`, `{offset: NAME}`, `{page: NAME}` or `none`."
            " Unset: the Link header"
        ),
    ] = None
    incremental: Annotated[Incremental | None, about("`{field: FIELD, param: NAME}`: ask only for newer records")] = (
        None
    )
    skip_statuses: Annotated[list[int], about("HTTP statuses that mean no records, such as 404 for a child")] = []

    @property
    def placeholders(self) -> list[tuple[str, str]]:
        texts = [self.path, *_texts(self.params), *_texts(self.body)]
        return list(dict.fromkeys(found for text in texts for found in PLACEHOLDER.findall(text)))

    @property
    def inherited(self) -> dict[str, tuple[str, str]]:
        """The fields that a child's records get, each with its parent and the field of that."""
        return {f"{parent}_{field.replace('.', '_')}": (parent, field) for parent, field in self.placeholders}


class Settings(Struct, frozen=True):
    base_url: Annotated[str, about("The API's root. No request goes to another origin")]
    streams: Annotated[Annotated[list[ApiStream], Meta(min_length=1)], about("One entry for each stream")]
    auth: Annotated[Auth, about("`bearer`, `basic`, `header`, `query` or `oauth2`", secret=True)] = Auth()
    headers: Annotated[Headers, about("Headers for every stream", secret=True)] = {}
    timeout: Annotated[float, about("Seconds to wait for the server", gt=0, le=86400)] = 30
    max_retries: Annotated[int, about("Further tries for each request", ge=0)] = 6
    concurrency: Annotated[int, about("The most requests at once", ge=1, le=64)] = 4
    requests_per_second: Annotated[Annotated[float, Meta(gt=0)] | None, about("The most requests in a second")] = None

    def url_of(self, path: str) -> str:
        return (
            path
            if re.match("https?://", path)
            else f"{self.base_url.rstrip('/')}/{path.lstrip('/')}"
            if path
            else self.base_url
        )

    def parent_of(self, stream: ApiStream) -> ApiStream | None:
        """The nearest of the streams that a stream's placeholders name."""
        named = [one for one in self.streams if one.name in dict(stream.placeholders)]
        return max(named, key=lambda one: len(self.ancestors_of(one)), default=None)

    def ancestors_of(self, stream: ApiStream) -> list[ApiStream]:
        return [*self.ancestors_of(parent), parent] if (parent := self.parent_of(stream)) else []


def load(path: Path | None) -> Settings:
    if path is None:
        raise UsageFailure("There is no config.", "Give one with --config.")
    given = config.read_config(path)
    if isinstance(streams := given.get("streams"), dict):
        streams = [{"name": name} | entry if isinstance(entry, dict) else entry for name, entry in streams.items()]
    for number, entry in enumerate(streams if isinstance(streams, list) else [], 1):
        if isinstance(entry, dict):
            config.convert(entry, ApiStream, f"stream {number} of {path}")
    settings = config.convert(given | {"streams": streams}, Settings, str(path))
    if not http.origin(settings.base_url) or "?" in settings.base_url:
        raise UsageFailure(
            '"base_url" is not an HTTP address, or has a query.', "Write it like https://api.example.com/v1."
        )
    if settings.auth.oauth2 and not http.origin(settings.auth.oauth2.token_url):
        raise UsageFailure('"token_url" is not an HTTP address.', "Write it in full.")
    if sum(map(bool, [settings.auth.bearer, settings.auth.basic, settings.auth.oauth2])) > 1:
        raise UsageFailure('"auth" has more than one of bearer, basic and oauth2.', "Keep one.")
    for stream in settings.streams:
        _check(stream, settings)
    return structs.replace(settings, streams=list(map(_with_schema_read, settings.streams)))


def _with_schema_read(stream: ApiStream) -> ApiStream:
    """A stream whose schema is checked, and is no longer the name of a file."""
    if stream.schema is None:
        return stream
    written = SchemaCheck.of_setting(stream.schema).written
    return structs.replace(stream, schema=written if isinstance(written, dict) else {})


def _check(stream: ApiStream, settings: Settings) -> None:
    names, pages = [one.name for one in settings.streams], stream.pages
    if names.count(stream.name) > 1:
        raise UsageFailure(f'Two streams are named "{stream.name}".', "Rename one.")
    if http.origin(settings.url_of(stream.path)) != http.origin(settings.base_url):
        raise UsageFailure(
            f'The path of "{stream.name}" is on another origin than "base_url".', "Give it its own config."
        )
    if stream.incremental and stream.incremental.sorted and isinstance(pages, Pages) and (pages.offset or pages.page):
        raise UsageFailure(
            f'"{stream.name}" counts its pages, so a record may slip between two, and "sorted" would pass it by.',
            'Remove "sorted".',
        )
    if re.search("[{}]", PLACEHOLDER.sub("", stream.path)):
        raise UsageFailure(
            f'The path of "{stream.name}" has a placeholder with no stream.', "Write it like {tickets.id}."
        )
    for parent, _ in stream.placeholders:
        if parent not in names:
            raise UsageFailure(f'"{stream.name}" names "{parent}", which is no stream.', did_you_mean(parent, names))
    try:
        ancestors = {one.name for one in settings.ancestors_of(stream)}
    except RecursionError:
        raise UsageFailure(f'"{stream.name}" is its own ancestor.', "Correct its placeholders.") from None
    if not dict(stream.placeholders).keys() <= ancestors:
        raise UsageFailure(f'"{stream.name}" names two streams, and neither is a child of the other.', "Keep one.")
    paths = [stream.records, *([pages.cursor, pages.next_url, pages.more] if isinstance(pages, Pages) else [])]
    for path in filter(None, paths):
        json_paths.search(path, {}, f'A path of "{stream.name}"')


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _texts(item)
