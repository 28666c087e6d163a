"""Listening on an address."""

import socket

import uvicorn
from fastapi import FastAPI

from olai.inference.blas import one_thread
from olai.schemas.errors import OlaiError
from olai.serving.access import check_exposure

_KEEP_ALIVE_SECONDS = 75  # longer than clients and balancers keep a connection, so that none reuses one as it closes
_GRACE_SECONDS = 8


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
