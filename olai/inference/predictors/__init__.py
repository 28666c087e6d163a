"""Predictors give the distribution of the next symbol: a network, an n-gram, or a mixture of them."""

from typing import Protocol

from olai.inference.stream import Floats, State
from olai.text.tokenizer import Ids


class Predictor(Protocol):
    is_fast: bool
    """A step costs so little that the sampler checks for loops only between bursts."""

    def start(self, labels: Ids) -> State:
        """The state before any symbol, with a row for each label; 0 is no label."""

    def step(self, state: State, symbols: Ids) -> Floats:
        """Feed one symbol to each row, changing `state` in place. Returns the logits of the next, (rows, symbols)."""

    def read(self, state: State, symbols: Ids) -> None:
        """As a `step` for each row of `symbols`, (steps, rows), but with no logits, and so several times as fast."""

    def probabilities(self, stream: Ids, labels: Ids) -> Floats:
        """The probability of each symbol of a stream after the first. `labels` has one for each position."""
