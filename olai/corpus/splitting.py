"""Giving each document its id and its split."""

import hashlib
from collections.abc import Iterable, Iterator

import regex

from olai.corpus import limits
from olai.corpus.reading import Entry, Notes
from olai.schemas.corpus import Records, Sources
from olai.schemas.dataset import Split
from olai.schemas.errors import BadSource

FEWEST_DOCUMENTS = 10
_NOT_LETTERS = regex.compile(r"[^\p{L}\p{M}\p{N}]+")

Row = tuple[str, Entry]  # an id, and an entry that has its split


def split_of(document_id: str, corpus: Sources) -> Split:
    """The held-out parts lie at opposite ends of the hash's range, so neither moves when the other's share does."""
    point = int(document_id[:8], 16) / 16**8
    return "test" if point < corpus.test else "validation" if point >= 1 - corpus.validation else "train"


def assign(entries: Iterable[Entry], corpus: Sources, notes: Notes, where: str) -> Iterator[Row]:
    """Rows without duplicates, in order, with at least one in each split."""
    rows = _distinct(entries, corpus, notes)
    opening: list[Row] = []
    splits: set[Split | None] = set()
    for row in rows:
        opening.append(row)
        splits.add(row[1].split)
        if len(splits) == 3 and len(opening) >= FEWEST_DOCUMENTS:
            break
    if len(opening) < FEWEST_DOCUMENTS:
        raise BadSource(_too_small(len(opening), notes, where))
    yield from opening if len(splits) == 3 else _lend(opening)
    yield from rows


def _distinct(entries: Iterable[Entry], corpus: Sources, notes: Notes) -> Iterator[Row]:
    seen: set[bytes] = set()
    for entry in entries:
        limits.DOCUMENT.check(len(entry.text), entry.source)
        digest = _hash(entry.text)
        if digest in seen and not entry.split:
            notes.drop("duplicate", entry.source)
            continue
        seen.add(digest)
        # Editions of a poem differ in spacing and punctuation. They are different documents, but in one split.
        letters = (
            _hash(_NOT_LETTERS.sub("", entry.text).casefold() or entry.text)
            if isinstance(corpus, Records) and not notes.running
            else digest
        )
        document_id = (letters[:4] + digest[4:]).hex()
        yield document_id, Entry(*entry[:3], entry.split or split_of(document_id, corpus))


def _hash(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()[:12]


def _lend(rows: list[Row]) -> list[Row]:
    """Fill a split that the hash left empty with the document nearest to it.

    As the corpus grows, only a new document can be nearer, so trained text is still never held out.
    """
    ids = sorted(document_id for document_id, _ in rows)
    lent: dict[str, Split] = {ids[0]: "test", ids[-1]: "validation"}
    if not any(entry.split == "train" for document_id, entry in rows if document_id not in lent):
        lent[ids[len(ids) // 2]] = "train"
    return [(document_id, entry._replace(split=lent.get(document_id, entry.split))) for document_id, entry in rows]


def _too_small(documents: int, notes: Notes, where: str) -> str:
    drops = "; ".join(f"{reason}: {n:,}, first {notes.first_dropped[reason]}" for reason, n in notes.dropped.items())
    dropped = f" Left out: {drops}." if drops else ""
    if not documents:
        return f"{where} holds no text of the kind that the recipe reads.{dropped} Check the source and the recipe."
    shorter = ", or cut it finer with --set corpus.passage_characters=500" if notes.running else ""
    return (
        f"{where} is too small to split into training, validation and test text: it gives {documents} of the "
        f"{FEWEST_DOCUMENTS} documents needed.{dropped} Add more text{shorter}."
    )
