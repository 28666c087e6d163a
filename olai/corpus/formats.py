"""Opening a file as what it holds: records (JSON, a table, a workbook, Parquet), subtitles or plain text."""

import itertools
import re
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from olai.corpus import boilerplate, delimited, json_values, limits, tables, workbooks
from olai.corpus.archives import Member
from olai.corpus.decoding import as_text, decode, lines_of, stray_in, whole_lines_of, without_markup
from olai.corpus.reading import BROKEN_FILE, BROKEN_RECORD, ReadLog, UnusableFile
from olai.schemas.corpus import Records

SUBTITLES, PARQUET = {".srt", ".vtt"}, {".parquet", ".pq"}
_JSON_LINES, _TABLES = {".jsonl", ".ndjson"}, {".csv", ".tsv", ".tab"}
PLAIN = {"", ".txt", ".text", ".utf8", ".utf-8", ".md", ".markdown", ".rst"}
STRUCTURED = {".json"} | _JSON_LINES | _TABLES | PARQUET | workbooks.ENDINGS
TWEETS_FILE = re.compile(r"(?:.*/)?tweets?(?:-part\d+)?\.js")

_ABOUT_THE_FOLDER = re.compile(
    r"read_?me.*|(un)?licen[cs]e([-_.].*)?|copying|notice|changelog|contributing|code_of_conduct|requirements.*"
    r"|makefile|cmakelists|dockerfile|procfile|package(-lock)?|tsconfig|_manifest"
)
_ZIP, _OLD_OFFICE = b"PK\3\4", b"\xd0\xcf\x11\xe0"
_JSON_OPENING = re.compile(r'\s*(\[\s*)*(\{\s*"[^"\n]*"\s*:|\[\s*"[^"\n]*"\s*,)')
_TWEETS_OPENING = re.compile(r"\s*(?:window\.YTD|Grailbird\.data)\.[\w.]+\s*=")
_SUBTITLES_OPENING = re.compile(r"\s*(?:WEBVTT\b|\d+\s+\d+:\d\d:\d\d[,.]\d+ *-->)")
_BY_POSITION = re.compile(r"\[\s*-?\d|\[[^]]*:|\||\w\(")  # a JMESPath that may need a whole array at once
_CUES_AT_ONCE = 2000


class Tree(NamedTuple):
    """A JSON value, or a row as one."""

    data: Any
    name: str
    alone: bool  # as a member is
    row: bool = True  # one of many in its file, so a record and never a collection of them
    text: str | None = None  # the field that holds the text in files of this format


class Plain(NamedTuple):
    """A file that has no records."""

    member: Member
    blocks: Iterator[str]
    kind: str = "text"  # or "book", from Project Gutenberg, or "subtitles"


def is_content(name: str, endings: set[str]) -> bool:
    """An archive's tweets are records, whatever their ending."""
    path = PurePosixPath(name.lower())
    if ".json" in endings and TWEETS_FILE.fullmatch(name):
        return True
    return path.suffix in endings and not _ABOUT_THE_FOLDER.fullmatch(path.stem)


def open_member(member: Member, corpus: Records, log: ReadLog) -> Plain | Iterator[Tree]:
    """A file that turns out unusable at its start is passed over among others, and gives no records."""
    with log.passing_over(member.name, member.alone):
        opened = _opened(member, corpus, log)
        if isinstance(opened, Plain):
            return opened._replace(blocks=_begun(opened.blocks))
        return _begun(opened)
    return iter(())


def document_text(member: Member, encoding: str | None, log: ReadLog) -> Iterator[str]:
    """The blocks of a file that can only be plain text."""
    blocks = without_markup(decode(member.blocks(), member.name, encoding, log), member.name)
    return _begun(as_text(blocks, member.name, log))


def book_paragraphs(blocks: Iterable[str], name: str, log: ReadLog) -> Iterator[str]:
    def counted() -> Iterator[str]:
        for block in blocks:
            log.change("space at a line's end removed", name, block.count(" \n") + block.count("\t\n"))
            yield block

    return boilerplate.work(lines_of(counted()), partial(log.drop, where=name))


def _begun(items: Iterator[Any]) -> Iterator[Any]:
    """The same items, once the first two have been made without error. A small file has no more."""
    return itertools.chain(list(itertools.islice(items, 2)), items)


