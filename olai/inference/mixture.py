"""A network mixed with an n-gram, and perhaps a cache. How far each is trusted depends on how sure each seems."""

from typing import NamedTuple

import numpy as np

from olai.inference import cache
from olai.inference.blas import one_thread
from olai.inference.network import Carried, Windowed
from olai.inference.ngram import Ngram
from olai.inference.stream import Floats, State, softmax
from olai.text.tokenizer import Ids

_SIGNS_BEFORE_CACHE = 4  # a constant, the network's top probability, and two of the n-gram


class Opinions(NamedTuple):
    probabilities: Floats  # (positions, partners): what each gave to the symbol that came
    signs: Floats  # (positions, signs)


class Mixture:
    def __init__(self, network: Carried | Windowed, ngram: Ngram, trust: Floats) -> None:
        self.network = network
        self.ngram = ngram
        self.trust = trust  # (signs, partners)
        self._cached = len(trust) > _SIGNS_BEFORE_CACHE

    def start(self, labels: Ids) -> State:
        state = self.network.start(labels) | {"contexts": self.ngram.start(len(labels))}
        return state | {"caches": np.array([cache.DocumentCache() for _ in labels])} if self._cached else state

    def step(self, state: State, symbols: Ids) -> Floats:
        from_network = softmax(self.network.step(state, symbols))
        from_ngram, ngram_signs = self.ngram.step(state["contexts"], symbols)
        signs = [np.ones(len(symbols), np.float32), from_network.max(axis=1), ngram_signs]
        if self._cached:
            followers, cache_signs = cache.step(state["caches"], symbols)
            signs.append(cache_signs)
        weights = shares(np.column_stack(signs), self.trust)
        mixed: Floats = from_network * weights[:, :1] + from_ngram * weights[:, 1:2]
        if self._cached:
            cells = followers.contexts // len(cache.LENGTHS) * mixed.shape[1] + followers.symbols
            added = followers.probabilities * weights[:, 2:].ravel()[followers.contexts]
            np.add.at(mixed.reshape(-1), cells, added.astype(np.float32))
        np.log(mixed, mixed)
        return mixed

    def probabilities(self, stream: Ids, labels: Ids) -> Floats:
        given, signs = opinions(self.network, self.ngram, self._cached, stream, labels)
        mixed: Floats = (given * shares(signs, self.trust)).sum(axis=1)
        return mixed


def network_opinion(network: Carried | Windowed, stream: Ids, labels: Ids) -> tuple[Floats, Floats]:
    """For each symbol after the first, its probability and that of the likeliest one."""
    given, top = np.empty((2, len(stream) - 1), np.float32)
    with one_thread():
        for positions, logits in network.sweep(stream, labels):
            distributions = softmax(logits)
            given[positions] = distributions[np.arange(len(positions)), stream[positions + 1]]
            top[positions] = distributions.max(axis=1)
    return given, top


def opinions(network: Carried | Windowed, ngram: Ngram, cached: bool, stream: Ids, labels: Ids) -> Opinions:
    parts = [network_opinion(network, stream, labels), ngram.sweep(stream), *([cache.sweep(stream)] if cached else [])]
    given, signs = zip(*parts, strict=True)
    return Opinions(np.column_stack(given), np.column_stack([np.ones(len(stream) - 1, np.float32), *signs]))


def shares(signs: Floats, trust: Floats) -> Floats:
    """Each partner's weight at each position. A cache that has not seen the context gets none."""
    scores = np.einsum("ps,sk->pk", signs, trust)  # not BLAS, whose sums depend on the batch
    scores[:, 2:][signs[:, _SIGNS_BEFORE_CACHE : _SIGNS_BEFORE_CACHE + trust.shape[1] - 2] == 0] = -np.inf
    return softmax(scores)
