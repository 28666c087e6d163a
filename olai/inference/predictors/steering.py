"""Making a label count in samples, by classifier-free guidance.

What a label says of the next symbol is the difference that it makes to the network's logits. That is added to the
logits of any predictor, so an n-gram, which knows no labels, does not dilute it.
"""

import numpy as np

from olai.inference.predictors import Predictor
from olai.inference.stream import Floats, State
from olai.text.tokenizer import Ids

STRENGTH = 2.0  # with 1, a network alone would give just its labelled distribution
_LABELLED, _UNLABELLED = "labelled/", "unlabelled/"  # the network's two states, beside the predictor's


class Steered:
    def __init__(self, predictor: Predictor, network: Predictor) -> None:
        self._predictor, self._network = predictor, network
        self.context_symbols, self.is_fast = predictor.context_symbols, predictor.is_fast

    def start(self, labels: Ids) -> State:
        none = np.zeros_like(labels)
        labelled, unlabelled = self._network.start(labels), self._network.start(none)
        return self._predictor.start(none) | _named(_LABELLED, labelled) | _named(_UNLABELLED, unlabelled)

    def step(self, state: State, symbols: Ids) -> Floats:
        logits = self._predictor.step(state, symbols)
        if state[f"{_LABELLED}label"].any():  # for a row with none, the difference is exactly 0
            logits += STRENGTH * (self._step(state, _LABELLED, symbols) - self._step(state, _UNLABELLED, symbols))
        return logits

    def probabilities(self, stream: Ids, labels: Ids) -> Floats:
        """Scores are not steered."""
        return self._predictor.probabilities(stream, labels)

    def _step(self, state: State, prefix: str, symbols: Ids) -> Floats:
        own = {name.removeprefix(prefix): values for name, values in state.items() if name.startswith(prefix)}
        logits = self._network.step(own, symbols)
        state.update(_named(prefix, own))
        return logits


def _named(prefix: str, state: State) -> State:
    return {prefix + name: values for name, values in state.items()}
