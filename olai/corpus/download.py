"""Downloads by HTTP or fsspec: cached, revalidated, and checked against a `#sha256=` at the end of the URL."""

import glob
import gzip
import hashlib
import re
import tempfile
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import httpx

from olai import http
from olai.corpus import limits
from olai.corpus.reading import OnProgress
from olai.schemas.corpus import file_name, public
from olai.schemas.errors import BadSource
from olai.schemas.frozen import Frozen
from olai.storage import publishing, sole_writer

RETRY_DELAYS_SECONDS = (0.5, 2.0, 4.0)
# Project Gutenberg's terms warn against automated visits, and its books seldom change.
SELDOM_VISITED = re.compile(r"https?://(?:[^/]+\.)?gutenberg\.org/", re.IGNORECASE)
SELDOM_SECONDS = 30 * 24 * 3600
_TIMEOUT = httpx.Timeout(30, connect=10)
_VALIDATORS = {"etag": "If-None-Match", "last-modified": "If-Modified-Since"}
_BLOCK_BYTES = 1 << 20


class _CacheEntry(Frozen):
    """What is known of a cached copy."""

    sha256: str
    conditions: dict[str, str]  # headers that ask whether it has changed
    origin: str = ""  # a hash of where it came from in the end. The conditions hold only there


# Writes the content to a file, unless the cached copy is current.
_Fetch = Callable[[_CacheEntry | None, Path], _CacheEntry]


def download(url: str, folder: Path, progress: OnProgress) -> Path:
    """The current content of an HTTP URL, in a file in the folder."""
    address = url.partition("#")[0]
    copy = _copy_of(address, file_name(url), folder)
    fetch = partial(http.retrying(RETRY_DELAYS_SECONDS), _fetch, address, progress)
    try:
        return _cached(url, copy, fetch, SELDOM_SECONDS if SELDOM_VISITED.match(public(url)) else 0)
    except http.REQUEST_ERRORS as error:
        kept = f", or use the copy from last time with --source {copy}" if copy.exists() else ""
        problem = f"{public(url)} cannot be downloaded: {http.describe_failure(error)}."
        # The cause is left out, since its text may hold the whole URL.
        raise BadSource(f"{problem} Check the address and the network{kept}.") from None


class RemoteFiles:
    """The file, folder or glob at an fsspec address, such as `s3://bucket/poems/`."""

    def __init__(self, url: str) -> None:
        self._url, self._address = url, re.split(r"(?i)#(?=sha256)", url)[0]
        with self._explaining():
            try:
                root, found = self._list()
            except Exception as error:
                if type(error).__name__ != "NoCredentialsError":  # s3fs does not try a public bucket without them
                    raise
                root, found = self._list(anon=True)
            files = {path: info for path, info in found.items() if info["type"] == "file" and path[-1] != "/"}
            if not files:
                raise FileNotFoundError
        self.is_one_file = list(files) == [root]
        top = re.sub(r"[^/]*[*?[].*", "", root) if glob.has_magic(root) else f"{root.rstrip('/')}/"
        self.names = {
            PurePosixPath(path).name if self.is_one_file else path.removeprefix(top): (path, info)
            for path, info in files.items()
        }

    def download(self, name: str, folder: Path, progress: OnProgress) -> Path:
        path, info = self.names[name]
        # The listing has each file's size, and its ETag or time.
        origin = _hash(repr(sorted((key, value) for key, value in info.items() if key not in ("atime", "created"))))

        def fetch(cached: _CacheEntry | None, to: Path) -> _CacheEntry:
            if cached and cached.origin == origin:
                return cached
            limits.DOWNLOAD.check(info.get("size") or 0, public(self._url))
            sha256 = _save(self._blocks(path), to, self._url, lambda done: progress("Downloading", done, info["size"]))
            return _CacheEntry(sha256=sha256, conditions={}, origin=origin)

        copy = _copy_of(f"{self._address} {name}", name, folder)
        return _cached(self._url if self.is_one_file else self._address, copy, fetch)

    def _list(self, **options: Any) -> tuple[str, dict[str, Any]]:
        import fsspec

        self._system, root = fsspec.core.url_to_fs(self._address, **options)
        self._system.invalidate_cache()  # a worker lives for many runs
        return root, (self._system.glob if glob.has_magic(root) else self._system.find)(root, detail=True)

    def _blocks(self, path: str) -> Iterator[bytes]:
        with self._explaining(), self._system.open(path, "rb") as stream:
            yield from iter(partial(stream.read, _BLOCK_BYTES), b"")

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        """Each backend has errors of its own, whose text may hold the whole URL."""
        try:
            yield
        except Exception as error:
            match error:
                case ImportError():
                    problem = "needs a package that is not installed. Install olai's `remote` extra, or fsspec's for it"
                case FileNotFoundError():
                    problem = "does not exist, or matches no file. Check the address"
                case PermissionError():
                    problem = "cannot be read: access is denied. Check the credentials in the environment"
                case ValueError() if "Protocol not known" in str(error):
                    problem = "is not an http, https or fsspec address. Check its start"
                case _:
                    problem = f"cannot be read ({type(error).__name__}). Check the address and the network"
            raise BadSource(f"{public(self._url)} {problem}.") from None


