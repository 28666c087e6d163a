"""Giving each document its id and its split."""

import hashlib
from collections.abc import Iterable, Iterator

from olai.corpus import limits
from olai.corpus.reading import RawDocument, ReadLog
from olai.schemas.corpus import Records, Sources
from olai.schemas.dataset import Split
from olai.schemas.errors import BadSource
from olai.text.normalization import fold

MIN_DOCUMENTS = 10

Row = tuple[str, RawDocument]  # an id, and a document that has its split


def split_of(document_id: str, corpus: Sources) -> Split:
    """The held-out parts lie at opposite ends of the hash's range, so neither moves when the other's share does."""
    point = int(document_id[:8], 16) / 16**8
    return "test" if point < corpus.test else "validation" if point >= 1 - corpus.validation else "train"


def assign(documents: Iterable[RawDocument], corpus: Sources, log: ReadLog, where: str) -> Iterator[Row]:
    """Rows without duplicates, in order, with at least one in each split."""
    rows = _distinct(documents, corpus, log)
    opening: list[Row] = []
    splits: set[Split | None] = set()
    for row in rows:
        opening.append(row)
        splits.add(row[1].split)
        if len(splits) == 3 and len(opening) >= MIN_DOCUMENTS:
            break
    if len(opening) < MIN_DOCUMENTS:
        raise BadSource(_too_small(len(opening), log, where))
    yield from opening if len(splits) == 3 else _fill_empty_splits(opening)
    yield from rows


def _distinct(documents: Iterable[RawDocument], corpus: Sources, log: ReadLog) -> Iterator[Row]:
    seen: set[bytes] = set()
    for document in documents:
        limits.DOCUMENT.check(len(document.text), document.source)
        digest = _hash(document.text)
        if digest in seen and not document.split:
            log.drop("duplicate", document.source)
            continue
        seen.add(digest)
        # Editions of a poem differ in spacing and punctuation. They are different documents, but in one split.
        letters = _hash(fold(document.text)) if isinstance(corpus, Records) and not log.running else digest
        document_id = (letters[:4] + digest[4:]).hex()
        yield document_id, RawDocument(*document[:3], document.split or split_of(document_id, corpus))


def _hash(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()[:12]


def _fill_empty_splits(rows: list[Row]) -> list[Row]:
    """Fill a split that the hash left empty with the document nearest to it.

    As the corpus grows, only a new document can be nearer, so trained text is still never held out.
    """
    ids = sorted(document_id for document_id, _ in rows)
    moved: dict[str, Split] = {ids[0]: "test", ids[-1]: "validation"}
    if not any(document.split == "train" for document_id, document in rows if document_id not in moved):
        moved[ids[len(ids) // 2]] = "train"
    return [
        (document_id, document._replace(split=moved.get(document_id, document.split))) for document_id, document in rows
    ]


def _too_small(documents: int, log: ReadLog, where: str) -> str:
    drops = "; ".join(f"{reason}: {n:,}, first {log.first_dropped[reason]}" for reason, n in log.dropped.items())
    dropped = f" Left out: {drops}." if drops else ""
    if not documents:
        return f"{where} holds no text of the kind that the recipe reads.{dropped} Check the source and the recipe."
    shorter = ", or cut it finer with --set corpus.passage_characters=500" if log.running else ""
    return (
        f"{where} is too small to split into training, validation and test text: it gives {documents} of the "
        f"{MIN_DOCUMENTS} documents needed.{dropped} Add more text{shorter}."
    )
