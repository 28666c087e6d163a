"""What texts share with the training text, counted in words and marks, so that layout makes no difference."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, repeat

import numpy as np
from numpy.typing import NDArray

from olai.text.normalization import WORD

Numbers = NDArray[np.int64]

_BLOCK_CHARACTERS = 1_000_000
_END, _OTHER = 0, 1  # of a text that is looked for; a training word that none of those texts has


@dataclass(frozen=True)
class Overlap:
    text: str
    words: list[str]
    runs: list[int]
    """For each word, the most words from there on that one training document also has, in that order."""

    def copied(self, min_words: int) -> list[tuple[int, int]]:
        """The start and end, in characters, of runs that are at least so long. They do not overlap."""
        places = [found.span() for found in WORD.finditer(self.text)]
        spans, covered = [], 0
        for at, run in enumerate(self.runs):
            if run >= min_words and at + run > covered:
                spans.append((places[max(at, covered)][0], places[at + run - 1][1]))
                covered = at + run
        return spans


def overlaps(texts: Sequence[str], training: Iterable[str], max_words: float = np.inf) -> list[Overlap]:
    """Exact up to `max_words`. The training text goes by once, a block at a time, so memory does not grow with it."""
    words = [WORD.findall(text) for text in texts]
    ids = {word: number for number, word in enumerate(dict.fromkeys(chain.from_iterable(words)), _OTHER + 1)}
    wanted = np.array([number for own in words for number in (*map(ids.get, own), _END)], np.int64)
    runs = np.zeros(len(wanted), np.int64)
    for block in _blocks(training, ids):
        np.maximum(runs, _runs(wanted, block, len(ids) + 2, max_words), out=runs)
    parts = np.split(runs, np.cumsum([len(own) + 1 for own in words], dtype=np.intp))
    return [Overlap(text, own, part[:-1].tolist()) for text, own, part in zip(texts, words, parts, strict=False)]


def _blocks(documents: Iterable[str], ids: dict[str, int]) -> Iterator[Numbers]:
    block: list[int] = []
    characters = 0
    for document in documents:
        block += map(ids.get, WORD.findall(document), repeat(_OTHER))
        block.append(_OTHER)
        if (characters := characters + len(document)) >= _BLOCK_CHARACTERS:
            yield np.array(block, np.int64)
            block, characters = [], 0
    yield np.array(block, np.int64)


def _runs(wanted: Numbers, held: Numbers, kinds: int, max_words: float) -> Numbers:
    """Grow the n-grams of both sides a word at a time, and keep those that the other side has too."""
    runs = np.zeros(len(wanted), np.int64)
    ours, theirs = np.flatnonzero(wanted != _END), np.flatnonzero(held != _OTHER)  # where they start
    our_grams, their_grams = np.zeros_like(ours), np.zeros_like(theirs)  # equal n-grams have equal numbers
    length = 0
    while len(ours) and len(theirs) and length < max_words:
        known, our_grams = np.unique(our_grams * kinds + wanted[ours + length], return_inverse=True)
        keys = their_grams * kinds + held[theirs + length]
        their_grams = known.searchsorted(keys)
        shared = known.take(their_grams, mode="clip") == keys
        theirs, their_grams = theirs[shared], their_grams[shared]
        shared = np.bincount(their_grams, minlength=len(known))[our_grams] > 0
        ours, our_grams = ours[shared], our_grams[shared]
        length += 1
        runs[ours] = length
    return runs
