"""The likeliest next tokens, and the likeliest whole words."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import regex

from olai.inference.predictors import Predictor
from olai.inference.prompt import PromptReader
from olai.inference.stream import State, copy_rows, join_rows, softmax
from olai.text.tokenizer import BOUNDARY, Tokenizer

_WORD_END = regex.compile(r"(?r)[\p{L}\p{M}]*\Z")
_NAME_END = regex.compile(r"(?r)[\p{L}\p{M}\p{N}_]*\Z")  # of a word of code
_MAX_WORD = 24
_CONTEXT_CHARACTERS = 2000
_CODE_CONTEXT_CHARACTERS = 20_000  # a name may have been declared far above


@dataclass(frozen=True)
class Candidate:
    text: str
    """For a next token, "" is the end of the document."""
    probability: float


@dataclass(frozen=True)
class Completion:
    candidates: list[Candidate]
    words: list[Candidate]


def complete(
    tokenizer: Tokenizer, predictor: Predictor, prefix: str, top: int, label: int, is_code: bool
) -> Completion:
    prefix = (prefix.lower() if tokenizer.kind == "letters" else prefix)[
        -(_CODE_CONTEXT_CHARACTERS if is_code else _CONTEXT_CHARACTERS) :
    ]
    reader = PromptReader(tokenizer, predictor, prefix, label)
    reader.read(reader.tokens)
    branches = reader.branches
    state = join_rows([branch.state for branch in branches])
    probabilities = softmax(predictor.step(state, np.array([branch.last for branch in branches], np.int32)))
    total = np.logaddexp.reduce([branch.log_weight for branch in branches])
    joint = np.zeros(probabilities.shape)  # (branches, symbols)
    texts = [[piece.removeprefix(branch.owed) for piece in tokenizer.pieces] for branch in branches]
    found: dict[str, float] = defaultdict(float)
    for row, branch in enumerate(branches):
        joint[row, branch.allowed] = probabilities[row, branch.allowed] * np.exp(branch.log_reached - total)
        for token in branch.allowed.tolist():
            if tokenizer.pieces[token] or token == BOUNDARY:
                found[texts[row][token]] += joint.item(row, token)
    words = _WordSearch(tokenizer.pieces, predictor, _NAME_END if is_code else _WORD_END)
    return Completion(_likeliest(found, top), words.after(prefix, state, joint, texts, top))


@dataclass(frozen=True)
class _WordSearch:
    """A beam search for the ends of a begun word."""

    pieces: Sequence[str]
    predictor: Predictor
    word_end: regex.Pattern

    def after(
        self, prefix: str, state: State, joint: np.ndarray, texts: Sequence[Sequence[str]], top: int
    ) -> list[Candidate]:
        """For each row and token, `texts` has what that adds to the word."""
        beam, found = [self.word_end.search(prefix)[0]] * len(texts), defaultdict[str, float](float)
        roles, later_roles = np.array([self._roles(each) for each in texts]), self._roles(self.pieces)[None]
        for _ in range(_MAX_WORD):
            for word, weight in zip(beam, (joint * roles[:, 1]).sum(axis=1).tolist(), strict=True):
                found[word] += weight
            growing = (joint * roles[:, 0]).ravel()
            best = np.argsort(-growing)[: 3 * top]
            weights = growing[best]
            if not weights[0] or sum(weight >= weights[0] for word, weight in found.items() if word) >= top:
                break  # no longer word can still get into the list
            rows, symbols = np.divmod(best, len(self.pieces))
            beam = [beam[row] + texts[row][symbol] for row, symbol in zip(rows, symbols, strict=True)]
            state, texts, roles = copy_rows(state, rows), [self.pieces] * len(rows), later_roles
            joint = softmax(self.predictor.step(state, symbols.astype(np.int32))) * weights[:, None]
        return _likeliest({word: weight for word, weight in found.items() if word and weight}, top)

    def _roles(self, texts: Sequence[str]) -> np.ndarray:
        """(2, symbols): whether each token is all within a word, and whether it ends one."""
        within = [bool(text and self.word_end.fullmatch(text)) for text in texts]
        ends = [not self.word_end.fullmatch(text[0]) if text else token == BOUNDARY for token, text in enumerate(texts)]
        return np.array([within, ends])


def _likeliest(probabilities: dict[str, float], top: int) -> list[Candidate]:
    return [Candidate(*item) for item in sorted(probabilities.items(), key=lambda item: -item[1])[:top]]
