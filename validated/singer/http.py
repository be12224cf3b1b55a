"""JSON over HTTP for our taps, with retries and rate limits.

A URL or a reply may hold a credential. So no message here quotes one, nor the HTTP library's own errors.
"""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn, Protocol, cast
from urllib.parse import urljoin, urlsplit

import requests
from requests.adapters import HTTPAdapter
from tenacity import RetryCallState, Retrying, retry_if_exception_type, wait_exponential, wait_random
from urllib3 import Retry
from urllib3.exceptions import HTTPError, InvalidHeader
from urllib3.util import parse_url

from validated.base import exact_json, wording
from validated.base.errors import InputFailure
from validated.singer import taps

BACKOFF = wait_exponential(multiplier=0.2, max=30) + wait_random(0, 0.05)
MOST_REDIRECTS = 5
UNTIMED_LIMIT_SECONDS = 60  # GitHub asks for this, where it names no time

log = logging.getLogger(__name__)


class TryAgain(Exception):
    def __init__(self, reason: str, after: float = 0) -> None:
        super().__init__(reason)
        self.after = after


class Refused(InputFailure):
    """The server answered with a status that no retry will change."""

    def __init__(self, problem: str, advice: str, status: int) -> None:
        super().__init__(problem, advice)
        self.status = status


class Signer(Protocol):
    def __call__(self, request: requests.PreparedRequest) -> requests.PreparedRequest: ...

    def renew(self, refused: requests.PreparedRequest) -> bool:
        """Get other credentials than those of a request that got 401. Returns whether there can be any."""


@dataclass(frozen=True)
class Request:
    url: str
    endpoint: str  # for the metrics
    subject: str  # for messages
    method: str = "GET"
    params: Mapping[str, Any] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    data: bytes | Mapping[str, str] | None = None
    auth: Signer | tuple[str, str] | None = None
    parse: Callable[[bytes], Any] = exact_json.loads


class Reply(NamedTuple):
    body: Any
    response: requests.Response


@dataclass(frozen=True)
class Limits:
    timeout: float
    max_retries: int
    concurrency: int
    longest_wait: float  # for a rate limit to pass
    requests_per_second: float | None = None
    follows_redirects: bool = False  # and then only within an origin


