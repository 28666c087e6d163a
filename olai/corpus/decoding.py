"""From a file's bytes to NFC text with \\n line ends, a block at a time."""

import codecs
import io
import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator

import charset_normalizer

from olai.corpus.limits import Limit
from olai.corpus.members import Member
from olai.corpus.reading import Notes
from olai.schemas.errors import BadSource

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_CONTROLS = bytes([*range(8), *range(14, 26), *range(28, 32)])
_MARKUP = re.compile(r"\s*(<!doctype html|<html[\s>]|\{\\rtf|%PDF-|version https://git-lfs)", re.IGNORECASE)
_NAME_IT = "If it is text, name its encoding, as in --set corpus.encoding=cp1251."


class Unusable(BadSource):
    """A file that is an error if it is the whole source, and is passed over among others."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason

    def __reduce__(self) -> tuple[type[BadSource], tuple[str]]:
        return BadSource, (str(self),)

    def settle(self, member: Member, notes: Notes) -> None:
        if member.alone:
            raise self
        notes.drop(self.reason, member.name)


def decode(member: Member, encoding: str | None, notes: Notes) -> Iterator[str]:
    """Blocks of text that end at line ends, unless a line is longer than a block. Nothing, if passed over."""
    blocks = _whole_lines(_decoded(member, encoding, notes))
    try:
        first = next(blocks, "")
        if not first.strip() and not (first := first + next(blocks, "")).strip():
            raise Unusable("empty file", f"{member.name} is empty. Give --source a file that holds text.")
        if markup := _MARKUP.match(first):
            problem = f"{member.name} is not plain text: it begins with {markup[1]!r}."
            raise Unusable("other kind of file", f"{problem} Save it as text, or use the address of the raw file.")
    except Unusable as unusable:
        return unusable.settle(member, notes)
    yield first
    yield from blocks
    return None


def lines_of(blocks: Iterable[str]) -> Iterator[str]:
    """Lines with their ends. A line longer than a block comes in parts."""
    return itertools.chain.from_iterable(io.StringIO(block, newline="\n") for block in blocks)


def joined(parts: Iterable[str], limit: Limit, where: str) -> str:
    text = io.StringIO(newline="\n")
    for part in parts:
        text.write(part)
        limit.check(text.tell(), where)
    return text.getvalue()


def whole_lines_of(blocks: Iterable[str], limit: Limit, where: str) -> Iterator[str]:
    """Lines with their ends, each in one piece."""
    lines = lines_of(blocks)
    for line in lines:
        while not line.endswith("\n") and (more := next(lines, "")):
            limit.check(len(line := line + more), f"A line of {where}")
        yield line


def _whole_lines(blocks: Iterable[str]) -> Iterator[str]:
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    rest = ""
    for block in blocks:
        text = rest + newlines.decode(block.replace("\ufeff", ""))  # files joined with `cat` have marks inside
        end = text.rfind("\n") + 1 or text.rfind(" ") + 1 or len(text)
        if end:
            yield unicodedata.normalize("NFC", text[:end])
        rest = text[end:]
    if rest := rest + newlines.decode("", final=True):
        yield unicodedata.normalize("NFC", rest)


def _decoded(member: Member, encoding: str | None, notes: Notes) -> Iterator[str]:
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
            problem = f"is not {encoding} at line {line:,}. {_NAME_IT}"
            cut = f"ends inside a character at line {line:,}, so it is truncated. Get a whole copy."
            raise BadSource(f"{member.name} {problem if block else cut}") from error
        if "\0" in text:
            raise Unusable(
                "binary file", f"{member.name} is binary, not text. Give --source text, or an archive of it."
            )
        line += text.count("\n")
        yield text
    notes.encodings[codecs.lookup(encoding or "utf-8").name] += 1


def _is_binary(block: bytes) -> bool:
    return b"\0" in block or len(block.translate(None, _CONTROLS)) < 0.98 * len(block)


def _encoding_of(block: bytes, name: str) -> str:
    # A block may end inside a character, and UTF-8 with a damaged byte must be refused, not read as cp1252.
    as_utf8 = block.decode(errors="replace")
    damaged = as_utf8[:-1].count("\ufffd") - block.count("\ufffd".encode())
    if not _is_binary(block) and 2 * damaged < len(as_utf8[:-1]) - len(as_utf8[:-1].encode("ascii", "ignore")):
        return "utf-8"
    match = charset_normalizer.from_bytes(block, cp_isolation=_ENCODINGS).best()
    if match and not _is_binary(match.output()):
        return match.encoding
    if _is_binary(block):
        raise Unusable("binary file", f"{name} is binary, not text. Give --source text, or an archive of it.")
    raise BadSource(f"{name} is not in UTF-8, UTF-16 or a Western encoding. {_NAME_IT}")
