"""The files of a source one after another, with archives read in place."""

import bz2
import gzip
import io
import lzma
import re
import sys
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath
from typing import IO, Any

from olai.corpus import limits
from olai.corpus.reading import ReadLog
from olai.corpus.sources import PACKED, File, Source, Wanted, natural_order, printable, reason_to_skip
from olai.schemas.errors import BadSource

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_BLOCK_BYTES = 1 << 18
_SMALL_BYTES = 1 << 21  # below this, no ratio of packing is suspect
_ZIPPED_DOCUMENTS = {".docx", ".xlsx", ".xlsm", ".pptx", ".odt", ".ods", ".epub", ".pages", ".numbers"}
_UNPACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](?:1AY|\x17rE)": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    # Large dumps are packed with `--long=31`, and pzstd begins with a frame to be skipped.
    rb"\x28\xb5\x2f\xfd|[P-_]\*M\x18": partial(zstd.open, options={zstd.DecompressionParameter.window_log_max: 31}),
}
_ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
# zipfile raises NotImplementedError for a version that it lacks, and ValueError for a bad offset or name.
_DAMAGE = (
    OSError,
    EOFError,
    NotImplementedError,
    ValueError,
    zlib.error,
    lzma.LZMAError,
    zstd.ZstdError,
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
    size: int  # in bytes. Of a file that is compressed on its own, as it is packed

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

    @contextmanager
    def seekable(self, blocks: Iterable[bytes]) -> Iterator[IO[bytes]]:
        """For formats that are read from their end. A packed file is unpacked to disk, from all of its `blocks`."""
        if type(self.stream) is io.BufferedReader and self.stream.seekable():
            yield self.stream
            return
        with tempfile.TemporaryFile() as copy:
            copy.writelines(blocks)
            yield copy


_Unpacked = tuple[str, IO[bytes], bool, int]  # the name, stream, `alone` and size of a member


class Unpacker:
    """Walks sources, holding them to the limits."""

    def __init__(self, wanted: Wanted, log: ReadLog, advance: Callable[[int], None]) -> None:
        self._wanted, self._log, self._counter = wanted, log, ByteCounter(advance)

    def members(self, source: Source) -> Iterator[Member]:
        for file in source.files:
            with _undamaged(file.name), file.open() as raw:
                self._counter.begin(file, raw)
                for name, stream, alone, size in self._unpack(file, raw, source):
                    self._log.files += 1
                    yield Member(printable(name), stream, alone and len(source.files) == 1, self._counter, size)

    def _unpack(self, file: File, raw: IO[bytes], source: Source) -> Iterator[_Unpacked]:
        name, head = file.name, _head(raw)
        if head.startswith((b"PK\3\4", b"PK\5\6")) and PurePosixPath(name).suffix.lower() not in _ZIPPED_DOCUMENTS:
            with zipfile.ZipFile(raw) as archive:
                if "xl/workbook.xml" not in archive.namelist():  # a workbook is one file, under any name
                    yield from self._unzip(name, archive, source.within)
                    return
            raw.seek(0)
        for magic, unpacker in _UNPACKERS.items():
            if re.match(magic, head):
                raw = unpacker(raw)
                name, head = name.rpartition(".")[0] if name.lower().endswith(PACKED) else name, _head(raw)
        if head[257:263] in (b"ustar\0", b"ustar "):
            yield from self._untar(file.name, raw)
        elif source.named or self._takes(name, name):
            yield name, raw, True, file.size

    def _unzip(self, name: str, archive: zipfile.ZipFile, within: str) -> Iterator[_Unpacked]:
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
            if info.compress_type not in _ZIP_METHODS:
                method = zipfile.compressor_names.get(info.compress_type, info.compress_type)  # type: ignore[attr-defined]
                problem = f"{name} is packed by a zip method that olai cannot read ({method})"
                raise BadSource(f"{problem}. Unpack it, and give --source the result.")
            packed_bytes += info.compress_size
            with archive.open(info) as stream:
                yield f"{name}/{info.filename}", stream, len(files) == 1, info.file_size

    def _untar(self, name: str, raw: IO[bytes]) -> Iterator[_Unpacked]:
        with tarfile.open(fileobj=raw, mode="r:") as archive:
            for number, info in enumerate(archive, 1):
                limits.MEMBERS.check(number, name)
                limits.UNPACKED.check(info.offset_data + info.size, name)
                inner = f"{name}/{info.name.removeprefix('./')}"
                if info.isfile() and self._takes(info.name, inner) and (stream := archive.extractfile(info)):
                    yield inner, stream, False, info.size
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
