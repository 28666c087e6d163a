"""Downloads: cached, revalidated, retried, and checked against a `#sha256=` at the end of the URL."""

import hashlib
import re
import time
from pathlib import Path

import httpx

from olai.corpus import addresses, limits
from olai.corpus.reading import Progress
from olai.corpus.store import flush, workspace
from olai.schemas.corpus import public
from olai.schemas.errors import BadSource
from olai.schemas.frozen import Frozen

PAUSES_SECONDS = (0.5, 2.0, 4.0)  # before each further try
_TIMEOUT = httpx.Timeout(30, connect=10)
_PASSING_STATUSES = {408, 425, 429, 500, 502, 503, 504}
_VALIDATORS = {"etag": "If-None-Match", "last-modified": "If-Modified-Since"}


class _Receipt(Frozen):
    """What is known of a cached copy."""

    sha256: str
    conditions: dict[str, str]  # headers that ask whether it has changed


def download(url: str, shelf: Path, progress: Progress) -> Path:
    """The current content of the URL, in a file on the shelf."""
    address, _, fragment = url.partition("#")
    pinned = _pinned(fragment, url)
    # The cache is keyed by a hash, since a URL may hold a secret.
    copy = shelf / f"{hashlib.sha256(address.encode()).hexdigest()[:16]}-{_safe(addresses.file_name(url))}"
    with workspace(shelf) as partial:
        receipt = _receipt(copy)
        if pinned and receipt and receipt.sha256 == pinned:
            return copy
        conditions = receipt.conditions if receipt and not pinned else {}
        if fresh := _fetch_patiently(address, conditions, partial / "body", progress, copy):
            if pinned and fresh.sha256 != pinned:
                problem = f"{public(url)} has the sha256 {fresh.sha256}, not {pinned}"
                raise BadSource(f"{problem}. If the file was meant to change, put the new hash in the URL.")
            _keep(partial, copy, fresh, receipt)
    return copy


def _pinned(fragment: str, url: str) -> str | None:
    if not fragment.lower().startswith("sha256"):
        return None
    if not re.fullmatch(r"sha256=[0-9a-f]{64}", fragment.lower()):
        raise BadSource(f"The hash after {public(url)} is malformed. Write #sha256= and 64 hex digits.")
    return fragment[-64:].lower()


def _safe(name: str) -> str:
    return re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)[-80:]


def _receipt_file(copy: Path) -> Path:
    return copy.with_name(f"{copy.name}.receipt")


def _receipt(copy: Path) -> _Receipt | None:
    """None unless the copy is there and is the one that the receipt describes."""
    try:
        receipt = _Receipt.model_validate_json(_receipt_file(copy).read_bytes())
        with copy.open("rb") as stream:
            return receipt if hashlib.file_digest(stream, "sha256").hexdigest() == receipt.sha256 else None
    except (FileNotFoundError, ValueError):
        return None


def _keep(partial: Path, copy: Path, fresh: _Receipt, old: _Receipt | None) -> None:
    if not old or old.sha256 != fresh.sha256:  # an equal copy stays, as another process may be reading it
        flush(partial / "body")
        (partial / "body").replace(copy)
    _receipt_file(copy).write_text(fresh.model_dump_json(), encoding="utf-8")


def _fetch_patiently(url: str, conditions: dict[str, str], to: Path, progress: Progress, copy: Path) -> _Receipt | None:
    pauses = iter(PAUSES_SECONDS)
    while True:
        try:
            return _fetch(url, conditions, to, progress)
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            problem, passing = _explain(error)
            if not passing or (pause := next(pauses, None)) is None:
                kept = f", or use the copy from last time with --source {copy}" if copy.exists() else ""
                advice = f"Check the address and the network{kept}."
                # The cause is left out, since its text may hold the whole URL.
                raise BadSource(f"{public(url)} cannot be downloaded: {problem}. {advice}") from None
            time.sleep(pause)


def _explain(error: Exception) -> tuple[str, bool]:
    """The problem in words that hold no part of the URL, and whether it may pass."""
    match error:
        case httpx.HTTPStatusError(response=response):
            status = response.status_code
            return f"the server answered {status} {httpx.codes.get_reason_phrase(status)}", status in _PASSING_STATUSES
        case httpx.TimeoutException():
            return "the server did not answer in time", True
        case httpx.ConnectError():
            return f"there is no connection ({error})", True
        case httpx.NetworkError() | httpx.RemoteProtocolError() | httpx.DecodingError() | httpx.ProxyError():
            return "the connection broke before the end of the file", True
        case httpx.TooManyRedirects():
            return "it redirects without end", False
        case _:
            return "it is not a valid http or https address", False


def _fetch(url: str, conditions: dict[str, str], to: Path, progress: Progress) -> _Receipt | None:
    """None if the server says that the cached copy is current."""
    with httpx.stream("GET", url, headers=conditions, follow_redirects=True, timeout=_TIMEOUT) as response:
        if conditions and response.status_code == httpx.codes.NOT_MODIFIED:
            return None
        response.raise_for_status()
        length = response.headers.get("content-length", "")
        total_bytes = int(length) if length.isdecimal() else None
        limits.DOWNLOAD.check(total_bytes or 0, public(url))
        digest = hashlib.sha256()
        with to.open("wb") as file:
            for block in response.iter_bytes():
                limits.DOWNLOAD.check(file.tell() + len(block), public(url))
                file.write(block)
                digest.update(block)
                progress("Downloading", response.num_bytes_downloaded, total_bytes)
    known = {ask: response.headers[told] for told, ask in _VALIDATORS.items() if told in response.headers}
    if response.headers.get("last-modified") == response.headers.get("date"):
        known.pop("If-Modified-Since", None)  # the file may change again within that same second
    return _Receipt(sha256=digest.hexdigest(), conditions=known)
