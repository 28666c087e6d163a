"""Downloads: cached, revalidated, retried, and checked against a `#sha256=` at the end of the URL."""

import hashlib
import re
from pathlib import Path

import httpx

from olai import http
from olai.corpus import limits
from olai.corpus.reading import OnProgress
from olai.schemas.corpus import file_name, public
from olai.schemas.errors import BadSource
from olai.schemas.frozen import Frozen
from olai.storage import publishing, sole_writer

RETRY_DELAYS_SECONDS = (0.5, 2.0, 4.0)
_TIMEOUT = httpx.Timeout(30, connect=10)
_VALIDATORS = {"etag": "If-None-Match", "last-modified": "If-Modified-Since"}


class _CacheEntry(Frozen):
    """What is known of a cached copy."""

    sha256: str
    conditions: dict[str, str]  # headers that ask whether it has changed


def download(url: str, folder: Path, progress: OnProgress) -> Path:
    """The current content of the URL, in a file in the folder."""
    address, _, fragment = url.partition("#")
    pinned = _pinned(fragment, url)
    # The cache is keyed by a hash, since a URL may hold a secret.
    copy = folder / f"{hashlib.sha256(address.encode()).hexdigest()[:16]}-{_safe(file_name(url))}"
    with sole_writer(folder):
        cached = _read_entry(copy)
        if pinned and cached and cached.sha256 == pinned:
            return copy
        with publishing(copy) as draft:
            fresh = _fetch_with_retries(
                address, cached.conditions if cached and not pinned else {}, draft, progress, copy
            )
            if fresh and pinned and fresh.sha256 != pinned:
                problem = f"{public(url)} has the sha256 {fresh.sha256}, not {pinned}"
                raise BadSource(f"{problem}. If the file was meant to change, put the new hash in the URL.")
            if fresh and cached and fresh.sha256 == cached.sha256:
                draft.unlink()  # an equal copy stays, as another process may be reading it
        if fresh:
            _entry_file(copy).write_text(fresh.model_dump_json(), encoding="utf-8")
    return copy


def _pinned(fragment: str, url: str) -> str | None:
    if not fragment.lower().startswith("sha256"):
        return None
    if not re.fullmatch(r"sha256=[0-9a-f]{64}", fragment.lower()):
        raise BadSource(f"The hash after {public(url)} is malformed. Write #sha256= and 64 hex digits.")
    return fragment[-64:].lower()


def _safe(name: str) -> str:
    return re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)[-80:]


def _entry_file(copy: Path) -> Path:
    return copy.with_name(f"{copy.name}.receipt")


def _read_entry(copy: Path) -> _CacheEntry | None:
    """None unless the copy is there and is the one that the entry describes."""
    try:
        entry = _CacheEntry.model_validate_json(_entry_file(copy).read_bytes())
        with copy.open("rb") as stream:
            return entry if hashlib.file_digest(stream, "sha256").hexdigest() == entry.sha256 else None
    except (FileNotFoundError, ValueError):
        return None


def _fetch_with_retries(
    url: str, conditions: dict[str, str], to: Path, progress: OnProgress, copy: Path
) -> _CacheEntry | None:
    try:
        return http.retrying(RETRY_DELAYS_SECONDS)(_fetch, url, conditions, to, progress)
    except http.REQUEST_ERRORS as error:
        kept = f", or use the copy from last time with --source {copy}" if copy.exists() else ""
        problem = f"{public(url)} cannot be downloaded: {http.describe_failure(error)}."
        # The cause is left out, since its text may hold the whole URL.
        raise BadSource(f"{problem} Check the address and the network{kept}.") from None


def _fetch(url: str, conditions: dict[str, str], to: Path, progress: OnProgress) -> _CacheEntry | None:
    """None if the server says that the cached copy is current."""
    with http.request("GET", url, headers=conditions, follow_redirects=True, timeout=_TIMEOUT) as response:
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
    known = {
        condition: response.headers[header] for header, condition in _VALIDATORS.items() if header in response.headers
    }
    if response.headers.get("last-modified") == response.headers.get("date"):
        known.pop("If-Modified-Since", None)  # the file may change again within that same second
    return _CacheEntry(sha256=digest.hexdigest(), conditions=known)
