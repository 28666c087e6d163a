"""Opening a file as what it is: JSON, a table, Parquet or plain text."""

import io
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from olai.corpus import boilerplate, limits, tables
from olai.corpus.archives import Member
from olai.corpus.decoding import decode, joined, lines_of, whole_lines_of
from olai.corpus.reading import ReadLog
from olai.schemas.errors import BadSource

PLAIN = {"", ".txt", ".text", ".utf8", ".utf-8", ".md", ".markdown", ".rst"}
_JSON_LINES, _TABLES, _PARQUET = {".jsonl", ".ndjson"}, {".csv", ".tsv", ".tab"}, {".parquet", ".pq"}
STRUCTURED = {".json"} | _JSON_LINES | _TABLES | _PARQUET

_ABOUT_THE_FOLDER = re.compile(
    r"read_?me.*|(un)?licen[cs]e([-_.].*)?|copying|notice|changelog|contributing|code_of_conduct|requirements.*"
    r"|makefile|dockerfile|procfile|package(-lock)?|tsconfig|_manifest"
)
_JSON_OPENING = re.compile(r'\s*(\[\s*)*(\{\s*"[^"\n]*"\s*:|\[\s*"[^"\n]*"\s*,)')
_NOT_SPACE = re.compile(r"\S")
_JSON = json.JSONDecoder(strict=False, parse_int=str, parse_float=str)  # numbers are only ever labels


class Tree(NamedTuple):
    """A JSON value, or a row as one."""

    data: Any
    row: bool  # one of many in its file, so a record and never a collection of them


class Opened(NamedTuple):
    """Records, or else plain text."""

    trees: Iterator[Tree] | None = None
    blocks: Iterator[str] = iter(())
    book: bool = False  # from Project Gutenberg


def is_content(name: str, endings: set[str]) -> bool:
    path = PurePosixPath(name.lower())
    return path.suffix in endings and not _ABOUT_THE_FOLDER.fullmatch(path.stem)


def open_member(member: Member, encoding: str | None, log: ReadLog) -> Opened:
    if member.suffix in _PARQUET:
        return Opened(_parquet(member))
    blocks = decode(member, encoding, log)
    if not (first := next(blocks, "")):
        return Opened()
    blocks = itertools.chain([first], blocks)
    if member.suffix in STRUCTURED and first.startswith("```"):
        blocks = _unfenced(blocks)
        blocks = itertools.chain([first := next(blocks)], blocks)
    if member.suffix in {".json"} | _JSON_LINES or (member.suffix not in _TABLES and _JSON_OPENING.match(first)):
        return Opened(_json(first, blocks, member))
    if member.suffix in _TABLES or tables.looks_like(first, unnamed=not member.suffix):
        lines = whole_lines_of(blocks, limits.DOCUMENT, member.name)
        return Opened(Tree(row, row=True) for row in tables.rows(lines, member.name, log))
    if boilerplate.has_header(first):  # a licence is no part of a corpus, whichever recipe reads the book
        return Opened(blocks=boilerplate.work(lines_of(blocks), partial(log.drop, where=member.name)), book=True)
    return Opened(blocks=blocks)


def _json(first: str, blocks: Iterable[str], member: Member) -> Iterator[Tree]:
    if not _has_a_value_a_line(first):
        values = list(_values(joined(blocks, limits.WHOLE_FILE, member.name), member.name, 1))
        yield from (Tree(value, row=len(values) > 1) for value in values)
        return
    for number, line in enumerate(whole_lines_of(blocks, limits.DOCUMENT, member.name), 1):
        yield from (Tree(value, row=True) for value in _values(line.rstrip().removesuffix(","), member.name, number))


def _has_a_value_a_line(opening: str) -> bool:
    line, _, rest = opening.strip().partition("\n")
    try:
        _JSON.decode(line)
    except (ValueError, RecursionError):
        return False
    return bool(rest)


def _values(text: str, name: str, first_line: int) -> Iterator[Any]:
    at = 0
    while start := _NOT_SPACE.search(text, at):
        try:
            value, at = _JSON.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            raise BadSource(f"{name} {_fault(error, first_line)}") from None
        except RecursionError:
            raise limits.NESTING.refusal(name) from None
        yield value


def _fault(error: json.JSONDecodeError, first_line: int) -> str:
    place = f"line {first_line + error.lineno - 1:,}, column {error.colno:,}"
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :].strip()
    if before.endswith(",") and after.startswith(("]", "}")):
        problem = "a comma follows the last item"
    elif after.startswith(("//", "/*", "#")):
        problem = "JSON has no comments"
    elif error.msg.startswith("Unterminated") or re.fullmatch(r"[-\w.\\]{0,6}", after):
        return f"is truncated: its JSON breaks off at {place}. Get a whole copy."
    else:
        problem = f"{error.msg.lower()}, not {after[:20]!r}"
    return f"is not valid JSON at {place}: {problem}. Mend it there."


def _unfenced(blocks: Iterable[str]) -> Iterator[str]:
    """Data copied from a chat or a README keeps its code fence, on the first line and the last."""
    blocks = iter(blocks)
    previous = next(blocks)
    previous = previous[previous.find("\n") :]
    for block in blocks:
        yield previous
        previous = block
    yield previous.rstrip().removesuffix("```")


def _parquet(member: Member) -> Iterator[Tree]:
    # Parquet is read from its end, which a packed stream reaches only by unpacking again.
    stream = member.stream if isinstance(member.stream, io.BufferedReader) else io.BytesIO(b"".join(member.blocks()))
    try:
        with pq.ParquetFile(stream) as file:
            columns = [column.name for column in file.schema_arrow if "binary" not in str(column.type)]
            for batch in file.iter_batches(256, columns=columns, use_threads=False):
                member.counter.count(batch.nbytes, may_repeat=True)
                yield from (Tree(row, row=True) for row in batch.to_pylist())
    except (pa.ArrowException, OSError, ValueError) as error:
        raise BadSource(f"{member.name} is truncated or is not Parquet ({error}). Get a whole copy.") from error
