"""From a file's bytes to text, a block at a time."""

import codecs
import io
import itertools
import re
from collections.abc import Iterable, Iterator

from olai.corpus.limits import SizeLimit
from olai.corpus.reading import BROKEN_FILE, ReadLog, UnusableFile
from olai.text.normalization import without_fillers

MERGE_MARKER = re.compile(r"^(?:<{7}|>{7}) \S", re.MULTILINE)

_BINARY_SHARE = 0.02  # of control characters; random bytes have 0.09
_CONTROLS = bytes([*range(8), *range(14, 26), *range(28, 32)])
_SAMPLED_BYTES = 2000
_DETECTED_BYTES = 8 << 20
# Left to choose among all that it knows, chardet takes these for rare lookalikes.
_USUAL_ENCODINGS = "cp1252 utf-8 utf-16 utf-16-le utf-16-be utf-32 utf-32-le utf-32-be iso2022_jp_2"
_OTHER_ENCODINGS = """cp1250 cp1251 cp1253 cp1254 cp1255 cp1256 cp1257 cp1258 cp874 koi8-r koi8-u iso8859-2 iso8859-5
    iso8859-7 mac-roman cp850 cp866 gb18030 big5hkscs cp932 euc_jis_2004 cp949"""
_FEW_ACCENTS = 3  # different ones. So few cannot show a language
_LONG_LINE_CHARACTERS = 1 << 16
_MARKUP = re.compile(r"\s*(<!doctype html|<html[\s>]|\{\\rtf|%PDF-|version https://git-lfs)", re.IGNORECASE)
_NAME_IT = "If the file is in another encoding, name that, as in --set corpus.encoding=cp1251."


def decode(data: Iterable[bytes], name: str, encoding: str | None, log: ReadLog) -> Iterator[str]:
    """Blocks that end at line ends, unless a line is longer than a block.

    A stray byte becomes a lone surrogate, so that it spoils only the record that it is in.
    """
    rest, has_text = "", False
    for block in _decoded(iter(data), name, encoding, log):
        clean = without_fillers(block)
        log.change("byte-order mark or NUL removed", name, len(block) - len(clean) - block.startswith("\ufeff"))
        text = rest + clean
        has_text = has_text or bool(text and not text.isspace())
        end = max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1 if has_text else 0  # never within a CRLF
        if not end and len(text) > _LONG_LINE_CHARACTERS:
            end = text.rfind(" ") + 1 or len(text.removesuffix("\r"))
        if end:
            yield text[:end]
        rest = text[end:]
    if not has_text:
        raise UnusableFile("empty file", f"{name} is empty. Give --source a file that holds text.")
    if rest := rest.removesuffix("\x1a"):  # the end-of-file mark of DOS
        yield rest


def as_text(blocks: Iterable[str], name: str, log: ReadLog, may_conflict: bool = False) -> Iterator[str]:
    """The decoded blocks of a file that has no records, normalised. Stray bytes and merge conflicts are refused."""
    line, conflict_line, text = 1, 0, ""
    for block in blocks:
        line += text.count("\n")
        if stray := stray_in(block):
            line += block.count("\n", 0, stray[0])
            raise UnusableFile(BROKEN_FILE, f"{name} {stray[1]} at line {line:,}. Mend it there. {_NAME_IT}")
        text = log.normalized(block, name)
        for marker in MERGE_MARKER.finditer(text) if not may_conflict and (conflict_line or "<<<<<<<" in text) else ():
            if marker[0][0] == "<":
                conflict_line = line + text.count("\n", 0, marker.start())
            elif conflict_line:
                raise merge_conflict(name, conflict_line, ", or take them as text with --set corpus.format=text")
        yield text


def without_markup(blocks: Iterator[str], name: str) -> Iterator[str]:
    first = next(blocks, "")
    if markup := _MARKUP.match(first):
        problem = f"{name} is not plain text: it begins with {markup[1]!r}."
        raise UnusableFile("not plain text", f"{problem} Save it as text, or use the address of the raw file.")
    yield first
    yield from blocks