def _opened(member: Member, corpus: Records, log: ReadLog) -> Plain | Iterator[Tree]:
    name, data = member.name, member.blocks()
    head = next(data, b"")
    data = itertools.chain([head], data)
    if (head.startswith(b"PAR1") and b"\0" in head) or (head and member.suffix in PARQUET):
        return _parquet(member, data)
    if head.startswith((_ZIP, _OLD_OFFICE)):
        return _workbook(member, data, corpus, log)
    blocks = decode(data, name, corpus.encoding, log)
    if corpus.format == "text":
        return Plain(member, as_text(blocks, name, log, may_conflict=True))
    blocks = without_markup(blocks, name)
    first = next(blocks, "")
    if member.suffix in STRUCTURED and first.startswith("```"):
        blocks = _unfenced(first, blocks)
        first = next(blocks)
    first += next(blocks, "") if len(first) < 1000 else ""
    blocks = itertools.chain([first], blocks)
    match _format_of(member, first, corpus) if corpus.format == "auto" else corpus.format:
        case "json":
            return _json(member, first, blocks, corpus, log)
        case "table":
            if corpus.format == "auto" and member.suffix not in _TABLES:
                log.notes["format"] = f"{name} is read as a table. To take its lines whole: --set corpus.format=text"
            rows = delimited.read_rows(whole_lines_of(blocks, limits.DOCUMENT, name), name, corpus, log)
            return (Tree(row, name, member.alone) for row in tables.records(rows, name, corpus, log))
        case "subtitles":
            return Plain(member, _dialogue(as_text(blocks, name, log), name, log), "subtitles")
    if boilerplate.has_header(first.replace("\r", "\n")):  # a licence is no part of a corpus, whichever recipe reads it
        return Plain(member, book_paragraphs(as_text(blocks, name, log), name, log), "book")
    return Plain(member, as_text(blocks, name, log))


def _format_of(member: Member, opening: str, corpus: Records) -> str:
    if member.suffix in _TABLES:
        return "table"
    if member.suffix in {".json"} | _JSON_LINES or _JSON_OPENING.match(opening) or _TWEETS_OPENING.match(opening):
        return "json"
    if member.suffix in SUBTITLES or _SUBTITLES_OPENING.match(opening):
        return "subtitles"
    return "table" if delimited.looks_like_a_table(opening, member.suffix not in PLAIN - {""}, corpus) else "text"


def _unfenced(first: str, blocks: Iterable[str]) -> Iterator[str]:
    """Data copied from a chat or a README keeps its code fence, on the first line and the last."""
    previous = first[first.find("\n") :]
    for block in blocks:
        yield previous
        previous = block
    yield previous.rstrip().removesuffix("```")


def _json(member: Member, first: str, blocks: Iterator[str], corpus: Records, log: ReadLog) -> Iterator[Tree]:
    name, alone = member.name, member.alone
    if json_values.has_a_value_a_line(first, member.suffix in _JSON_LINES):
        yield from (Tree(value, name, alone) for value in json_values.by_line(blocks, name, log))
        return
    if tweets := _TWEETS_OPENING.match(first):
        blocks = itertools.chain([next(blocks)[tweets.end() :]], blocks)
    in_chunks = not _BY_POSITION.search(f"{corpus.text} {corpus.label}")
    for value, row in json_values.Reader(blocks, name).values(in_chunks):
        yield Tree(value, name, alone, row, _unescape_tweets(value, name, log) if tweets else None)


def _unescape_tweets(items: Any, name: str, log: ReadLog) -> str | None:
    """An archive holds tweets as HTML does. Returns the key of their texts."""
    from xml.sax.saxutils import unescape  # which imports urllib

    key = None
    for item in items if isinstance(items, list) else ():
        tweet = item.get("tweet", item) if isinstance(item, dict) else None
        if isinstance(tweet, dict) and isinstance(text := tweet.get("full_text", tweet.get("text")), str):
            key = "full_text" if "full_text" in tweet else "text"
            tweet[key] = unescape(text)
            log.change("tweet's &amp;, &lt; and &gt; unescaped", name, tweet[key] != text)
            key = f"[].{key}" if tweet is item else f"[].tweet.{key}"
    return key


