"""Who may use the server: whoever has the key or, if there is none, programs on this machine and its own pages."""

import ipaddress
import secrets
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import Scope

from olai.schemas.errors import OlaiError
from olai.serving.errors import Refusal

KEY_VARIABLE = "OLAI_API_KEY"

# What tells nothing of the registry. All else is guarded, so a new route is guarded too.
_OPEN_PATHS = ("/", "/health", "/ready", "/docs", "/openapi.json")
_OPEN_FOLDERS = ("/playground/", "/swagger/")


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


def check_request(scope: Scope, key: str | None) -> None:
    """Raises `Refusal` unless the request may go on."""
    headers = Headers(scope=scope)
    if not key:
        _check_host(headers)
    if is_open(scope["path"]):
        return
    if key:
        _check_key(headers, key)
    else:
        _check_origin(headers)
    # A page can send this type to another origin only after a preflight, and this server grants none.
    if (
        scope["method"] == "POST"
        and headers.get("content-type", "").split(";")[0].strip().lower() != "application/json"
    ):
        raise Refusal(415, "unsupported_media_type", "Send the body with `Content-Type: application/json`.")


def _check_host(headers: Headers) -> None:
    """A page whose own name has been pointed at this machine still sends that name."""
    with suppress(ValueError):
        if is_loopback(urlsplit(f"//{headers.get('host', '')}").hostname or ""):
            return
    advice = f"Use 127.0.0.1 or localhost, or start the server with {KEY_VARIABLE}."
    raise Refusal(403, "host_not_allowed", f"With no API key, only loopback names are served. {advice}")


def _check_origin(headers: Headers) -> None:
    own = f"http://{headers['host']}"
    if headers.get("origin", own) != own or headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
        raise Refusal(403, "origin_not_allowed", "Pages of another origin cannot use this API. Call it from a program.")


def _check_key(headers: Headers, key: str) -> None:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secrets.compare_digest(given.strip().encode(), key.encode()):
        message = f"The API key is missing or wrong. Send the server's {KEY_VARIABLE} as `Authorization: Bearer KEY`."
        raise Refusal(401, "invalid_api_key", message, headers={"WWW-Authenticate": "Bearer"})
