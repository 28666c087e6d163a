"""Training fingerprints: hashes of what a bundle and its ancestors trained on.

They can confirm a guess at the text, so those of a private corpus leave the registry only blurred.
"""

import hashlib
from collections.abc import Iterable
from functools import cached_property
from itertools import groupby, pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from olai.inference.stream import Positions, ranges
from olai.text.normalization import fold
from olai.text.tokenizer import utf8

Hashes = NDArray[np.uint64]

SHINGLE_LETTERS = 10
ALIKE = 0.4  # share of a text's rare shingles in one training document that makes it an edit of that document
_MAX_RARE_OWNERS = 5  # a shingle in more documents than this is of a stock phrase or a template, and tells nothing
_MIN_RARE_SHINGLES = 16  # lines of one template share fewer by chance
_BLOCK_CHARACTERS = 120  # running text is checked in blocks of this size
_COPY_EDITS_SHARE, _MAX_COPY_EDITS = 0.1, 30  # the shingles that a copy may lack: three changed letters cost 30
_MAX_SHINGLES = 500_000  # past this, only the lowest hashes are kept, which samples all documents alike
_RECITED_SHINGLES = 40  # with fewer, a text may be a stock phrase
_MIN_SAMPLED_SHINGLES = 3  # a short text has few in a sample, and a large corpus has one or two of them by chance
_BLURRED_BITS = 3  # beyond those that number the hashes, so that 6 to 12% of all texts match one
_BASE = "base/"  # starts the names of a base's arrays
_OWNER_BITS = 24  # a shingle's low bits number the document that holds it
_OWNER = np.uint64((1 << _OWNER_BITS) - 1)


class _Match(NamedTuple):
    """The training document that has the most of a text's shingles."""

    owner: int
    shared: int
    total: int
    left_out: int
    """Shingles that too many documents have. They are in neither count."""


