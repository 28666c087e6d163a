"""What every request passes through: access, the limits on queue and body, and the watch for a client that leaves."""

import asyncio
import time
from contextlib import suppress

from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from olai.serving.access import check_request, is_open
from olai.serving.errors import Refusal
from olai.serving.limits import MOST_BODY_BYTES, Capacity
from olai.serving.metrics import Metrics

CLIENT_LEFT = 499  # as nginx logs it


class Door:
    def __init__(self, app: ASGIApp, key: str | None, capacity: Capacity, metrics: Metrics) -> None:
        self._app, self._key, self._capacity, self._metrics = app, key, capacity, metrics
        self._inside = 0
        metrics.in_progress.set_function(lambda: self._inside)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        reply, started = _Reply(send, self._capacity.stall_seconds), time.perf_counter()
        try:
            check_request(scope, self._key)
            if is_open(scope["path"]) or scope["path"] == "/metrics":  # these must answer under any load
                await self._app(scope, receive, reply)
            else:
                await self._admit(scope, receive, reply)
        except Refusal as refusal:
            await refusal.response()(scope, receive, reply)
        except ClientDisconnect:
            reply.status = CLIENT_LEFT
        finally:
            route = getattr(scope.get("route"), "path", "other")
            self._metrics.count_request(route, reply.status, time.perf_counter() - started)

    async def _admit(self, scope: Scope, receive: Receive, reply: "_Reply") -> None:
        if self._inside >= self._capacity.requests:
            raise Refusal(429, "queue_full", f"{self._inside} requests are in progress. Try again in a moment.")
        self._inside += 1
        try:
            body = await self._read(Request(scope, receive))
            await self._serve_while_wanted(scope, body, receive, reply)
        finally:
            self._inside -= 1

    async def _read(self, request: Request) -> bytes:
        body = bytearray()
        with suppress(TimeoutError):
            _check_size(int(request.headers.get("content-length", 0)))
            async with asyncio.timeout(self._capacity.stall_seconds):
                async for part in request.stream():
                    body += part
                    _check_size(len(body))
            return bytes(body)
        raise Refusal(408, "request_timeout", f"The body did not arrive within {self._capacity.stall_seconds:g} s.")

    async def _serve_while_wanted(self, scope: Scope, body: bytes, receive: Receive, reply: "_Reply") -> None:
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


class _Reply:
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
    if size_bytes > MOST_BODY_BYTES:
        raise Refusal(413, "body_too_large", f"The body is over the limit of {MOST_BODY_BYTES:,} bytes. Send less.")
