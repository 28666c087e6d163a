"""Making a label count in samples, by classifier-free guidance.

What a label says of the next symbol is the difference that it makes to the network's logits. That is added to the
logits of any predictor, so an n-gram, which knows no labels, does not dilute it.
"""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from olai.inference.predictors import Predictor
from olai.inference.stream import Floats, State
from olai.text.tokenizer import Ids

STRENGTH = 2.0  # with 1, a network alone would give just its labelled distribution
_PREFIXES = _LABELLED, _UNLABELLED = "labelled/", "unlabelled/"  # the network's two states, beside the predictor's

Result = TypeVar("Result")


class Steered:
    def __init__(self, predictor: Predictor, network: Predictor) -> None:
        self._predictor, self._network = predictor, network
        self.is_fast = predictor.is_fast

    def start(self, labels: Ids) -> State:
        none = np.zeros_like(labels)
        labelled, unlabelled = self._network.start(labels), self._network.start(none)
        return self._predictor.start(none) | _named(_LABELLED, labelled) | _named(_UNLABELLED, unlabelled)

    def step(self, state: State, symbols: Ids) -> Floats:
        logits = self._predictor.step(state, symbols)
        if state[f"{_LABELLED}label"].any():  # for a row with none, the difference is exactly 0
            labelled, unlabelled = (_within(state, each, self._network.step, symbols) for each in _PREFIXES)
            logits += STRENGTH * (labelled - unlabelled)
        return logits

    def read(self, state: State, symbols: Ids) -> None:
        self._predictor.read(state, symbols)
        for prefix in _PREFIXES if state[f"{_LABELLED}label"].any() else ():
            _within(state, prefix, self._network.read, symbols)

    def probabilities(self, stream: Ids, labels: Ids) -> Floats:
        """Scores are not steered."""
        return self._predictor.probabilities(stream, labels)


def _within(state: State, prefix: str, call: Callable[[State, Ids], Result], symbols: Ids) -> Result:
    own = {name.removeprefix(prefix): values for name, values in state.items() if name.startswith(prefix)}
    result = call(own, symbols)
    state.update(_named(prefix, own))
    return result


def _named(prefix: str, state: State) -> State:
    return {prefix + name: values for name, values in state.items()}