class Client:
    """Fetches JSON within some limits. Several threads may use it, and a rate limit that one meets holds up all.

    `advice` says what to do about a status and, under None, about any other failure.
    """

    def __init__(self, limits: Limits, user_agent: str, advice: Mapping[int | None, str]) -> None:
        self._limits, self._advice = limits, advice
        self._session = requests.Session()
        self._session.headers["User-Agent"] = user_agent
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, HTTPAdapter(pool_maxsize=limits.concurrency + 1))
        self._slots = threading.Semaphore(limits.concurrency)
        self._closed, self._pacing, self._not_before = threading.Event(), threading.Lock(), 0.0
        self._environments: dict[object, Any] = {}
        http_log = logging.getLogger("urllib3")
        http_log.propagate = False
        http_log.addHandler(logging.NullHandler())

    def close(self) -> None:
        """End the retries of other threads."""
        self._closed.set()

    def fetch(self, request: Request, judge: Callable[[Reply], None] = lambda reply: None) -> Reply:
        """Get a reply, or raise InputFailure. `judge` may raise TryAgain for one whose status hides a failure."""
        failed = failure_of(request)

        def warn(state: RetryCallState) -> None:
            log.warning("%s: %s. Trying again in %.1f s.", failed, _trouble(state), state.upcoming_sleep)

        def give_up(state: RetryCallState) -> NoReturn:
            problem = f"{failed} in {wording.count(state.attempt_number, 'attempt')}: {_trouble(state)}."
            raise InputFailure(problem, self._advice[None])

        def attempt() -> Reply:
            judge(reply := self._try_once(request, failed))
            return reply

        return Retrying(
            retry=retry_if_exception_type(TryAgain),
            wait=lambda state: max(_trouble(state).after, BACKOFF(state)),
            stop=lambda state: (
                state.attempt_number > self._limits.max_retries or state.upcoming_sleep > self._limits.longest_wait
            ),
            before_sleep=warn,
            sleep=self._pause,
            retry_error_callback=give_up,
        )(attempt)

    def _try_once(self, request: Request, failed: str) -> Reply:
        response = self._followed(request, failed)
        if (
            response.status_code == 401
            and not isinstance(request.auth, tuple | None)
            and request.auth.renew(response.request)
        ):
            response = self._followed(request, failed)
        if (wait := _asked_wait(response)) is not None:
            if wait <= self._limits.longest_wait:
                self._not_before = max(self._not_before, time.monotonic() + wait)
            raise TryAgain(f"HTTP {response.status_code}", wait)
        if (status := response.status_code) not in (200, 201, 203, 204, 206):
            raise Refused(f"{failed}: HTTP {status}.", self._advice.get(status, self._advice[None]), status)
        try:
            return Reply(
                None if status == 204 else request.parse(response.content.removeprefix(b"\xef\xbb\xbf")), response
            )
        except ValueError, RecursionError:
            raise TryAgain("the reply was cut short or is not JSON") from None

    def _followed(self, request: Request, failed: str) -> requests.Response:
        response = self._send(request, request.url, request.params)
        for _ in range(MOST_REDIRECTS if self._limits.follows_redirects else 0):
            if not response.is_redirect or (request.method != "GET" and response.status_code not in (307, 308)):
                break
            if origin(url := urljoin(response.url, response.headers["Location"])) != origin(request.url):
                raise InputFailure(
                    f"{failed}: it redirects to another origin, which gets no request.", self._advice[None]
                )
            response = self._send(request, url, {})
        return response

    def _send(self, request: Request, url: str, params: Mapping[str, Any]) -> requests.Response:
        tags: dict[str, Any] = {"endpoint": request.endpoint, "status": "failed"}
        started = time.monotonic()
        try:
            unsent = requests.Request(request.method, url, request.headers, None, request.data, params, request.auth)
            if (place := origin(url)) not in self._environments:  # looking for proxies takes as long as a request
                self._environments[place] = self._session.merge_environment_settings(url, {}, None, None, None)
            with self._slots:
                self._wait_for_turn()
                prepared, started = self._session.prepare_request(unsent), time.monotonic()
                options = self._environments[place] | {"timeout": self._limits.timeout, "allow_redirects": False}
                response = self._session.send(prepared, **options)
            tags |= {"http_status_code": response.status_code, "status": "succeeded" if response.ok else "failed"}
            return response
        except requests.Timeout:
            raise TryAgain(f"no answer in {self._limits.timeout:g} s") from None
        except requests.exceptions.SSLError:
            raise TryAgain("the TLS handshake or the certificate check failed") from None
        except requests.exceptions.ChunkedEncodingError:
            raise TryAgain("the reply was cut short") from None
        except OSError, ValueError, HTTPError:
            raise TryAgain("the connection failed") from None
        finally:
            seconds = round(time.monotonic() - started, 4)
            taps.log_metric("timer", "http_request_duration", seconds, tags)

    def _wait_for_turn(self) -> None:
        with self._pacing:
            while (seconds := self._not_before - time.monotonic()) > 0:
                self._pause(seconds)
            if rate := self._limits.requests_per_second:
                self._not_before = time.monotonic() + 1 / rate

    def _pause(self, seconds: float) -> None:
        if self._closed.wait(seconds):
            raise InputFailure("The run has ended.")


def failure_of(request: Request) -> str:
    """How a message about a request starts."""
    return f"Could not read {request.subject} from {urlsplit(request.url).netloc.rpartition('@')[2]}"


def origin(url: str) -> tuple[str, str, int] | None:
    """A URL's scheme, host and port, as the HTTP library will read them. None if it is no HTTP address."""
    with suppress(ValueError, HTTPError):
        parts = parse_url(url)
        if parts.scheme in ("http", "https") and parts.host and parts.port != 0:
            return parts.scheme, parts.host, parts.port or (443 if parts.scheme == "https" else 80)
    return None


def _trouble(state: RetryCallState) -> TryAgain:
    return cast(TryAgain, state.outcome and state.outcome.exception())


def _asked_wait(response: requests.Response) -> float | None:
    """The seconds to wait before another try, or None if none is due. GitHub's rate limits may come as 403."""
    status, headers = response.status_code, response.headers
    is_spent = headers.get("X-RateLimit-Remaining") == "0"
    is_limit = status == 403 and (is_spent or "Retry-After" in headers or b"rate limit" in response.content.lower())
    if not (is_limit or status in (408, 429) or status >= 500):
        return None
    with suppress(KeyError, ValueError):
        return max(float(headers["Retry-After"]), 0)
    with suppress(KeyError, InvalidHeader, ValueError):
        return Retry().parse_retry_after(headers["Retry-After"])
    with suppress(KeyError, ValueError):
        if is_spent:  # a moment in seconds since 1970 or, if it is small, the seconds to go
            reset = float(headers["X-RateLimit-Reset"])
            return max(reset - time.time(), 0) + 1 if reset > 1e9 else reset
    return UNTIMED_LIMIT_SECONDS if is_limit else 0