def _cached(url: str, copy: Path, fetch: _Fetch, trusted_seconds: float = 0) -> Path:
    pinned, receipt = _pinned(url), copy.with_name(f"{copy.name}.receipt")
    with sole_writer(copy.parent):
        cached = _read_entry(receipt, copy)
        if cached and (
            cached.sha256 == pinned if pinned else 0 <= time.time() - receipt.stat().st_mtime < trusted_seconds
        ):
            return copy
        with publishing(copy) as draft:
            fresh = fetch(None if pinned else cached, draft)
            if pinned and fresh.sha256 != pinned:
                problem = f"{public(url)} has the sha256 {fresh.sha256}, not {pinned}"
                raise BadSource(f"{problem}. If the file was meant to change, put the new hash in the URL.")
            if cached and fresh.sha256 == cached.sha256:
                draft.unlink(missing_ok=True)  # an equal copy stays, as another process may be reading it
        receipt.write_text(fresh.model_dump_json(), encoding="utf-8")
    return copy


def _pinned(url: str) -> str | None:
    fragment = url.partition("#")[2].lower()
    if not fragment.startswith("sha256"):
        return None
    if not re.fullmatch(r"sha256=[0-9a-f]{64}", fragment):
        raise BadSource(f"The hash after {public(url)} is malformed. Write #sha256= and 64 hex digits.")
    return fragment[-64:]


def _copy_of(address: str, name: str, folder: Path) -> Path:
    """The cache is keyed by a hash, since a URL may hold a secret."""
    return folder / (f"{_hash(address)}-" + re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)[-80:])


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _read_entry(receipt: Path, copy: Path) -> _CacheEntry | None:
    """None unless the copy is there and is the one that the entry describes."""
    with suppress(FileNotFoundError, ValueError), copy.open("rb") as stream:
        entry = _CacheEntry.model_validate_json(receipt.read_bytes())
        return entry if hashlib.file_digest(stream, "sha256").hexdigest() == entry.sha256 else None
    return None


def _fetch(url: str, progress: OnProgress, cached: _CacheEntry | None, to: Path) -> _CacheEntry:
    headers = {"Accept-Encoding": "gzip", **(cached.conditions if cached else {})}
    with http.request("GET", url, headers=headers, follow_redirects=True, timeout=_TIMEOUT) as response:
        if cached and response.status_code == httpx.codes.NOT_MODIFIED:
            is_current = cached.origin == _origin(response, cached.conditions)
            return cached if is_current else _fetch(url, progress, None, to)
        response.raise_for_status()
        length = response.headers.get("content-length", "")
        total_bytes = int(length) if length.isdecimal() else None
        limits.DOWNLOAD.check(total_bytes or 0, public(url))

        def show(done_bytes: int) -> None:
            progress("Downloading", response.num_bytes_downloaded, total_bytes)

        if response.headers.get("content-encoding", "").lower() in ("gzip", "x-gzip"):
            with tempfile.TemporaryDirectory(dir=to.parent) as scratch:
                _save(response.iter_raw(), packed := Path(scratch) / "packed", url, show)
                sha256 = _save(_unpacked(packed), to, url, show)
        else:
            sha256 = _save(response.iter_bytes(), to, url, show)
    known = {
        condition: response.headers[header] for header, condition in _VALIDATORS.items() if header in response.headers
    }
    if response.headers.get("last-modified") == response.headers.get("date"):
        known.pop("If-Modified-Since", None)  # the file may change again within that same second
    return _CacheEntry(sha256=sha256, conditions=known, origin=_origin(response, known))


def _origin(response: httpx.Response, conditions: dict[str, str]) -> str:
    """A signed address has a new query each time. With an ETag to tell files apart, the query need not."""
    return _hash(public(str(response.url)) if "If-None-Match" in conditions else str(response.url))


def _unpacked(file: Path) -> Iterator[bytes]:
    """httpx would take a gzip stream that is cut short for a whole one."""
    try:
        with gzip.open(file) as stream:
            yield from iter(partial(stream.read, _BLOCK_BYTES), b"")
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise httpx.DecodingError(str(error)) from error


def _save(blocks: Iterable[bytes], to: Path, url: str, advance: Callable[[int], None]) -> str:
    """Returns the file's sha256."""
    digest = hashlib.sha256()
    with to.open("wb") as file:
        for block in blocks:
            limits.DOWNLOAD.check(file.tell() + len(block), public(url))
            file.write(block)
            digest.update(block)
            advance(file.tell())
    return digest.hexdigest()
