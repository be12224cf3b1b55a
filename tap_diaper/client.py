"""The shop API over HTTP, with retries.

The key is part of every URL. So no message here quotes a URL, a reply or the HTTP library's own errors.
"""

import logging
import threading
import time
from typing import Any, NoReturn, cast
from urllib.parse import quote, urlsplit

import requests
from singer import metrics
from tenacity import RetryCallState, Retrying, retry_if_exception_type, wait_exponential_jitter
from urllib3 import Retry
from urllib3.exceptions import HTTPError, InvalidHeader

from tap_diaper.settings import Settings
from validated.base import exact_json, wording
from validated.base.errors import InputFailure

BACKOFF = wait_exponential_jitter(initial=0.2, max=30, jitter=0.05)
LONGEST_RETRY_AFTER = 600
ADVICE = {401: 'Check "api_key".', 403: 'Check "api_key".', 404: 'Check "api_url" and "shops".'}

log = logging.getLogger(__name__)


class _TryAgain(Exception):
    def __init__(self, reason: str, after: float = 0) -> None:
        super().__init__(reason)
        self.after = after


class ShopApi:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._root = f"{settings.api_url.rstrip('/')}/{quote(settings.api_key, safe='')}/diaper/api/v1.0"
        self._server = urlsplit(settings.api_url).netloc.rpartition("@")[2]
        self._closed = threading.Event()
        http_log = logging.getLogger("urllib3")
        http_log.propagate = False
        http_log.addHandler(logging.NullHandler())

    def shops(self) -> list[str]:
        shops = self._list("shops", "shops", "the list of shops")
        if not all(isinstance(shop, str) for shop in shops):
            raise InputFailure(f"The list of shops from {self._server} holds more than names.", ADVICE[404])
        return shops

    def items(self, shop: str) -> list[Any]:
        return self._list("items", f"items/{quote(shop, safe='', errors='replace')}", f"shop {wording.show(shop)}")

    def close(self) -> None:
        """End the retries of other threads."""
        self._closed.set()

    def _list(self, endpoint: str, path: str, subject: str) -> list[Any]:
        failed = f"Could not read {subject} from {self._server}"

        def warn(state: RetryCallState) -> None:
            log.warning("%s: %s. Trying again in %.1f s.", failed, _trouble(state), state.upcoming_sleep)

        def pause(seconds: float) -> None:
            if self._closed.wait(seconds):
                raise InputFailure(f"{failed}: the run has ended.")

        def give_up(state: RetryCallState) -> NoReturn:
            raise InputFailure(
                f"{failed} in {wording.count(state.attempt_number, 'attempt')}: {_trouble(state)}.",
                'Check the server and "api_url", then run again.',
            )

        return Retrying(
            retry=retry_if_exception_type(_TryAgain),
            wait=lambda state: max(_trouble(state).after, BACKOFF(state)),
            stop=lambda state: (
                state.attempt_number > self._settings.max_retries or state.upcoming_sleep > LONGEST_RETRY_AFTER
            ),
            before_sleep=warn,
            sleep=pause,
            retry_error_callback=give_up,
        )(self._try_once, endpoint, path, failed)

    def _try_once(self, endpoint: str, path: str, failed: str) -> list[Any]:
        response = self._get(endpoint, path)
        status = response.status_code
        if status in (408, 429) or status >= 500:
            raise _TryAgain(f"HTTP {status}", _retry_after(response))
        if status != 200:
            raise InputFailure(f"{failed}: HTTP {status}.", ADVICE.get(status, 'Check "api_url".'))
        try:
            body = exact_json.loads(response.content)
        except (ValueError, RecursionError):
            raise _TryAgain("the reply was cut short or is not JSON") from None
        found = body.get(endpoint) if isinstance(body, dict) else None
        if not isinstance(found, list):
            raise InputFailure(f'{failed}: the reply has no "{endpoint}" list.', 'Check "api_url".')
        return found

    def _get(self, endpoint: str, path: str) -> requests.Response:
        tags: dict[str, Any] = {"endpoint": endpoint, "status": "failed"}
        started = time.monotonic()
        try:
            response = requests.get(
                f"{self._root}/{path}",
                headers={"User-Agent": self._settings.user_agent},
                timeout=self._settings.timeout,
                allow_redirects=False,  # a redirect would take us, and the key, where the user did not ask
            )
            tags |= {"http_status_code": response.status_code, "status": "succeeded" if response.ok else "failed"}
            return response
        except requests.Timeout:
            raise _TryAgain(f"no answer in {self._settings.timeout:g} s") from None
        except requests.exceptions.SSLError:
            raise _TryAgain("the TLS handshake or the certificate check failed") from None
        except requests.exceptions.ChunkedEncodingError:
            raise _TryAgain("the reply was cut short") from None
        except (OSError, ValueError, HTTPError):
            raise _TryAgain("the connection failed") from None
        finally:
            seconds = round(time.monotonic() - started, 4)
            metrics.log(log, metrics.Point("timer", metrics.Metric.http_request_duration, seconds, tags))


def _trouble(state: RetryCallState) -> _TryAgain:
    return cast(_TryAgain, state.outcome and state.outcome.exception())


def _retry_after(response: requests.Response) -> float:
    try:
        return Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
    except (InvalidHeader, ValueError):
        return 0
