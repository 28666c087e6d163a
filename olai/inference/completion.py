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
_MAX_WORD = 24
_CONTEXT_CHARACTERS = 2000


@dataclass(frozen=True)
class Candidate:
    text: str
    """For a next token, "" is the end of the document."""
    probability: float


@dataclass(frozen=True)
class Completion:
    candidates: list[Candidate]
    words: list[Candidate]


def complete(tokenizer: Tokenizer, predictor: Predictor, prefix: str, top: int) -> Completion:
    prefix = (prefix.lower() if tokenizer.kind == "letters" else prefix)[-_CONTEXT_CHARACTERS:]
    reader = PromptReader(tokenizer, predictor, prefix)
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
    begun = _WORD_END.search(prefix)[0]
    return Completion(_likeliest(found, top), _words(tokenizer.pieces, predictor, state, joint, texts, begun, top))


def _words(
    pieces: Sequence[str],
    predictor: Predictor,
    state: State,
    joint: np.ndarray,
    texts: Sequence[Sequence[str]],
    begun: str,
    top: int,
) -> list[Candidate]:
    """A beam search for the ends of a begun word. For each row and token, `texts` has what that adds to the word."""
    beam, found = [begun] * len(texts), defaultdict[str, float](float)
    roles, later_roles = np.array([_roles(each) for each in texts]), _roles(pieces)[None]
    for _ in range(_MAX_WORD):
        for word, weight in zip(beam, (joint * roles[:, 1]).sum(axis=1).tolist(), strict=True):
            found[word] += weight
        growing = (joint * roles[:, 0]).ravel()
        best = np.argsort(-growing)[: 3 * top]
        weights = growing[best]
        if not weights[0] or sum(weight >= weights[0] for word, weight in found.items() if word) >= top:
            break  # no longer word can still get into the list
        rows, symbols = np.divmod(best, len(pieces))
        beam = [beam[row] + texts[row][symbol] for row, symbol in zip(rows, symbols, strict=True)]
        state, texts, roles = copy_rows(state, rows), [pieces] * len(rows), later_roles
        joint = softmax(predictor.step(state, symbols.astype(np.int32))) * weights[:, None]
    return _likeliest({word: weight for word, weight in found.items() if word and weight}, top)


def _roles(texts: Sequence[str]) -> np.ndarray:
    """(2, symbols): whether each token is all within a word, and whether it ends one."""
    within = [bool(text and _WORD_END.fullmatch(text)) for text in texts]
    ends = [not _WORD_END.fullmatch(text[0]) if text else token == BOUNDARY for token, text in enumerate(texts)]
    return np.array([within, ends])


def _likeliest(probabilities: dict[str, float], top: int) -> list[Candidate]:
    return [Candidate(*item) for item in sorted(probabilities.items(), key=lambda item: -item[1])[:top]]
