"""The home's Prefect server: `python -m olai.stack.prefect_server HOST PORT`. Prefect itself checks the password."""

import gc
import os
import signal
import sqlite3
import sys
from contextlib import closing, suppress

import uvicorn
from starlette.datastructures import QueryParams
from starlette.responses import HTMLResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from olai.environment import COLLECTION_THRESHOLD, USER
from olai.home import Home

# It does what the UI's own login form does with a password, and goes on to the page.
_LOGIN_PAGE = f"""<!doctype html><script>
localStorage.setItem("prefect-password", btoa("{USER}:" + new URLSearchParams(location.search).get("token")));
location.replace(location.origin + location.pathname);
</script>"""


def with_login_by_link(app: ASGIApp) -> ASGIApp:
    async def wrapped(scope: Scope, receive: Receive, send: Send) -> None:
        is_login = scope["type"] == "http" and "token" in QueryParams(scope["query_string"])
        await (HTMLResponse(_LOGIN_PAGE) if is_login else app)(scope, receive, send)

    return wrapped


def main(host: str, port: int) -> None:
    gc.set_threshold(COLLECTION_THRESHOLD)
    from prefect.server.api.server import create_app

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # uvicorn raises it again once it has stopped
    with suppress(KeyboardInterrupt):
        uvicorn.run(
            with_login_by_link(create_app()), host=host, port=port, access_log=False, timeout_graceful_shutdown=3
        )
    # Prefect leaves its last writes in SQLite's log, whose loss or damage would drop them unseen.
    with suppress(sqlite3.Error), closing(sqlite3.connect(Home.open().prefect_database, timeout=2)) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    os._exit(0)  # its idle threads would hold up the exit


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