def stray_in(text: str) -> tuple[int, str] | None:
    """Where the text has something that is no character, and what that is."""
    try:
        text.isascii() or text.encode()
    except UnicodeEncodeError as error:
        byte = ord(text[error.start]) - 0xDC00
        return error.start, f"has a stray byte ({byte:#x})" if 0x80 <= byte <= 0xFF else "has half of a surrogate pair"
    return None


def merge_conflict(name: str, line: int, advice: str = "") -> UnusableFile:
    problem = f"{name} has merge markers (<<<<<<<, =======, >>>>>>>) from line {line:,}"
    return UnusableFile("merge markers", f"{problem}. Resolve the conflict{advice}.")


def lines_of(blocks: Iterable[str]) -> Iterator[str]:
    """Lines with their ends. A line longer than a block comes in parts."""
    return itertools.chain.from_iterable(io.StringIO(block, newline="") for block in blocks)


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
        while line[-1] not in "\r\n" and (more := next(lines, "")):
            limit.check(len(line := line + more), f"A line of {where}")
        yield line


def _decoded(data: Iterator[bytes], name: str, encoding: str | None, log: ReadLog) -> Iterator[str]:
    line = 1
    # ASCII reads the same in nearly every encoding, so the choice waits for a block that shows more.
    for block in () if encoding else data:
        if not block.isascii() or _has_controls(block):
            encoding, data = _encoding_of(block, data, name)
            break
        line += block.count(b"\n")
        yield block.decode()
    log.encodings[codecs.lookup(encoding or "utf-8").name] += 1
    decoder = codecs.getincrementaldecoder(encoding or "utf-8")("surrogateescape")
    for block in data:
        try:
            text = decoder.decode(block)
        except UnicodeError:
            raise UnusableFile(BROKEN_FILE, f"{name} is not {encoding} after line {line:,}. {_NAME_IT}") from None
        if text.count("\0") > max(len(text) * _BINARY_SHARE, 8):
            raise binary_file(name)
        line += text.count("\n")
        yield text
    if decoder.getstate()[0]:
        problem = f"{name} is truncated: it ends inside a character at line {line:,}"
        raise UnusableFile(BROKEN_FILE, f"{problem}. Get a whole copy. {_NAME_IT}")


def _encoding_of(block: bytes, rest: Iterator[bytes], name: str) -> tuple[str, Iterator[bytes]]:
    """With all the blocks, since it may look ahead."""
    # chardet would call UTF-8 with one stray byte Latin-1, and so garble all the rest.
    valid = block.decode(errors="ignore")
    stray_bytes, letters = len(block) - len(valid.encode()), len(valid) - len(valid.encode("ascii", "ignore"))
    if stray_bytes <= letters and not _has_controls(block):
        return "utf-8", itertools.chain([block], rest)
    import chardet

    blocks = [block, *itertools.islice(rest, _DETECTED_BYTES // len(block))]
    data = b"".join(blocks)
    has_few_accents = len(set(data.translate(None, bytes(range(128))))) <= _FEW_ACCENTS
    encodings = _USUAL_ENCODINGS.split() + ([] if has_few_accents else _OTHER_ENCODINGS.split())
    found = chardet.detect(data, max_bytes=len(data), include_encodings=encodings, compat_names=False)
    if not found["encoding"]:
        raise binary_file(name)
    return found["encoding"], itertools.chain(blocks, rest)


def _has_controls(block: bytes) -> bool:
    """As binary data has, and UTF-16, and ISO-2022 in its escapes."""
    sample = block if b"\0" in block else block[:_SAMPLED_BYTES]
    controls = len(sample) - len(sample.translate(None, _CONTROLS))
    return controls > max(len(sample) * _BINARY_SHARE, 2) or (b"\x1b" in block and b"\x1b$" in block)


def binary_file(name: str) -> UnusableFile:
    return UnusableFile("binary file", f"{name} is binary, not text. If it is a document, save it as text.")
