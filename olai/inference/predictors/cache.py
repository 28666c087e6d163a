"""The document cache, a component of mixtures: counts of what the current document has said so far."""

from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from olai.inference.stream import Floats, Positions
from olai.text.tokenizer import BOUNDARY, Ids

LENGTHS = (0, 1, 2, 4, 8)  # of the contexts that are remembered. `score_stream` makes each of two of the one before


class DocumentCache:
    """For each context in the document so far, how often each symbol followed it."""

    def __init__(self) -> None:
        self._counts: dict[tuple[int, ...], dict[int, int]] = {}
        self._recent: tuple[int, ...] = ()
        self._contexts: list[tuple[int, ...]] = []

    def __copy__(self) -> "DocumentCache":
        duplicate = DocumentCache()
        duplicate._counts = {context: followers.copy() for context, followers in self._counts.items()}
        duplicate._recent, duplicate._contexts = self._recent, self._contexts
        return duplicate

    def feed(self, symbol: int) -> list[dict[int, int]]:
        """Returns, for each context length, the counts of what has followed the context that now holds."""
        for context in self._contexts:
            followers = self._counts.setdefault(context, {})
            followers[symbol] = followers.get(symbol, 0) + 1
        recent = self._recent = (symbol, *self._recent[: LENGTHS[-1]])
        self._contexts = [recent[:length] for length in LENGTHS if length <= len(recent)]
        return [self._counts.get(recent[:length], {}) if length <= len(recent) else {} for length in LENGTHS]


class Followers(NamedTuple):
    """The distributions of many contexts, laid end to end. Context `c` is that of row `c // len(LENGTHS)`."""

    contexts: Positions
    symbols: Positions
    probabilities: NDArray[np.float64]


def step(caches: np.ndarray, symbols: Ids) -> tuple[Followers, Floats]:
    """Feed one symbol to each row's cache. Returns what may follow, and the gate features."""
    found = [each for cache, symbol in zip(caches, symbols.tolist(), strict=True) for each in cache.feed(symbol)]
    kinds = np.fromiter(map(len, found), np.intp)
    contexts = np.repeat(np.arange(len(found)), kinds)
    counts = np.fromiter(chain.from_iterable(map(dict.values, found)), np.intp)
    totals = np.bincount(contexts, counts, len(found))
    followers = Followers(contexts, np.fromiter(chain.from_iterable(found), np.intp), counts / totals[contexts])
    return followers, _gate_features(totals.reshape(len(caches), -1), kinds.reshape(len(caches), -1))


def score_stream(stream: Ids) -> tuple[Floats, Floats]:
    """The probability of each symbol after the first, (positions, lengths), and the gate features before it."""
    symbols, following = stream[:-1].astype(np.intp), stream[1:]
    hits, totals, kinds = np.empty((3, len(symbols), len(LENGTHS)), np.float32)
    base = max(len(stream), int(stream.max()) + 1)
    # A context that reaches back to its document's boundary is the only one of its kind, whatever stands before that.
    keys = np.cumsum(symbols == BOUNDARY)
    for column, length in enumerate(LENGTHS):
        contexts = _Groups(keys)
        hits[:, column] = _Groups(contexts.numbers * base + following).earlier()
        totals[:, column], kinds[:, column] = contexts.earlier(), contexts.earlier(hits[:, column] == 0)
        keys = contexts.numbers * base + (np.roll(contexts.numbers, length) if length else symbols)
    return np.divide(hits, np.maximum(totals, 1), dtype=np.float32), _gate_features(totals, kinds)


class _Groups:
    """Positions with equal keys."""

    def __init__(self, keys: Positions) -> None:
        self._order = keys.argsort(kind="stable")
        ordered = keys[self._order]
        is_first = np.append(True, ordered[1:] != ordered[:-1])
        numbers = is_first.cumsum() - 1
        self._firsts = np.flatnonzero(is_first)[numbers]
        self.numbers = self._unsorted(numbers)

    def earlier(self, counted: NDArray[np.bool_] | None = None) -> Positions:
        """For each position, how many of its group come before it: all, or those that are `counted`."""
        before = np.arange(len(self._order)) if counted is None else np.append(0, counted[self._order[:-1]].cumsum())
        return self._unsorted(before - before[self._firsts])

    def _unsorted(self, values: Positions) -> Positions:
        placed = np.empty_like(values)
        placed[self._order] = values
        return placed


def _gate_features(totals: np.ndarray, kinds: np.ndarray) -> Floats:
    """How often each context was seen, then how few symbols followed it: (rows, 2 * lengths). Unseen gives zeros."""
    return np.concatenate([np.log1p(totals), (kinds > 0) / np.maximum(kinds, 1)], axis=1, dtype=np.float32)
