"""MLflow's server behind one password. `mlflow server --app-name olai` runs it, in the home and in Compose.

MLflow's own login needs a database of users, and has no link that opens it.
"""

import base64
import hmac
import os
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from olai.environment import MLFLOW_PASSWORD

COOKIE_SECONDS = 30 * 86_400
ADVICE = "Open the link that `olai up` prints. Or log in as olai, with the home's secret or Compose's MLFLOW_PASSWORD."


def create_app() -> ASGIApp:
    from mlflow.server.fastapi_app import create_fastapi_app

    if not (password := os.environ.get(MLFLOW_PASSWORD)):
        raise SystemExit(f"Set {MLFLOW_PASSWORD} to the password that this server is to ask for.")
    return PasswordCheck(create_fastapi_app(), password)


class PasswordCheck:
    """It takes the password in Basic or Bearer form, or as `?token=` in a link, which sets a cookie."""

    def __init__(self, app: ASGIApp, password: str) -> None:
        self._app, self._password = app, password
        # A browser sends a host's cookies to all of its ports. So this is not the password, which Prefect takes too.
        self._cookie = hmac.digest(password.encode(), b"value", "sha256").hex()
        self._cookie_name = f"olai-{hmac.digest(password.encode(), b'name', 'sha256').hex():.8}"  # one for each home

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_open = scope["type"] == "lifespan" or scope["path"] == "/health"
        own_reply = None if is_open else self._own_reply(HTTPConnection(scope))
        await (own_reply or self._app)(scope, receive, send)

    def _own_reply(self, request: HTTPConnection) -> Response | None:
        """None if the request may go on to MLflow."""
        if _is_from_another_origin(request):
            return PlainTextResponse("Pages of another origin cannot use this server.", 403)
        if request.scope["path"] == "/" and _equal(request.query_params.get("token"), self._password):
            reply = RedirectResponse("./", 303)  # the browser keeps the link's #route
            reply.set_cookie(self._cookie_name, self._cookie, COOKIE_SECONDS, httponly=True, samesite="lax")
            return reply
        cookie = request.cookies.get(self._cookie_name)
        if _equal(cookie, self._cookie) or _equal(_given_password(request), self._password):
            return None
        return PlainTextResponse(ADVICE, 401, {"WWW-Authenticate": 'Basic realm="olai", charset="UTF-8"'})


def _is_from_another_origin(request: HTTPConnection) -> bool:
    """The browser would add the owner's login to such a page's request. Only following a link is harmless."""
    headers = request.headers
    if site := headers.get("sec-fetch-site"):
        is_link = request.scope.get("method") == "GET" and headers.get("sec-fetch-dest") == "document"
        return site not in ("same-origin", "none") and not is_link
    return "origin" in headers and urlsplit(headers["origin"]).netloc != headers.get("host")


def _given_password(request: HTTPConnection) -> str | None:
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(credentials).decode().partition(":")[2]
    return credentials if scheme.lower() == "bearer" else None


def _equal(given: str | None, right: str) -> bool:
    return hmac.compare_digest((given or "").encode(errors="replace"), right.encode())
