"""A mixture of a network, an n-gram and perhaps a document cache.

At each position a gate, which is a softmax over linear scores, weights the components. Its features say how confident
each component is.
"""

from typing import NamedTuple

import numpy as np

from olai.inference.predictors import cache
from olai.inference.predictors.network import NetworkPredictor
from olai.inference.predictors.ngram import Ngram
from olai.inference.stream import Floats, State, softmax
from olai.text.tokenizer import Ids

_FEATURES_BEFORE_CACHE = 4  # a constant, the network's top probability, and two of the n-gram


class ComponentOutputs(NamedTuple):
    probabilities: Floats  # (positions, components): what each gave to the symbol that came
    gate_features: Floats  # (positions, features)

    def without_cache(self) -> "ComponentOutputs":
        return ComponentOutputs(self.probabilities[:, :2], self.gate_features[:, :_FEATURES_BEFORE_CACHE])


class Mixture:
    is_fast = False

    def __init__(self, network: NetworkPredictor, ngram: Ngram, gate_weights: Floats) -> None:
        self._network, self._ngram = network, ngram
        self._gate_weights = gate_weights  # (features, components)
        self._has_cache = len(gate_weights) > _FEATURES_BEFORE_CACHE

    def start(self, labels: Ids) -> State:
        state = self._network.start(labels) | self._ngram.start(labels)
        return state | {"caches": np.array([cache.DocumentCache() for _ in labels])} if self._has_cache else state

    def step(self, state: State, symbols: Ids) -> Floats:
        from_network = softmax(self._network.step(state, symbols))
        from_ngram, ngram_features = self._ngram.predict(state, symbols)
        features = [np.ones(len(symbols), np.float32), from_network.max(axis=1), ngram_features]
        if self._has_cache:
            followers, cache_features = cache.step(state["caches"], symbols)
            features.append(cache_features)
        weights = component_weights(np.column_stack(features), self._gate_weights)
        mixed: Floats = from_network * weights[:, :1] + from_ngram * weights[:, 1:2]
        if self._has_cache:
            cells = followers.contexts // len(cache.LENGTHS) * mixed.shape[1] + followers.symbols
            added = followers.probabilities * weights[:, 2:].ravel()[followers.contexts]
            np.add.at(mixed.reshape(-1), cells, added.astype(np.float32))
        np.log(mixed, mixed)
        return mixed

    def read(self, state: State, symbols: Ids) -> None:
        self._network.read(state, symbols)
        self._ngram.read(state, symbols)
        for own, column in zip(state["caches"], symbols.T.tolist(), strict=True) if self._has_cache else ():
            for symbol in column:
                own.feed(symbol)

    def probabilities(self, stream: Ids, labels: Ids) -> Floats:
        from_network = self._network.score_stream(stream, labels)
        given, features = component_outputs(from_network, self._ngram, self._has_cache, stream)
        mixed: Floats = (given * component_weights(features, self._gate_weights)).sum(axis=1)
        return mixed


def component_outputs(
    from_network: tuple[Floats, Floats], ngram: Ngram, has_cache: bool, stream: Ids
) -> ComponentOutputs:
    parts = [from_network, ngram.score_stream(stream)]
    given, features = zip(*parts, *([cache.score_stream(stream)] if has_cache else []), strict=True)
    return ComponentOutputs(np.column_stack(given), np.column_stack([np.ones(len(stream) - 1, np.float32), *features]))


def component_weights(features: Floats, gate_weights: Floats) -> Floats:
    """(positions, components). A cache that has not seen the context gets no weight."""
    scores = np.einsum("pf,fc->pc", features, gate_weights)  # not BLAS, whose sums depend on the batch
    is_unseen = features[:, _FEATURES_BEFORE_CACHE : _FEATURES_BEFORE_CACHE + gate_weights.shape[1] - 2] == 0
    scores[:, 2:][is_unseen] = -np.inf
    return softmax(scores)
