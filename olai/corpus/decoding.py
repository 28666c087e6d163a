"""From a file's bytes to NFC text with \\n line ends, a block at a time."""

import codecs
import io
import itertools
import re
from collections.abc import Iterable, Iterator

import charset_normalizer

from olai.corpus.archives import Member
from olai.corpus.limits import SizeLimit
from olai.corpus.reading import ReadLog
from olai.schemas.errors import BadSource
from olai.text.normalization import normalize

_BINARY_SHARE = 0.02  # of control characters; random bytes have 0.09
_LONG_LINE_CHARACTERS = 1 << 16
_MARKS = {b"\xff\xfe\0\0": "utf-32", b"\0\0\xfe\xff": "utf-32", b"\xff\xfe": "utf-16", b"\xfe\xff": "utf-16"}
_CONTROLS = bytes([*range(8), *range(14, 26), *range(28, 32)])
_MARKUP = re.compile(r"\s*(<!doctype html|<html[\s>]|\{\\rtf|%PDF-|version https://git-lfs)", re.IGNORECASE)
_NAME_IT = "If it is in another encoding, name that, as in --set corpus.encoding=cp1251."


class UnusableFile(BadSource):
    """A file that is an error if it is the whole source, and is passed over among others."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason

    def __reduce__(self) -> tuple[type[BadSource], tuple[str]]:
        return BadSource, (str(self),)

    def raise_or_skip(self, member: Member, log: ReadLog) -> None:
        if member.alone:
            raise self
        log.drop(self.reason, member.name)


def decode(member: Member, encoding: str | None, log: ReadLog) -> Iterator[str]:
    """Blocks of text that end at line ends, unless a line is longer than a block. Nothing, if passed over."""
    blocks = _whole_lines(_decoded(member, encoding, log))
    try:
        first = next(blocks, "")
        if not first.strip() and not (first := first + next(blocks, "")).strip():
            raise UnusableFile("empty file", f"{member.name} is empty. Give --source a file that holds text.")
        if markup := _MARKUP.match(first):
            problem = f"{member.name} is not plain text: it begins with {markup[1]!r}."
            raise UnusableFile("not plain text", f"{problem} Save it as text, or use the address of the raw file.")
    except UnusableFile as unusable:
        return unusable.raise_or_skip(member, log)
    yield first
    yield from blocks
    return None


def lines_of(blocks: Iterable[str]) -> Iterator[str]:
    """Lines with their ends. A line longer than a block comes in parts."""
    return itertools.chain.from_iterable(io.StringIO(block, newline="\n") for block in blocks)


def joined(parts: Iterable[str], limit: SizeLimit, where: str) -> str:
    text = io.StringIO(newline="\n")
    for part in parts:
        text.write(part)
        limit.check(text.tell(), where)
    return text.getvalue()


def whole_lines_of(blocks: Iterable[str], limit: SizeLimit, where: str) -> Iterator[str]:
    """Lines with their ends, each in one piece."""
    lines = lines_of(blocks)
    for line in lines:
        while not line.endswith("\n") and (more := next(lines, "")):
            limit.check(len(line := line + more), f"A line of {where}")
        yield line


def _whole_lines(blocks: Iterable[str]) -> Iterator[str]:
    """Cut between lines, so that normalising never sees half of a CRLF or a letter without its signs."""
    rest = ""
    for block in blocks:
        text = rest + block
        end = max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1
        if not end and len(text) > _LONG_LINE_CHARACTERS:
            end = text.rfind(" ") + 1 or len(text.removesuffix("\r"))
        if lines := normalize(text[:end]):
            yield lines
        rest = text[end:]
    if rest := normalize(rest):
        yield rest


def _decoded(member: Member, encoding: str | None, log: ReadLog) -> Iterator[str]:
    decoder, line = None, 1
    for block in itertools.chain(member.blocks(), [b""]):
        # ASCII reads the same in every encoding that has no NULs, so the choice waits for a block that shows it.
        if decoder is None and (encoding or not block.isascii() or _is_binary(block)):
            encoding = encoding or _encoding_of(block, member.name)
            decoder = codecs.getincrementaldecoder(encoding)()
        try:
            text = decoder.decode(block, final=not block) if decoder else block.decode("ascii")
        except UnicodeError as error:
            line += block.count(b"\n", 0, getattr(error, "start", 0))
            problem = f"is not {encoding}" if block else "is truncated: it ends inside a character"
            raise BadSource(f"{member.name} {problem} at line {line:,}. Get a whole copy. {_NAME_IT}") from error
        if text.count("\0") > max(len(text) * _BINARY_SHARE, 8):
            raise _binary(member.name)
        line += text.count("\n")
        yield text
    log.encodings[codecs.lookup(encoding or "utf-8").name] += 1


def _is_binary(block: bytes) -> bool:
    return len(block) - len(block.translate(None, _CONTROLS)) > max(len(block) * _BINARY_SHARE, 2)


def _binary(name: str) -> UnusableFile:
    return UnusableFile(
        "binary file", f"{name} is binary, not text. If it is a document or sheet, save it as text or CSV."
    )


def _encoding_of(block: bytes, name: str) -> str:
    if marked := next((encoding for mark, encoding in _MARKS.items() if block.startswith(mark)), None):
        return marked  # charset_normalizer would reject a block that ends inside a character
    # UTF-8 with a damaged byte is still UTF-8, so that it is refused with its line and not read as cp1252.
    text = codecs.getincrementaldecoder("utf-8")("replace").decode(block)
    damaged = text.count("\ufffd") - block.count("\ufffd".encode())
    if not _is_binary(block) and 2 * damaged < max(len(text) - len(text.encode("ascii", "ignore")), 1):
        return "utf-8"
    unmarked = ["utf_16_le", "utf_16_be"] if _is_binary(block) else []
    match = charset_normalizer.from_bytes(block, cp_isolation=["cp1252", *unmarked]).best()
    if match and not _is_binary(match.output()):
        return match.encoding
    raise _binary(name) if unmarked else BadSource(f"{name} is not in UTF-8, UTF-16 or a Western encoding. {_NAME_IT}")
