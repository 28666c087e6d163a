"""The web application (the API, its documentation and the playground), and running it on an address."""

import asyncio
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import FileResponse
from starlette.staticfiles import StaticFiles

from olai.inference.stream import one_thread
from olai.schemas.errors import OlaiError
from olai.serving.errors import EXPECTED, ErrorReply, respond
from olai.serving.limits import Capacity
from olai.serving.middleware import RequestLimits, check_exposure, origin_of
from olai.serving.registry import RegistryCalls
from olai.serving.routes import completions, models, status, texts, tokens
from olai.serving.state import ServerState

PLAYGROUND = Path(__file__).parent / "playground"

_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-cache",
}

_KEEP_ALIVE_SECONDS = 75  # longer than clients and balancers keep a connection, so that none reuses one as it closes
_GRACE_SECONDS = 8


def create_app(
    source: RegistryCalls, key: str | None = None, capacity: Capacity | None = None, allowed: Sequence[str] = ()
) -> FastAPI:
    """`allowed` are the addresses of other pages that may call it."""
    capacity, origins = capacity or Capacity(), [origin_of(url) for url in allowed]
    app = FastAPIOffline(
        title="olai",
        version=metadata.version("olai"),
        summary="Text from the versions in the registry. The OpenAI clients work with /v1 as their base.",
        redoc_url=None,
        static_url="/swagger",
        swagger_ui_parameters={"validatorUrl": None},
        redirect_slashes=False,
        lifespan=_lifespan,
        exception_handlers=dict.fromkeys((*EXPECTED, Exception), respond),
    )
    app.state.server = state = ServerState(source, capacity)
    app.add_middleware(RequestLimits, key, origins, capacity, state.metrics)
    if origins:  # outermost, since a preflight carries no key and a page must be able to read a refusal
        options: dict[str, Any] = {
            "allow_methods": ["GET", "POST"],
            "allow_headers": ["*"],
            "allow_private_network": True,
        }
        app.add_middleware(CORSMiddleware, allow_origins=origins, **options)
    for group in (completions, texts, models, tokens):
        app.include_router(group.routes, responses={code: {"model": ErrorReply} for code in ("4XX", "503")})
    app.include_router(status.routes)
    app.add_api_route("/", _playground, include_in_schema=False)
    app.mount("/playground", StaticFiles(directory=PLAYGROUND))
    if key:  # `RequestLimits` checks the key; this only tells the readers of the schema
        schema = app.openapi()
        schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"key": []}]
    return app


async def _playground() -> FileResponse:
    return FileResponse(PLAYGROUND / "index.html", headers=_PAGE_HEADERS)


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    state: ServerState = app.state.server
    async with asyncio.TaskGroup() as group:
        watching = group.create_task(state.watcher.run())
        yield
        watching.cancel()
    state.registry.threads.shutdown(wait=False, cancel_futures=True)


def listen(host: str, port: int, key: str | None) -> socket.socket:
    check_exposure(host, key)
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:  # the latter for a name that cannot be encoded
        raise OlaiError(f"Cannot listen on {host}, port {port}: {error}. Choose another --host or --port.") from None
    # asyncio sets this only on sockets that it made. Without it, each reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run(app: FastAPI, listener: socket.socket) -> None:
    """Until a signal comes, and then until the replies that have begun are finished."""
    with one_thread():
        server_for(app).run([listener])


def server_for(app: FastAPI) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        ws="none",
        log_config=None,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    return uvicorn.Server(config)
