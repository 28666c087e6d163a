"""The files of a source one after another, with archives read in place."""

import bz2
import gzip
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import IO, Any

from olai.corpus import limits
from olai.corpus.reading import ReadLog
from olai.corpus.sources import File, Source, Wanted, natural_order, printable, reason_to_skip
from olai.schemas.errors import BadSource

_BLOCK_BYTES = 1 << 18
_SMALL_BYTES = 1 << 21  # below this, no ratio of packing is suspect
_ZIPPED_DOCUMENTS = {".docx", ".xlsx", ".pptx", ".odt", ".ods", ".epub", ".pages", ".numbers"}
_UNPACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
# zipfile raises NotImplementedError for a method of packing that it lacks, and ValueError for a bad offset or name.
_DAMAGE = (
    OSError,
    EOFError,
    NotImplementedError,
    ValueError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    tarfile.TarError,
)


class ByteCounter:
    """Counts what is read, for the limits. `advance` is told how many of the sources' bytes are done."""

    def __init__(self, advance: Callable[[int], None]) -> None:
        self._advance = advance
        self._name, self._finished_bytes, self._file_bytes = "", 0, 0
        self._all_unpacked_bytes = self._unpacked_bytes = 0
        self.packed_bytes: Callable[[], int] = int  # how much of the current file has been taken

    def begin(self, file: File, raw: IO[bytes]) -> None:
        self._finished_bytes += self._file_bytes
        self._name, self._file_bytes, self._unpacked_bytes, self.packed_bytes = file.name, file.size, 0, raw.tell

    def count(self, unpacked_bytes: int, may_repeat: bool = False) -> None:
        """`may_repeat` is for columns, where a value that every row has packs to nothing."""
        self._all_unpacked_bytes += unpacked_bytes
        self._unpacked_bytes += 0 if may_repeat else unpacked_bytes
        limits.UNPACKED.check(self._all_unpacked_bytes, self._name)
        if self._unpacked_bytes > _SMALL_BYTES:
            limits.EXPANSION.check(self._unpacked_bytes // max(self.packed_bytes(), 1), self._name)
        self._advance(self._finished_bytes + self.packed_bytes())


@dataclass(frozen=True)
class Member:
    """One file. Its stream is valid until the next member is asked for."""

    name: str
    stream: IO[bytes]
    alone: bool  # the only file of its source, so a fault in it is an error and not a drop
    counter: ByteCounter

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix.lower()

    def blocks(self) -> Iterator[bytes]:
        while True:
            with _undamaged(self.name):
                block = self.stream.read(_BLOCK_BYTES)
            if not block:
                return
            self.counter.count(len(block))
            yield block


class Unpacker:
    """Walks sources, holding them to the limits."""

    def __init__(self, wanted: Wanted, log: ReadLog, advance: Callable[[int], None]) -> None:
        self._wanted, self._log, self._counter = wanted, log, ByteCounter(advance)

    def members(self, source: Source) -> Iterator[Member]:
        for file in source.files:
            with _undamaged(file.name), file.open() as raw:
                self._counter.begin(file, raw)
                for name, stream, alone in self._unpack(file, raw, source):
                    yield Member(printable(name), stream, alone and len(source.files) == 1, self._counter)

    def _unpack(self, file: File, raw: IO[bytes], source: Source) -> Iterator[tuple[str, IO[bytes], bool]]:
        name, head = file.name, _head(raw)
        if head.startswith((b"PK\3\4", b"PK\5\6")) and PurePosixPath(name).suffix.lower() not in _ZIPPED_DOCUMENTS:
            yield from self._unzip(name, raw, source.within)
            return
        for magic, unpacker in _UNPACKERS.items():
            if head.startswith(magic):
                raw = unpacker(raw)
                name, head = name.removesuffix(".gz").removesuffix(".bz2").removesuffix(".xz"), _head(raw)
        if head[257:263] in (b"ustar\0", b"ustar "):
            yield from self._untar(file.name, raw)
        elif source.named or self._takes(name, name):
            yield name, raw, True

    def _unzip(self, name: str, raw: IO[bytes], within: str) -> Iterator[tuple[str, IO[bytes], bool]]:
        with zipfile.ZipFile(raw) as archive:
            limits.MEMBERS.check(len(archive.infolist()), name)
            prefix = f"{within}/" if within else ""
            files = [info for info in archive.infolist() if not info.is_dir() and info.filename.startswith(prefix)]
            files = [info for info in files if self._takes(info.filename, f"{name}/{info.filename}")]
            limits.UNPACKED.check(sum(info.file_size for info in files), name)
            packed_bytes = 0
            self._counter.packed_bytes = lambda: packed_bytes  # members are not read in the order that they lie in
            for info in sorted(files, key=lambda info: natural_order(info.filename)):
                if info.flag_bits & 1:
                    raise BadSource(f"{name} is locked with a password. Unpack it, and give --source the result.")
                packed_bytes += info.compress_size
                with archive.open(info) as stream:
                    yield f"{name}/{info.filename}", stream, len(files) == 1

    def _untar(self, name: str, raw: IO[bytes]) -> Iterator[tuple[str, IO[bytes], bool]]:
        with tarfile.open(fileobj=raw, mode="r:") as archive:
            for number, info in enumerate(archive, 1):
                limits.MEMBERS.check(number, name)
                limits.UNPACKED.check(info.offset_data + info.size, name)
                inner = f"{name}/{info.name.removeprefix('./')}"
                if info.isfile() and self._takes(info.name, inner) and (stream := archive.extractfile(info)):
                    yield inner, stream, False
            raw.seek(archive.offset)  # tarfile takes a cut between members for the end
            if raw.read(_BLOCK_BYTES)[: tarfile.BLOCKSIZE] != bytes(tarfile.BLOCKSIZE):
                raise EOFError("it has no end marker")

    def _takes(self, name: str, where: str) -> bool:
        if reason := reason_to_skip(name, self._wanted):
            self._log.drop(reason, printable(where))
        return reason is None


def _head(stream: IO[bytes]) -> bytes:
    head = stream.read(512)
    stream.seek(0)
    return head


@contextmanager
def _undamaged(name: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise BadSource(f"{name} is truncated or damaged ({error}). Get a whole copy.") from error
