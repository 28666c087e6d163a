"""Reading a prompt, which may end inside a token.

After `retur`, the text may go on as the token ` return`, or as ` ret`, `ur` and another. Each such way is a branch, and
the predictor says how likely each is.
"""

from dataclasses import dataclass

import numpy as np

from olai.inference.predictors import Predictor
from olai.inference.stream import Positions, State, copy_rows, softmax
from olai.text.tokenizer import BOUNDARY, Tokenizer

_TINY = 1e-30


@dataclass(frozen=True)
class Branch:
    state: State
    last: int
    """Feeding this symbol gives the logits of the next token."""
    owed: str
    """The end of the prompt that is unread. The next token must start with it."""
    allowed: Positions
    """Such tokens."""
    log_reached: float
    """The log-probability of the tokens that it has read since the first branch."""
    log_weight: float
    """That of the whole branch, its next token included."""


class PromptReader:
    """Reads a slice at a time. When it is `ready`, it has its branches."""

    def __init__(self, tokenizer: Tokenizer, predictor: Predictor, text: str, label: int = 0) -> None:
        tokens = tokenizer.encode(text.lower() if tokenizer.kind == "letters" else text)
        symbols = np.append(BOUNDARY, tokenizer.symbols(tokens))
        symbols = symbols[np.flatnonzero(symbols == BOUNDARY)[-1] :]
        self.tokens = len(tokens)
        self.branches: list[Branch] = []
        self._tokenizer, self._predictor = tokenizer, predictor
        self._state = predictor.start(np.array([label], np.int32))
        self._endings = _open_endings(tokenizer, symbols.tolist())
        forks = len(self._endings)
        self._unread, self._last = symbols[:-forks, None], symbols[-forks:].tolist()

    @property
    def ready(self) -> bool:
        return bool(self.branches)

    def read(self, max_symbols: int) -> None:
        self._predictor.read(self._state, self._unread[:max_symbols])
        self._unread = self._unread[max_symbols:]
        if not len(self._unread):
            self.branches = self._branch()

    def _branch(self) -> list[Branch]:
        branches, log_reached = [], 0.0
        for last, following, owed in zip(self._last, self._last[1:], self._endings, strict=False):
            before = copy_rows(self._state, np.zeros(1, np.intp))
            probabilities = softmax(self._predictor.step(self._state, np.array([last], np.int32)))[0]
            if allowed := self._tokenizer.extensions(owed):
                log_weight = log_reached + np.log(probabilities[allowed].sum() + _TINY)
                branches.append(Branch(before, last, owed, np.array(allowed), log_reached, log_weight))
            log_reached += np.log(probabilities[following] + _TINY)
        anything = np.arange(len(self._tokenizer))
        return [*branches, Branch(self._state, self._last[-1], "", anything, log_reached, log_reached)]


def _open_endings(tokenizer: Tokenizer, symbols: list[int]) -> list[str]:
    """The text of the last so many tokens, from the longest that a token could go on from, down to none."""
    endings = [""]
    for piece in (tokenizer.pieces[symbol] for symbol in reversed(symbols[1:])):
        if not piece or len(piece + endings[0]) >= tokenizer.longest:
            break
        endings.insert(0, piece + endings[0])
    while endings[0] and not tokenizer.extensions(endings[0]):
        del endings[0]
    return endings