class Fingerprints:
    """Case, spacing and punctuation are ignored throughout."""

    def __init__(self, arrays: dict[str, Hashes]) -> None:
        self.arrays = arrays
        inherited = {name.removeprefix(_BASE): values for name, values in arrays.items() if name.startswith(_BASE)}
        self._base = type(self)(inherited) if inherited else None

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
                # An edit keeps its original's number, or a document that is often edited would pass for stock phrases.
                owner = (parent and parent._original(text)) or len(documents)
                shingles.append(_shingles(letters, ceiling) | np.uint64(owner) & _OWNER)
                size += len(shingles[-1])
            if size > 2 * _MAX_SHINGLES:
                kept, ceiling = _lowest(shingles, ceiling)
                shingles, size = [kept], len(kept)
        kept, ceiling = _lowest(shingles, ceiling)
        return cls(held | {"documents": _sorted(documents), "shingles": kept, "ceiling": ceiling})

    def on_base(self, base: "Fingerprints") -> Self:
        """Both, kept apart. Merged, a small corpus would be sampled as thinly as a large base is."""
        return type(self)(self.arrays | {_BASE + name: values for name, values in base.arrays.items()})

    def blurred(self) -> Self:
        """Hashes of whole documents and passages only, cut so short that a match confirms nothing."""
        if self.is_blurred:
            return self
        hashes = np.concatenate([self.arrays["documents"], self.arrays["passages"]])
        mask = ~(~np.zeros(1, np.uint64) >> np.uint64(len(hashes).bit_length() + _BLURRED_BITS))
        arrays = {"documents": np.sort(hashes & mask), "passages": hashes[:0], "shingles": hashes[:0], "mask": mask}
        own = type(self)(arrays | {"ceiling": ~np.zeros(1, np.uint64)})
        return own.on_base(self._base.blurred()) if self._base else own

    @property
    def is_blurred(self) -> bool:
        return "mask" in self.arrays

    def with_passages(self, passages: Iterable[str]) -> Self:
        """Passages are parts of documents, such as lines or methods, that are also recognised by themselves."""
        hashes = {*self.arrays["passages"].tolist(), *(_hash(_fold(passage)) for passage in passages)}
        return type(self)(self.arrays | {"passages": _sorted(hashes)})

    def has_document(self, text: str) -> bool:
        digest = _hash(_fold(text))
        return any(layer._has("documents", digest) for layer in self._layers)

    def has_passage(self, text: str) -> bool:
        digest = _hash(_fold(text))
        return any(layer._has("passages", digest) for layer in self._layers)

    def resembles(self, text: str) -> bool:
        """Whether the text is a training document, whole, lightly edited or added to."""
        return self.has_document(text) or any(layer._original(text) is not None for layer in self._layers)

    def new_stretches(self, text: str) -> list[str]:
        """What is left of running text without the parts that were trained on, wherever it was cut then."""
        stretches = [] if self.has_document(text) else [text]
        for layer in self._layers:
            stretches = [new for stretch in stretches for new in layer._new_stretches(stretch)]
        return stretches

    def is_copy(self, text: str) -> bool:
        return self.has_document(text) or self.has_passage(text) or self.recites(text)

    def recites(self, text: str) -> bool:
        """Whether the text is a long stretch of one training document, but for a few letters."""
        return any(layer._recites(text) for layer in self._layers)

    def is_new(self, text: str) -> bool:
        """True only if the training documents lack so much of the text that nothing that holds it can be a copy."""
        return all(layer._is_new(text) for layer in self._layers)

    @property
    def _layers(self) -> list[Self]:
        """These and each base's. The methods below look at one layer only."""
        return [self, *(self._base._layers if self._base else ())]

    def _has(self, name: str, digest: int) -> bool:
        return _holds(self.arrays[name], digest & int(self.arrays["mask"][0]) if self.is_blurred else digest)

    def _new_stretches(self, text: str) -> list[str]:
        match = self._match(text, _MAX_RARE_OWNERS)
        if match.shared < min(_MIN_RARE_SHINGLES, ALIKE * match.total):
            return [text]
        count = max(int(len(text) * self._kept_share / _BLOCK_CHARACTERS), 1)
        blocks = [text[start:end] for start, end in pairwise(len(text) * at // count for at in range(count + 1))]
        known = [self._original(block) is not None for block in blocks]
        # A trained stretch may reach a little way into the blocks beside it.
        runs = groupby(range(count), lambda at: any(known[max(at - 1, 0) : at + 2]))
        return ["".join(blocks[at] for at in run) for is_known, run in runs if not is_known]

    def _recites(self, text: str) -> bool:
        _, shared, total, _ = self._match(text)
        edits = min(_COPY_EDITS_SHARE * total, _MAX_COPY_EDITS * self._kept_share)
        return shared >= _RECITED_SHINGLES and total - shared <= edits

    def _is_new(self, text: str) -> bool:
        max_edits = _MAX_COPY_EDITS * self._kept_share
        return len(text) > max_edits and int((self._find(text)[1] == 0).sum()) > max_edits

    @cached_property
    def _kept_share(self) -> float:
        """Of all shingles, which is less than 1 for a large corpus."""
        return int(self.arrays["ceiling"][0]) / 2**64

    @cached_property
    def _sizes(self) -> Positions:
        """How many shingles each training document has, by its number."""
        return np.bincount((self.arrays["shingles"] & _OWNER).astype(np.intp))

    def _original(self, text: str) -> int | None:
        """The number of the training document that the text is an edit of, or holds much of."""
        owner, shared, total, left_out = self._match(text, _MAX_RARE_OWNERS)
        fewest = _MIN_SAMPLED_SHINGLES if self._kept_share < 1 else 1
        if shared < max(fewest, min(_MIN_RARE_SHINGLES, ALIKE * (total + left_out))):
            return None
        return owner if shared >= ALIKE * min(total, max(self._sizes[owner], _RECITED_SHINGLES)) else None

    def _find(self, text: str) -> tuple[Positions, Positions]:
        """For each of the text's shingles, where its owners start and how many they are."""
        wanted, held = _shingles(_fold(text), self.arrays["ceiling"]), self.arrays["shingles"]
        starts = held.searchsorted(wanted)
        return starts, held.searchsorted(wanted | _OWNER, side="right") - starts

    def _match(self, text: str, max_owners: float = np.inf) -> _Match:
        starts, sizes = self._find(text)
        total = int((counted := sizes <= max_owners).sum())
        places = ranges(starts[counted], sizes[counted])[1]
        if not len(places):
            return _Match(0, 0, total, len(sizes) - total)
        owners, counts = np.unique(self.arrays["shingles"][places] & _OWNER, return_counts=True)
        return _Match(int(owners[counts.argmax()]), int(counts.max()), total, len(sizes) - total)


def _fold(text: str) -> str:
    return fold(text, compatibility=True)


def _hash(letters: str) -> int:
    return int.from_bytes(hashlib.blake2b(utf8(letters), digest_size=8).digest())


def _shingles(letters: str, ceiling: Hashes) -> Hashes:
    if len(letters) < SHINGLE_LETTERS and letters.isascii():  # most items of a list, for which the rest is slow
        return ceiling[:0]
    points = np.frombuffer(letters.encode("utf-32-le", "surrogatepass"), np.uint32).astype(np.uint64)
    points = np.repeat(points, 1 + (points >= 0x2E80))  # an ideograph says as much as several letters
    hashes = np.zeros(max(len(points) - SHINGLE_LETTERS + 1, 0), np.uint64)
    for offset in range(SHINGLE_LETTERS):
        hashes = (hashes + points[offset : offset + len(hashes)]) * np.uint64(0x9E3779B97F4A7C15)
    hashes &= ~_OWNER
    return np.unique(hashes[hashes < ceiling])


def _lowest(shingles: list[Hashes], ceiling: Hashes) -> tuple[Hashes, Hashes]:
    merged = np.sort(np.concatenate(shingles))
    merged = merged[np.diff(merged, append=np.uint64(0)) != 0]
    if len(merged) > _MAX_SHINGLES:
        ceiling = merged[[_MAX_SHINGLES]] & ~_OWNER
    return merged[merged < ceiling], ceiling


def _sorted(hashes: set[int]) -> Hashes:
    return np.sort(np.fromiter(hashes, np.uint64))


def _holds(hashes: Hashes, wanted: int) -> bool:
    at = hashes.searchsorted(np.uint64(wanted))
    return bool(at < len(hashes) and hashes[at] == wanted)
