"""An interpolated, modified Kneser-Ney n-gram, held as a trie in three flat arrays.

Node 0 is the empty context. Every other node is an n-gram, found by the key `parent * symbols + last symbol`. Nodes are
numbered by length and then by key, so all keys are in one sorted array and a node's children lie side by side.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from olai.inference.stream import Floats, Positions, State, ranges
from olai.text.tokenizer import BOUNDARY, Ids

ABSENT = -1
_MANY_KEYS = 4096
_SLICE_POSITIONS = 1 << 14  # scoring takes some 50 bytes for each position and order


class _Level(NamedTuple):
    """The n-grams of one length."""

    keys: Positions
    counts: Positions  # Kneser-Ney's
    occurrences: Positions


class Ngram:
    is_fast = False

    def __init__(self, arrays: dict[str, NDArray[Any]]) -> None:
        self.arrays = arrays
        self.order, self._symbols = arrays["shape"].tolist()
        self._keys = arrays["keys"]
        self._mass = arrays["mass"]  # the discounted probability of a node, given its parent
        self._spare = arrays["spare"]  # the back-off weight: what a node, as a context, leaves to the next shorter one
        singles = slice(1, self._keys.searchsorted(self._symbols))
        self._unigram = np.zeros(self._symbols, np.float32)
        self._unigram[self._keys[singles]] = self._mass[singles]

    @classmethod
    def count(
        cls,
        stream: Ids,
        symbols: int,
        order: int,
        max_nodes: float = np.inf,
        min_count: int = 1,
        prunes_symbols: bool = False,
    ) -> Self:
        """Once it has `max_nodes`, no longer n-grams are added.

        A run of symbols that occurs fewer than `min_count` times is pruned, and its mass goes to the back-off. A
        single symbol is not, unless `prunes_symbols`.
        """
        levels = list(_levels(stream, symbols, order, max_nodes))
        keys = np.concatenate([[ABSENT], *(level.keys for level in levels)])
        mass, spare = np.zeros(len(keys), np.float32), np.ones(len(keys), np.float32)
        kept = np.concatenate([[True], *(level.occurrences >= min_count for level in levels)])
        if not prunes_symbols:
            kept |= keys < symbols
        first = 1
        for level_keys, counts, _ in levels:
            nodes = slice(first, first := first + len(counts))
            starts, sizes = _runs(parents := level_keys // symbols)
            discounts, totals = np.where(kept[nodes], _discounts(counts), counts), np.add.reduceat(counts, starts)
            mass[nodes] = (counts - discounts) / np.repeat(totals, sizes)
            spare[parents[starts]] = np.add.reduceat(discounts, starts) / totals
        if not kept.all():
            parents, last = np.divmod(keys[kept][1:], symbols)
            keys, mass, spare = (
                np.append(ABSENT, (kept.cumsum() - 1)[parents] * symbols + last),
                mass[kept],
                spare[kept],
            )
        return cls({"shape": np.array([len(levels), symbols]), "keys": keys, "mass": mass, "spare": spare})

    def start(self, labels: Ids) -> State:
        return {"contexts": self._empty_contexts(len(labels))}

    def step(self, state: State, symbols: Ids) -> Floats:
        logits: Floats = np.log(self.predict(state, symbols)[0])
        return logits

    def read(self, state: State, symbols: Ids) -> None:
        contexts = state["contexts"]
        for each in symbols[-self.order :]:
            contexts[:, 1:] = self._child(contexts[:, :-1], each[:, None])

    def probabilities(self, stream: Ids, labels: Ids) -> Floats:
        return self.score_stream(stream)[0]

    def predict(self, state: State, symbols: Ids) -> tuple[Floats, Floats]:
        """Feed one symbol to each row. Returns the next one's distribution, and the mixture's gate features."""
        self.read(state, symbols[None])
        contexts = state["contexts"]
        weights, floor = self._backoff_weights(contexts)
        distributions = weights[:, :1] * self._unigram + floor[:, None]  # every row has the empty context
        rows, lengths = np.nonzero(contexts > 0)
        first_keys = contexts[rows, lengths] * self._symbols
        starts = self._keys.searchsorted(first_keys)
        owners, children = ranges(starts, self._keys.searchsorted(first_keys + self._symbols) - starts)
        cells = self._keys[children] + (rows * self._symbols - first_keys)[owners]
        np.add.at(distributions.reshape(-1), cells, self._mass[children] * weights[rows, lengths][owners])
        return distributions, self._gate_features(contexts)

    def score_stream(self, stream: Ids) -> tuple[Floats, Floats]:
        """The probability of each symbol after the first, and the gate features before it."""
        given, features = np.empty(len(stream) - 1, np.float32), np.empty((len(stream) - 1, 2), np.float32)
        for first in range(0, len(stream) - 1, _SLICE_POSITIONS):
            lead, own = min(first, self.order), slice(first, first + _SLICE_POSITIONS)
            given[own], features[own] = (part[lead:] for part in self._score(stream[first - lead : own.stop + 1]))
        return given, features

    def _score(self, stream: Ids) -> tuple[Floats, Floats]:
        contexts = self._empty_contexts(len(stream) - 1)
        for length in range(1, self.order):
            before = np.append(0 if length == 1 else ABSENT, contexts[:-1, length - 1])
            contexts[:, length] = self._child(before, stream[:-1])
        weights, floor = self._backoff_weights(contexts)
        found = self._child(contexts, stream[1:, None])
        given = np.where(found == ABSENT, 0, self._mass[found] * weights).sum(axis=1) + floor
        return given, self._gate_features(contexts)

    def _empty_contexts(self, rows: int) -> Positions:
        """Each row's context nodes by length, (rows, order)."""
        contexts = np.full((rows, self.order), ABSENT)
        contexts[:, 0] = 0
        return contexts

    def _child(self, parents: Positions, symbols: Ids) -> Positions:
        keys = parents * self._symbols + symbols
        nodes = _search(self._keys, keys)
        return np.where((parents != ABSENT) & (self._keys.take(nodes, mode="clip") == keys), nodes, ABSENT)

    def _backoff_weights(self, contexts: Positions) -> tuple[Floats, Floats]:
        """The weight that longer contexts leave to each one, and what is left for each symbol after all of them."""
        left = np.cumprod(np.where(contexts == ABSENT, 1, self._spare[contexts])[:, ::-1], axis=1)[:, ::-1]
        return np.column_stack([left[:, 1:], np.ones(len(left), np.float32)]), left[:, 0] / self._symbols

    def _gate_features(self, contexts: Positions) -> Floats:
        """How long the longest known context is, and how much it keeps for itself: (rows, 2)."""
        known = (contexts != ABSENT) & (self._spare[contexts] < 1)
        depth = (known * np.arange(self.order)).max(axis=1)
        kept = 1 - self._spare[contexts[np.arange(len(contexts)), depth]]
        return np.column_stack([depth / self.order, kept]).astype(np.float32)


