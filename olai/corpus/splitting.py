"""Giving each document its id and its split."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from typing import get_args

from olai.corpus import limits
from olai.corpus.reading import RawDocument, ReadLog
from olai.schemas.corpus import Passages, Records, Sources, public
from olai.schemas.dataset import Split
from olai.schemas.errors import BadSource
from olai.text.normalization import fold

MIN_DOCUMENTS = 10
MIN_RUNNING_CHARACTERS = 1500  # about as many of the shortest passages

Row = tuple[str, RawDocument]  # an id, and a document that has its split


def split_of(document_id: str, corpus: Sources) -> Split:
    """The held-out parts lie at opposite ends of the hash's range, so neither moves when the other's share does."""
    point = int(document_id[:8], 16) / 16**8
    if point < corpus.test and not corpus.test_sources:
        return "test"
    return "validation" if point >= 1 - corpus.validation and not corpus.validation_sources else "train"


def assign(
    documents: Iterable[RawDocument],
    corpus: Sources,
    log: ReadLog,
    where: str,
    held_out: Mapping[Split, Iterable[RawDocument]] | None = None,
) -> Iterator[Row]:
    """Rows without duplicates, in order, with at least one in each split. `held_out` has the splits of named files."""
    seen: set[bytes] = set()
    needed = set(get_args(Split)) - set(held_out or ())
    rows = _distinct(documents, corpus, log, seen)
    opening: list[Row] = []
    splits: set[Split | None] = set()
    for row in rows:
        opening.append(row)
        splits.add(row[1].split)
        if splits >= needed and len(seen) >= MIN_DOCUMENTS:
            break
    if len(seen) < MIN_DOCUMENTS:
        raise BadSource(_too_small(opening, corpus, log, where))
    yield from opening if splits >= needed else _fill_empty_splits(opening, needed)
    yield from rows
    for split, named in (held_out or {}).items():
        rows = _distinct((document._replace(split=split) for document in named), corpus, log, seen)
        if not (first := next(rows, None)):
            names = ", ".join(map(public, corpus.sources_by_split[split]))
            raise BadSource(f"{names} holds no text of its own for the {split} split.{_drops(log)} Name another file.")
        yield first
        yield from rows


def _distinct(documents: Iterable[RawDocument], corpus: Sources, log: ReadLog, seen: set[bytes]) -> Iterator[Row]:
    has_editions = isinstance(corpus, Records)
    for text, source, label, split, may_repeat in documents:
        limits.DOCUMENT.check(len(text), source)
        digest = _hash(text)
        if digest in seen and not may_repeat:
            log.drop("duplicate", source)
            continue
        seen.add(digest)
        # Editions of a poem differ in spacing and punctuation. They are different documents, but in one split.
        letters = _hash(fold(text)) if has_editions and not log.running else digest
        document_id = (letters[:4] + digest[4:]).hex()
        yield document_id, RawDocument(text, source, label, split or split_of(document_id, corpus))


def _hash(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()[:12]


def _fill_empty_splits(rows: list[Row], needed: set[Split]) -> list[Row]:
    """Fill a split that the hash left empty with the document nearest to it.

    As the corpus grows, only a new document can be nearer, so trained text is still never held out.
    """
    ids = sorted({document_id for document_id, _ in rows})
    nearest: dict[str, Split] = {ids[0]: "test", ids[-1]: "validation"}
    moved = {document_id: split for document_id, split in nearest.items() if split in needed}
    if not any(document.split == "train" for document_id, document in rows if document_id not in moved):
        moved[ids[len(ids) // 2]] = "train"
    return [
        (document_id, document._replace(split=moved.get(document_id, document.split))) for document_id, document in rows
    ]


def _too_small(rows: list[Row], corpus: Sources, log: ReadLog, where: str) -> str:
    if not rows:
        return f"{where} holds no text of the kind that the recipe reads.{_drops(log)} Check the source and the recipe."
    documents, characters = len(dict(rows)), sum(len(document.text) for document in dict(rows).values())
    problem = f"{where} is too small to split into training, validation and test text"
    has_enough_text = characters >= MIN_RUNNING_CHARACTERS
    if log.running and not (has_enough_text and isinstance(corpus, Passages) and corpus.passage_characters):
        least = max(MIN_RUNNING_CHARACTERS, round(characters * MIN_DOCUMENTS / documents, -2) if has_enough_text else 0)
        counts = f"it has {characters:,} characters that do not repeat, and needs about {least:,.0f}"
        return f"{problem}: {counts}.{_drops(log)} Add more text."
    other = "leave corpus.passage_characters out" if log.running else "read it as running text, with the `text` recipe"
    advice = f", or {other}" if has_enough_text and (log.running or corpus.kind != "text") else ""
    return f"{problem}: it gives {documents} of the {MIN_DOCUMENTS} documents needed.{_drops(log)} Add more{advice}."


def _drops(log: ReadLog) -> str:
    drops = "; ".join(f"{reason}: {n:,}, first {log.first_dropped[reason]}" for reason, n in log.dropped.items())
    return f" Left out: {drops}." if drops else ""
