"""What every request passes through: access control, limits on the queue and the body, and cancelling on disconnect.

With a key, whoever has it has access. Without one, programs on this machine do, the server's own pages, and those
of the origins that it was told to allow.
"""

import asyncio
import ipaddress
import secrets
import time
from collections.abc import Collection
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from olai.schemas.errors import OlaiError
from olai.serving.errors import ApiError
from olai.serving.limits import MAX_BODY_BYTES, Capacity
from olai.serving.metrics import Metrics

KEY_VARIABLE = "OLAI_API_KEY"

# These paths tell nothing of the registry and need no key. All others do, so a new route is guarded too.
_OPEN_PATHS = ("/", "/health", "/ready", "/docs", "/openapi.json")
_OPEN_FOLDERS = ("/playground/", "/swagger/")

CLIENT_LEFT = 499  # as nginx logs it


def is_open(path: str) -> bool:
    return path in _OPEN_PATHS or path.startswith(_OPEN_FOLDERS)


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def check_exposure(host: str, key: str | None) -> None:
    if key and not (key.isascii() and key.isprintable()):
        raise OlaiError(f"{KEY_VARIABLE} has characters that a header cannot carry. Keep to printable ASCII.")
    if not key and not is_loopback(host):
        advice = f"Set {KEY_VARIABLE} to a long random string, or leave out --host."
        raise OlaiError(f"Serving on {host!r} would let other machines in, so it needs an API key. {advice}")


def origin_of(url: str) -> str:
    """As a browser names the page at that address."""
    with suppress(ValueError):
        parts = urlsplit(url.strip())
        if parts.scheme and parts.hostname and "*" not in parts.hostname:
            host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname.encode("idna").decode()
            is_usual = parts.port in (None, {"http": 80, "https": 443}.get(parts.scheme))
            return f"{parts.scheme}://{host}" + ("" if is_usual else f":{parts.port}")
    raise OlaiError(f"--allow-origin {url:.200} names no one origin. Give each page's, such as http://localhost:5173.")


def check_request(scope: Scope, key: str | None, origins: Collection[str]) -> None:
    """Raises `ApiError` unless the request may go on."""
    headers = Headers(scope=scope)
    if not key:
        _check_host(headers)
    if is_open(scope["path"]):
        return
    if key:
        _check_key(headers, key)
    elif headers.get("origin") not in origins:
        _check_origin(headers)
    # A page can send this type to another origin only after a preflight, which only the allowed ones are granted.
    if (
        scope["method"] == "POST"
        and headers.get("content-type", "").split(";")[0].strip().lower() != "application/json"
    ):
        raise ApiError(415, "unsupported_media_type", "Send the body with `Content-Type: application/json`.")


def _check_host(headers: Headers) -> None:
    """A page whose own name has been pointed at this machine still sends that name."""
    with suppress(ValueError):
        if is_loopback(urlsplit(f"//{headers.get('host', '')}").hostname or ""):
            return
    advice = f"Use 127.0.0.1 or localhost, or start the server with {KEY_VARIABLE}."
    raise ApiError(403, "host_not_allowed", f"With no API key, only loopback names are served. {advice}")


def _check_origin(headers: Headers) -> None:
    own = f"http://{headers['host']}"
    if headers.get("origin", own) != own or headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
        raise ApiError(
            403, "origin_not_allowed", "Pages of another origin cannot use this API. Start it with --allow-origin URL."
        )


def _check_key(headers: Headers, key: str) -> None:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secrets.compare_digest(given.strip().encode(), key.encode()):
        message = f"The API key is missing or wrong. Send the server's {KEY_VARIABLE} as `Authorization: Bearer KEY`."
        raise ApiError(401, "invalid_api_key", message, headers={"WWW-Authenticate": "Bearer"})


class RequestLimits:
    def __init__(
        self, app: ASGIApp, key: str | None, origins: Collection[str], capacity: Capacity, metrics: Metrics
    ) -> None:
        self._app, self._key, self._origins, self._capacity, self._metrics = app, key, origins, capacity, metrics
        self._in_progress = 0
        metrics.in_progress.set_function(lambda: self._in_progress)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        reply, started = _Sender(send, self._capacity.stall_seconds), time.perf_counter()
        try:
            check_request(scope, self._key, self._origins)
            if is_open(scope["path"]) or scope["path"] == "/metrics":  # these must answer under any load
                await self._app(scope, receive, reply)
            else:
                await self._admit(scope, receive, reply)
        except ApiError as error:
            await error.response()(scope, receive, reply)
        except ClientDisconnect:
            reply.status = CLIENT_LEFT
        finally:
            route = getattr(scope.get("route"), "path", "other")
            self._metrics.count_request(route, reply.status, time.perf_counter() - started)

    async def _admit(self, scope: Scope, receive: Receive, reply: "_Sender") -> None:
        if self._in_progress >= self._capacity.requests:
            raise ApiError(429, "queue_full", f"{self._in_progress} requests are in progress. Try again in a moment.")
        self._in_progress += 1
        try:
            body = await self._read(Request(scope, receive))
            await self._serve_until_disconnect(scope, body, receive, reply)
        finally:
            self._in_progress -= 1

    async def _read(self, request: Request) -> bytes:
        body = bytearray()
        with suppress(TimeoutError):
            _check_size(int(request.headers.get("content-length", 0)))
            async with asyncio.timeout(self._capacity.stall_seconds):
                async for part in request.stream():
                    body += part
                    _check_size(len(body))
            return bytes(body)
        raise ApiError(408, "request_timeout", f"The body did not arrive within {self._capacity.stall_seconds:g} s.")

    async def _serve_until_disconnect(self, scope: Scope, body: bytes, receive: Receive, reply: "_Sender") -> None:
        """Once the body is read, all that `receive` can still bring is the end of the connection or of the reply."""
        replay = asyncio.Queue[Message]()
        replay.put_nowait({"type": "http.request", "body": body})
        serving = asyncio.ensure_future(self._app(scope, replay.get, reply))
        leaving = asyncio.ensure_future(receive())
        leaving.add_done_callback(lambda _: reply.is_whole or serving.cancel())
        try:
            await serving
        except asyncio.CancelledError:
            if not leaving.done():
                raise
            raise ClientDisconnect from None
        finally:
            leaving.cancel()


class _Sender:
    """A `send` that notes how the reply went, and gives up on a client that has stopped reading."""

    def __init__(self, send: Send, stall_seconds: float) -> None:
        self._send, self._stall_seconds = send, stall_seconds
        self.status = 500
        self.is_whole = False

    async def __call__(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.status = message["status"]
            message["headers"] = [*message["headers"], (b"x-content-type-options", b"nosniff")]
        try:
            async with asyncio.timeout(self._stall_seconds):
                await self._send(message)
        except TimeoutError:
            raise ClientDisconnect from None
        self.is_whole = message["type"] == "http.response.body" and not message.get("more_body")


def _check_size(size_bytes: int) -> None:
    if size_bytes > MAX_BODY_BYTES:
        raise ApiError(413, "body_too_large", f"The body is over the limit of {MAX_BODY_BYTES:,} bytes. Send less.")