def _search(ordered: Positions, wanted: Positions) -> Positions:
    """Many keys are looked for in order, which spares most of the trips to memory."""
    if wanted.size < _MANY_KEYS:
        return ordered.searchsorted(wanted)
    order, places = wanted.argsort(axis=None), np.empty(wanted.size, np.intp)
    places[order] = ordered.searchsorted(wanted.take(order))
    return places.reshape(wanted.shape)


def _levels(stream: Ids, symbols: int, order: int, max_nodes: float) -> Iterator[_Level]:
    """No n-gram has a boundary inside it."""
    ranks = np.full(len(stream), ABSENT, np.int32)  # among its length, of the n-gram that ends at each position
    keys, counts, _ = _count_keys(stream.astype(np.int64), np.arange(len(stream)), ranks)
    first = 1  # this length's first node
    for length in range(2, order + 1):
        ends = 1 + np.flatnonzero((ranks[:-1] != ABSENT) & ((stream[:-1] != BOUNDARY) | (length == 2)))
        if not len(ends) or first + len(keys) > max_nodes or 2 * len(keys) * symbols * len(stream) >= 2**63:
            break
        longer, raw, suffixes = _count_keys(ranks[ends - 1].astype(np.int64) * symbols + stream[ends], ends, ranks)
        # A shorter n-gram counts the symbols that it follows; one that opens a document follows none.
        predecessors = np.bincount(suffixes, minlength=len(keys))
        yield _Level(keys, np.where(predecessors > 0, predecessors, counts), counts)
        keys, counts, first = longer + first * symbols, raw, first + len(keys)
    yield _Level(keys, counts, counts)


def _count_keys(keys: Positions, ends: Positions, ranks: Ids) -> tuple[Positions, Positions, Ids]:
    """The distinct keys, their counts, and the old rank at an end of each. `keys` is used up, and `ranks` renewed.

    Each key carries its position in its low bits, since sorting values is many times quicker than sorting indices.
    """
    bits = len(ranks).bit_length()
    keys <<= bits
    keys |= ends
    keys.sort()
    ends = keys & ((1 << bits) - 1)
    keys >>= bits
    starts, counts = _runs(keys)
    old = ranks[ends[starts]]
    ranks.fill(ABSENT)
    ranks[ends] = np.repeat(np.arange(len(starts), dtype=np.int32), counts)
    return keys[starts], counts, old


def _runs(ordered: Positions) -> tuple[Positions, Positions]:
    """The start and length of each run of equal values."""
    starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
    return starts, np.diff(starts, append=len(ordered))


def _discounts(counts: Positions) -> NDArray[np.float64]:
    """Chen and Goodman's discounts for counts of 1, 2 and more, kept in range where the text is too small for them."""
    seen = np.bincount(np.minimum(counts, 5), minlength=6)[1:5] + 1
    rank = np.arange(1, 4)
    estimates = rank - (rank + 1) * seen[0] / (seen[0] + 2 * seen[1]) * seen[1:] / seen[:-1]
    discounts: NDArray[np.float64] = np.clip(estimates, 0.1, 0.95 * rank)[np.minimum(counts, 3) - 1]
    return discounts
