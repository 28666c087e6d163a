"""What a bundle and its ancestors trained on, as hashes from which the text cannot be read back."""

import hashlib
import unicodedata
from collections.abc import Iterable
from typing import Self

import numpy as np
import regex
from numpy.typing import NDArray

from olai.inference.ngram import ranges
from olai.text.tokenizer import utf8

Hashes = NDArray[np.uint64]

SHINGLE_LETTERS = 10
ALIKE = 0.4  # share of a text's shingles in one training document that makes it an edit of that document
_MOST_SHINGLES = 500_000  # past this, only the lowest hashes are kept, which samples all documents alike
_LONGEST_WITH_LINES = 2000  # characters; longer documents are not remembered line by line
_OWNER_BITS = 24  # a shingle's low bits number the document that holds it
_OWNER = np.uint64((1 << _OWNER_BITS) - 1)
_NOT_LETTERS = regex.compile(r"[^\p{L}\p{M}\p{N}]+")


class Memory:
    """Case, spacing and punctuation are ignored throughout."""

    def __init__(self, arrays: dict[str, Hashes]) -> None:
        self.arrays = arrays

    @classmethod
    def of(cls, texts: Iterable[str], parent: Self | None = None) -> Self:
        nothing = np.empty(0, np.uint64)
        held = parent.arrays if parent else dict.fromkeys(("documents", "lines", "shingles"), nothing)
        ceiling = held["ceiling"] if parent else ~np.zeros(1, np.uint64)
        documents, lines = set(held["documents"].tolist()), set(held["lines"].tolist())
        shingles, size = [held["shingles"]], len(held["shingles"])
        for text in texts:
            if (digest := _hash(letters := _fold(text))) in documents:
                continue
            documents.add(digest)
            if len(text) <= _LONGEST_WITH_LINES:
                lines.update(_hash(_fold(line)) for line in text.splitlines())
            if len(letters) >= SHINGLE_LETTERS:
                shingles.append(_shingles(letters, ceiling) | np.uint64(len(documents)) & _OWNER)
                size += len(shingles[-1])
            if size > 2 * _MOST_SHINGLES:
                kept, ceiling = _lowest(shingles, ceiling)
                shingles, size = [kept], len(kept)
        kept, ceiling = _lowest(shingles, ceiling)
        return cls({"documents": _sorted(documents), "lines": _sorted(lines), "shingles": kept, "ceiling": ceiling})

    def has_document(self, text: str) -> bool:
        return _holds(self.arrays["documents"], _hash(_fold(text)))

    def has_line(self, line: str) -> bool:
        return _holds(self.arrays["lines"], _hash(_fold(line)))

    def resembles(self, text: str) -> bool:
        """Whether the text was trained on, whole or lightly edited, even if it was cut at other places then."""
        if self.has_document(text):
            return True
        wanted, held = _shingles(_fold(text), self.arrays["ceiling"]), self.arrays["shingles"]
        starts = held.searchsorted(wanted)
        _, found = ranges(starts, held.searchsorted(wanted | _OWNER, side="right") - starts)
        hits = np.unique(held[found] & _OWNER, return_counts=True)[1]
        return bool(len(hits) and hits.max() >= ALIKE * len(wanted))


def _fold(text: str) -> str:
    return str(_NOT_LETTERS.sub("", unicodedata.normalize("NFKC", text).casefold()) or text)


def _hash(letters: str) -> int:
    return int.from_bytes(hashlib.blake2b(utf8(letters), digest_size=8).digest())


def _shingles(letters: str, ceiling: Hashes) -> Hashes:
    points = np.frombuffer(letters.encode("utf-32-le", "surrogatepass"), np.uint32).astype(np.uint64)
    points = np.repeat(points, 1 + (points >= 0x2E80))  # an ideograph says as much as several letters
    hashes = np.zeros(max(len(points) - SHINGLE_LETTERS + 1, 0), np.uint64)
    for offset in range(SHINGLE_LETTERS):
        hashes = (hashes + points[offset : offset + len(hashes)]) * np.uint64(0x9E3779B97F4A7C15)
    hashes &= ~_OWNER
    return np.unique(hashes[hashes < ceiling])


def _lowest(shingles: list[Hashes], ceiling: Hashes) -> tuple[Hashes, Hashes]:
    merged = np.sort(np.concatenate(shingles))
    if len(merged) > _MOST_SHINGLES:
        ceiling = merged[[_MOST_SHINGLES]] & ~_OWNER
    return merged[merged < ceiling], ceiling


def _sorted(hashes: set[int]) -> Hashes:
    return np.sort(np.fromiter(hashes, np.uint64))


def _holds(hashes: Hashes, wanted: int) -> bool:
    at = hashes.searchsorted(np.uint64(wanted))
    return bool(at < len(hashes) and hashes[at] == wanted)
