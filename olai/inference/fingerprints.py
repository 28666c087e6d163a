"""Training fingerprints: hashes of what a bundle and its ancestors trained on. They can confirm a guess at the text."""

import hashlib
from collections.abc import Iterable
from typing import Self

import numpy as np
from numpy.typing import NDArray

from olai.inference.stream import Positions, ranges
from olai.text.normalization import fold
from olai.text.tokenizer import utf8

Hashes = NDArray[np.uint64]

SHINGLE_LETTERS = 10
ALIKE = 0.4  # share of a text's shingles in one training document that makes it an edit of that document
_MAX_SHINGLES = 500_000  # past this, only the lowest hashes are kept, which samples all documents alike
_RECITED_SHINGLES = 40  # with fewer, a text may be a stock phrase
_OWNER_BITS = 24  # a shingle's low bits number the document that holds it
_OWNER = np.uint64((1 << _OWNER_BITS) - 1)


class Fingerprints:
    """Case, spacing and punctuation are ignored throughout."""

    def __init__(self, arrays: dict[str, Hashes]) -> None:
        self.arrays = arrays

    @classmethod
    def of(cls, texts: Iterable[str], parent: Self | None = None) -> Self:
        nothing = np.empty(0, np.uint64)
        held = parent.arrays if parent else dict.fromkeys(("documents", "passages", "shingles"), nothing)
        ceiling = held["ceiling"] if parent else ~np.zeros(1, np.uint64)
        documents = set(held["documents"].tolist())
        shingles, size = [held["shingles"]], len(held["shingles"])
        for text in texts:
            if (digest := _hash(letters := _fold(text))) in documents:
                continue
            documents.add(digest)
            if len(letters) >= SHINGLE_LETTERS:
                shingles.append(_shingles(letters, ceiling) | np.uint64(len(documents)) & _OWNER)
                size += len(shingles[-1])
            if size > 2 * _MAX_SHINGLES:
                kept, ceiling = _lowest(shingles, ceiling)
                shingles, size = [kept], len(kept)
        kept, ceiling = _lowest(shingles, ceiling)
        return cls(
            {"documents": _sorted(documents), "passages": held["passages"], "shingles": kept, "ceiling": ceiling}
        )

    def with_passages(self, passages: Iterable[str]) -> Self:
        """Passages are parts of documents, such as lines or methods, that are also recognised by themselves."""
        hashes = {*self.arrays["passages"].tolist(), *(_hash(_fold(passage)) for passage in passages)}
        return type(self)(self.arrays | {"passages": _sorted(hashes)})

    def has_document(self, text: str) -> bool:
        return _holds(self.arrays["documents"], _hash(_fold(text)))

    def has_passage(self, text: str) -> bool:
        return _holds(self.arrays["passages"], _hash(_fold(text)))

    def resembles(self, text: str) -> bool:
        """Whether the text was trained on, whole or lightly edited, even if it was cut at other places then."""
        if self.has_document(text):
            return True
        shared, total = self._most_shared(text)
        return shared > 0 and shared >= ALIKE * total

    def is_copy(self, text: str) -> bool:
        """Whether the text is a training document, a passage of one, or a long stretch of one."""
        if self.has_document(text) or self.has_passage(text):
            return True
        shared, total = self._most_shared(text)
        return shared == total >= _RECITED_SHINGLES

    def is_new(self, text: str) -> bool:
        """True only if no training document holds the text, so that nothing that holds it can be a copy."""
        return not self._find(text)[1].all()

    def _find(self, text: str) -> tuple[Positions, Positions]:
        """For each of the text's shingles, where its owners start and how many they are."""
        wanted, held = _shingles(_fold(text), self.arrays["ceiling"]), self.arrays["shingles"]
        starts = held.searchsorted(wanted)
        return starts, held.searchsorted(wanted | _OWNER, side="right") - starts

    def _most_shared(self, text: str) -> tuple[int, int]:
        """The most shingles that the text shares with one training document, and how many it has."""
        starts, sizes = self._find(text)
        owners = self.arrays["shingles"][ranges(starts, sizes)[1]] & _OWNER
        return int(np.unique(owners, return_counts=True)[1].max(initial=0)), len(starts)


def _fold(text: str) -> str:
    return fold(text, compatibility=True)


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
    if len(merged) > _MAX_SHINGLES:
        ceiling = merged[[_MAX_SHINGLES]] & ~_OWNER
    return merged[merged < ceiling], ceiling


def _sorted(hashes: set[int]) -> Hashes:
    return np.sort(np.fromiter(hashes, np.uint64))


def _holds(hashes: Hashes, wanted: int) -> bool:
    at = hashes.searchsorted(np.uint64(wanted))
    return bool(at < len(hashes) and hashes[at] == wanted)