def _dialogue(blocks: Iterable[str], name: str, log: ReadLog) -> Iterator[str]:
    """The words of subtitles, without numbers, times and styles."""
    import webvtt

    lines = itertools.dropwhile(str.isspace, whole_lines_of(blocks, limits.DOCUMENT, name))
    kind = "srt"
    for number, cues in enumerate(_in_batches_of_cues(lines)):
        kind = "vtt" if not number and cues[0].startswith("WEBVTT") else kind
        try:
            parsed = webvtt.from_buffer(["WEBVTT\n", "\n"] * (kind == "vtt" and number > 0) + cues, format=kind)
        except (webvtt.errors.MalformedFileError, webvtt.errors.MalformedCaptionError) as error:
            message = f"{name} is not valid subtitles ({error}). Mend it, or read it with --set corpus.format=text."
            raise UnusableFile(BROKEN_FILE, message) from None
        for issue in parsed.parse_issues:
            log.drop(BROKEN_RECORD, f"{name} has no valid cue in {' / '.join(issue.lines)[:100]!r}. Mend it there.")
        log.records += len(parsed.captions)
        log.change("cue without its number, times and styles", name, len(parsed.captions))
        yield "".join(f"{text}\n" for caption in parsed.captions if (text := caption.text.strip()))


def _in_batches_of_cues(lines: Iterable[str]) -> Iterator[list[str]]:
    """The parser holds all that it is given, so cut at the gaps before cues."""
    batch: list[str] = []
    cues = gap = 0
    for line in lines:
        if "-->" in line and (cues := cues + 1) > _CUES_AT_ONCE and 0 < len(batch) - 1 <= gap:
            yield batch[:gap]
            batch, cues = batch[gap:], 1
        batch.append(line)
        gap = len(batch) if line == "\n" else gap if cues > 1 else 0
    if batch:
        yield batch


def _workbook(member: Member, data: Iterator[bytes], corpus: Records, log: ReadLog) -> Iterator[Tree]:
    """Each sheet is read as a file of its own."""
    with workbooks.open_sheets(member, data, log) as sheets:
        alone = member.alone and len(sheets) == 1
        for sheet in sheets:
            name = f"{member.name}/{sheet.name}" if len(sheets) > 1 else member.name
            yield from (Tree(row, name, alone) for row in tables.records(sheet.rows, name, corpus, log))


def _parquet(member: Member, data: Iterator[bytes]) -> Iterator[Tree]:
    try:
        with member.seekable(data) as stream, pq.ParquetFile(stream, buffer_size=1 << 18, pre_buffer=False) as file:
            columns = [name for name in file.schema_arrow.names if _may_hold_text(file, name)]
            for batch in file.iter_batches(256, columns=columns, use_threads=False):
                member.counter.count(batch.nbytes, may_repeat=True)
                for row in zip(*map(_values, batch.columns), strict=True):
                    yield Tree(dict(zip(batch.schema.names, row, strict=True)), member.name, member.alone)
    except (pa.ArrowException, OSError) as error:
        problem = f"{member.name} is truncated or is not Parquet ({error}). Get a whole copy."
        raise UnusableFile(BROKEN_FILE, problem) from error


def _may_hold_text(file: pq.ParquetFile, column: str) -> bool:
    """Some writers store strings as binary. Images and sound are not read at all."""
    if "binary" not in str(file.schema_arrow.types[file.schema_arrow.names.index(column)]):
        return True
    batch = next(file.iter_batches(16, columns=[column], use_threads=False), None)
    values = [value for value in _values(batch.column(0)) if value] if batch else []
    texts = [value.decode(errors="surrogateescape") for value in values if isinstance(value, bytes)]
    return 2 * sum(not stray_in(text) and "\0" not in text for text in texts) >= len(values)


def _values(column: pa.Array) -> list[Any]:
    """A value that Python cannot hold, such as a date past 9999, is a stray byte: it matters only if it is used."""
    try:
        return list(column.to_pylist())
    except (ValueError, OverflowError, pa.ArrowException):
        return ["\udcff"] if len(column) == 1 else [_values(column[at : at + 1])[0] for at in range(len(column))]
