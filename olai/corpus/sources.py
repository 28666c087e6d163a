"""From what the user typed to files on this disk, each with the hash of its bytes."""

import glob
import hashlib
import io
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from olai.corpus import limits, packaged
from olai.corpus.reading import OnProgress, ReadLog
from olai.schemas.corpus import URL, file_name, public
from olai.schemas.dataset import SourceRecord, Split
from olai.schemas.errors import BadSource, SourceChanged

COUPLETS = "open-tamil:kural"
JDK = "jdk:"  # may be followed by a folder within src.zip

PACKED = (".gz", ".bz2", ".xz", ".zst", ".zstd")
ARCHIVES = {".zip", ".jar", ".tar", ".tgz", ".tbz2", ".txz", ".tzst", *PACKED}
_CLUTTER = {"__MACOSX", "__pycache__", "node_modules", "site-packages", "Thumbs.db", "desktop.ini"}

# Whether a reader wants a file of this name that it meets in a folder or archive.
Wanted = Callable[[str], bool]


@dataclass(frozen=True)
class File:
    name: str
    content: Path | bytes
    sha256: str
    size: int
    modified_ns: int = 0

    def open(self) -> BinaryIO:
        return self.content.open("rb") if isinstance(self.content, Path) else io.BytesIO(self.content)


@dataclass(frozen=True)
class Source:
    name: str
    files: tuple[File, ...]
    named: bool = True  # the user named the file or its ending, so the ending is not held against it
    within: str = ""  # the only folder of an archive to read

    def record(self, split: Split) -> SourceRecord:
        hashes = [file.sha256 for file in self.files]
        sha256 = hashes[0] if len(hashes) == 1 else hashlib.sha256("".join(hashes).encode()).hexdigest()
        size = sum(file.size for file in self.files)
        return SourceRecord(name=self.name, sha256=sha256, files=len(hashes), bytes=size, split=split)

    def check_unchanged(self) -> None:
        """A file that changed after it was hashed would give a dataset under the wrong name."""
        for file in self.files:
            if isinstance(file.content, Path):
                now = file.content.stat() if file.content.exists() else None
                if not now or (now.st_size, now.st_mtime_ns) != (file.size, file.modified_ns):
                    raise SourceChanged(f"{file.name} changed while it was being read. Run again once it is written.")


def fetch(source: str, store: Path, wanted: Wanted, log: ReadLog, progress: OnProgress) -> Source:
    """Find the source's files, downloading it if it is a URL."""
    if source == COUPLETS:
        data = packaged.couplets_json()
        return Source(source, (File("kural.json", data, hashlib.sha256(data).hexdigest(), len(data)),))
    if source.startswith(JDK):
        within = source.removeprefix(JDK).strip("/")
        return Source(source, (_hashed(packaged.jdk_sources(), "src.zip"),), within=within)
    if source.lower().startswith(("http://", "https://")):
        from olai.corpus.download import download

        path = download(source, store / "downloads", progress)
        return Source(public(source), (_hashed(path, file_name(source)),))
    if URL.match(source):
        return _remote(source, store, wanted, log, progress)
    try:
        return _on_disk(source, store, wanted, log)
    except OSError as error:
        raise BadSource(f"{error.filename or source} cannot be read: {error.strerror}. Check the path.") from error


def local_files(source: str, store: Path, wanted: Wanted) -> list[Path]:
    """The files on this disk that `fetch` would read. None if it would fail, which is for it to report."""
    if not source or source == COUPLETS or source.startswith(JDK) or URL.match(source):
        return []
    try:
        path = Path(source).absolute()
        return [path] if path.is_file() else [found for found, _ in _files_within(path, store, wanted, ReadLog())]
    except (OSError, BadSource):
        return []


def reason_to_skip(name: str, wanted: Wanted) -> str | None:
    """Why a file in a folder or archive is not read, if it is not."""
    if any(_is_clutter(part) for part in PurePosixPath(name).parts):
        return "hidden file"
    return None if wanted(name) else "other kind of file"


def natural_order(name: str) -> list[tuple[str, int]]:
    """Sorts 2.json before 10.json."""
    return [(text, int(digits or -1)) for text, digits in re.findall(r"([^0-9]*)([0-9]{0,30})", name)]


