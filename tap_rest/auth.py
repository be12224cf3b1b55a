"""Putting credentials on a request, and keeping an OAuth 2 token fresh."""

import logging
import math
import re
import threading
import time
from base64 import b64encode
from dataclasses import replace
from urllib.parse import unquote, unquote_plus, urlencode, urlsplit

from requests import PreparedRequest

from tap_rest.settings import Basic, OAuth2, Settings
from validated.base.errors import InputFailure
from validated.singer import http

CHECK_OAUTH = 'Check the settings under "oauth2".'

log = logging.getLogger(__name__)


class Credentials:
    def __init__(self, settings: Settings) -> None:
        self._auth, parts = settings.auth, urlsplit(settings.base_url)
        in_url = Basic(unquote(parts.username), unquote(parts.password or "")) if parts.username else None
        self._basic = settings.auth.basic or in_url
        limits = http.Limits(settings.timeout, settings.max_retries, concurrency=1, longest_wait=600)
        self._token = settings.auth.oauth2 and _Token(
            settings.auth.oauth2, http.Client(limits, "tap-rest", {None: CHECK_OAUTH})
        )

    def __call__(self, request: PreparedRequest) -> PreparedRequest:
        if token := self._token.current() if self._token else self._auth.bearer:
            request.headers["Authorization"] = f"Bearer {token}"
        elif self._basic:
            request.headers["Authorization"] = (
                f"Basic {b64encode(f'{self._basic.user}:{self._basic.password}'.encode()).decode()}"
            )
        request.headers.update({name: str(value) for name, value in self._auth.header.items()})
        if query := self._auth.query:  # a next page's URL may have them already
            parts = urlsplit(request.url or "")
            others = [
                pair for pair in parts.query.split("&") if pair and unquote_plus(pair.partition("=")[0]) not in query
            ]
            request.url = parts._replace(query="&".join([*others, urlencode(query)])).geturl()
        return request

    def renew(self, refused: PreparedRequest) -> bool:
        if self._token:
            self._token.discard(str(refused.headers["Authorization"]).removeprefix("Bearer "))
        return self._token is not None


class _Token:
    def __init__(self, settings: OAuth2, client: http.Client) -> None:
        self._settings, self._client = settings, client
        self._refresh_token, self._value, self._expires = settings.refresh_token, "", 0.0
        self._lock = threading.Lock()
        self._failure: InputFailure | None = None

    def current(self) -> str:
        with self._lock:
            if not self._failure and time.monotonic() >= self._expires:
                try:
                    self._fetch()
                except InputFailure as failure:  # its status says nothing of the stream that asked
                    self._failure = InputFailure(failure.problem, failure.advice)
            if self._failure:
                raise self._failure
            return self._value

    def discard(self, value: str) -> None:
        """Have the next request get another token, unless another thread has seen to that."""
        with self._lock:
            self._expires = 0 if value == self._value else self._expires

    def _fetch(self) -> None:
        started, (request, body) = time.monotonic(), self._ask()
        if not (isinstance(token := body.get("access_token"), str) and re.fullmatch("[!-~]+", token)):
            raise InputFailure(f'{http.failure_of(request)}: the reply has no "access_token".', CHECK_OAUTH)
        lasts = float(seconds) if re.fullmatch(r"[0-9.]+", seconds := str(body.get("expires_in"))) else math.inf
        self._value, self._expires = token, started + max(0.9 * lasts, lasts - 60)
        if self._refresh_token and body.get("refresh_token") not in (None, self._refresh_token):
            if self._refresh_token == self._settings.refresh_token:
                log.warning("The server gave a new refresh token, which is not saved. The next run may need another.")
            self._refresh_token = str(body["refresh_token"])

    def _ask(self) -> tuple[http.Request, dict[str, object]]:
        """Ask with the client's login in the form, and then as a Basic header: servers differ in which they take."""
        given = self._settings
        grant = {"grant_type": "refresh_token" if self._refresh_token else "client_credentials"}
        scope = " ".join(given.scope) if isinstance(given.scope, list) else given.scope
        grant |= {name: text for name, text in {"refresh_token": self._refresh_token, "scope": scope}.items() if text}
        login = {"client_id": str(given.client_id)} | (
            {"client_secret": given.client_secret} if given.client_secret else {}
        )
        request = http.Request(
            given.token_url, "token", "a token", "POST", {}, {"Accept": "application/json"}, grant | login
        )
        try:
            body = self._client.fetch(request).body
        except http.Refused as refused:
            if refused.status not in (400, 401, 403) or not given.client_secret:
                raise
            body = self._client.fetch(
                replace(request, data=grant, auth=(str(given.client_id), given.client_secret))
            ).body
        return request, body if isinstance(body, dict) else {}
