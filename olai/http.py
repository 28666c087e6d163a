"""olai's HTTP requests: one client, one rule for retries, and no URL in a log or message, as it may hold a secret."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from email.utils import mktime_tz, parsedate_tz
from importlib.metadata import version
from typing import Any

import httpx
import tenacity

from olai import proxies

# httpx raises the last for a host name that cannot be encoded, and for a proxy that it cannot use.
REQUEST_ERRORS = (httpx.HTTPError, httpx.InvalidURL, ValueError)

MAX_RETRY_AFTER_SECONDS = 120
_TRANSIENT_STATUSES = {408, 425, 429, 500, 502, 503, 504}
_BROKEN = (httpx.NetworkError, httpx.RemoteProtocolError, httpx.DecodingError, httpx.ProxyError)

_is_requesting = ContextVar("is_requesting", default=False)
logging.getLogger("httpx").addFilter(lambda _: not _is_requesting.get())  # httpx logs each URL whole


@contextmanager
def request(method: str, url: str, headers: dict[str, str] | None = None, **options: Any) -> Iterator[httpx.Response]:
    """A response whose body has not been read yet. The options are those of `httpx.stream`."""
    proxies.repair()
    token = _is_requesting.set(True)
    try:
        named = {"User-Agent": f"olai/{version('olai')}", **(headers or {})}
        with httpx.stream(method, url, headers=named, **options) as response:
            yield response
    finally:
        _is_requesting.reset(token)


def retrying(delays_seconds: Sequence[float]) -> tenacity.Retrying:
    """Calls a function, and again after each delay, or when the server says, while it fails with a transient error."""

    def wait(state: tenacity.RetryCallState) -> float:
        planned = delays_seconds[min(state.attempt_number, len(delays_seconds)) - 1]
        return max(planned, _retry_after_seconds(state.outcome.exception() if state.outcome else None))

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception(_is_transient),
        wait=wait,
        stop=tenacity.stop_after_attempt(len(delays_seconds) + 1),
        reraise=True,
    )


def describe_failure(error: Exception) -> str:
    """One of `REQUEST_ERRORS`, in words that hold no part of the URL."""
    match error:
        case httpx.HTTPStatusError(response=response):
            answer = f"the server answered {response.status_code} {httpx.codes.get_reason_phrase(response.status_code)}"
            seconds = _retry_after_seconds(error)
            return f"{answer}, and asks for a wait of {seconds:,.0f} seconds" if seconds else answer
        case httpx.TimeoutException():
            return "the server did not answer in time"
        case httpx.ConnectError():
            return f"there is no connection ({str(error).replace(error.request.url.host, 'the host')})"
        case httpx.TooManyRedirects():
            return "it redirects without end"
        case ValueError() if "proxy" in str(error):
            return "the proxy that the environment names is of a kind that is not supported"
    return "the connection broke" if isinstance(error, _BROKEN) else "it is not a valid http or https address"


def _is_transient(error: BaseException) -> bool:
    if isinstance(error, httpx.HTTPStatusError):
        return (
            error.response.status_code in _TRANSIENT_STATUSES and _retry_after_seconds(error) <= MAX_RETRY_AFTER_SECONDS
        )
    return isinstance(error, (httpx.TimeoutException, *_BROKEN))


def _retry_after_seconds(error: BaseException | None) -> float:
    value = error.response.headers.get("retry-after", "") if isinstance(error, httpx.HTTPStatusError) else ""
    if date := parsedate_tz(value):
        return max(mktime_tz(date) - time.time(), 0)
    return float(value) if value.isdecimal() else 0