def printable(name: str) -> str:
    """A file name that the file system could not decode is still stored as UTF-8."""
    return name.encode(errors="surrogateescape").decode(errors="replace")


def _remote(url: str, store: Path, wanted: Wanted, log: ReadLog, progress: OnProgress) -> Source:
    from olai.corpus.download import RemoteFiles

    remote = RemoteFiles(url)
    named = remote.is_one_file or PurePosixPath(public(url)).suffix[1:].isalnum()
    limits.MEMBERS.check(len(remote.names), public(url))
    files, size = [], 0
    for name in sorted(remote.names, key=natural_order):
        reason = None if remote.is_one_file else reason_to_skip(name, lambda each: named or _may_hold(each, wanted))
        if reason:
            log.drop(reason, name)
        else:
            files.append(_hashed(remote.download(name, store / "downloads", progress), name))
            limits.UNPACKED.check(size := size + files[-1].size, public(url))
    return Source(public(url), tuple(files), named)


def _may_hold(name: str, wanted: Wanted) -> bool:
    return PurePosixPath(name).suffix.lower() in ARCHIVES or wanted(name)


def _on_disk(source: str, store: Path, wanted: Wanted, log: ReadLog) -> Source:
    if not source:
        raise BadSource("A source is an empty string. Give --source a file, folder, glob or URL.")
    path = Path(source).absolute()
    if path.is_file():
        return Source(printable(path.name), (_hashed(path, path.name),))
    files = [_hashed(found, name) for found, name in _files_within(path, store, wanted, log)]
    in_order = sorted({file.name: file for file in files}.values(), key=lambda file: natural_order(file.name))
    return Source(printable(path.name), tuple(in_order), _names_an_ending(path))


def _files_within(path: Path, store: Path, wanted: Wanted, log: ReadLog) -> Iterator[tuple[Path, str]]:
    """Each file of a folder or a glob that is read, with its name."""
    root, tops = (path, [path]) if path.is_dir() else _matches(path)
    named, count = _names_an_ending(path), 0
    for found in (found for top in tops for found in _walk(top, store.resolve(), log)):
        name = found.relative_to(root).as_posix()
        if named or _may_hold(name, wanted):
            limits.MEMBERS.check(count := count + 1, str(path))
            yield found, name
        else:
            log.drop("other kind of file", printable(name))


def _names_an_ending(path: Path) -> bool:
    return not path.is_dir() and path.suffix[1:].isalnum()


def _matches(pattern: Path) -> tuple[Path, list[Path]]:
    """The folder that a glob starts from, and what it matches."""
    if pattern.exists():
        raise BadSource(f"{pattern} is a pipe or device, which cannot be read twice. Save it to a file first.")
    root = next(parent for parent in pattern.parents if parent.is_dir())
    rest = str(pattern.relative_to(root))
    if matches := glob.glob(rest, root_dir=root, recursive=True):  # noqa: PTH207 (Path.glob matches hidden files)
        return root, [root / match for match in matches]
    problem = "matches no file" if re.search(r"[*?[]", rest) else "does not exist"
    raise BadSource(f"{pattern} {problem}. Give --source a file, folder, glob or URL.")


def _walk(path: Path, store: Path, log: ReadLog, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    if path.is_file():
        yield path
    elif not path.is_dir():
        log.drop("broken link or device", printable(path.name))
    elif (real := path.resolve()) not in above and not (above and real == store):
        for child in sorted(path.iterdir()):
            if _is_clutter(child.name):
                log.drop("hidden file", printable(child.name))
            else:
                yield from _walk(child, store, log, (*above, real))


def _is_clutter(name: str) -> bool:
    return name in _CLUTTER or (name.startswith((".", "~$")) and name != "..") or name.endswith("~")


def _hashed(path: Path, name: str) -> File:
    with path.open("rb") as stream:
        status = os.fstat(stream.fileno())
        limits.UNPACKED.check(status.st_size, str(path))
        sha256 = hashlib.file_digest(stream, "sha256").hexdigest()
    return File(printable(name), path, sha256, status.st_size, status.st_mtime_ns)
