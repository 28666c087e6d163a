"""The likeliest next tokens, and for a model of letters or characters the likeliest whole words."""

from dataclasses import dataclass

import numpy as np
import regex

from olai.inference.job import PromptReader
from olai.inference.predictors import Predictor
from olai.inference.stream import Floats, State, copy_rows, softmax
from olai.text.tokenizer import BOUNDARY, BY_LETTER, Tokenizer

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
    logits = predictor.step(reader.state, np.array([reader.last], np.int32))
    probabilities, spaced = softmax(logits)[0], reader.owes_space
    texts = {token: piece for token, piece in enumerate(tokenizer.pieces) if piece or token == BOUNDARY}
    if spaced and (after_space := {token: piece[1:] for token, piece in texts.items() if piece[:1] == " " != piece}):
        texts = after_space
        probabilities /= probabilities[list(texts)].sum()
    likeliest = sorted(texts, key=lambda token: -probabilities[token])[:top]
    candidates = [Candidate(texts[token], float(probabilities[token])) for token in likeliest]
    words = _words(tokenizer, predictor, reader.state, logits, prefix, top) if tokenizer.kind in BY_LETTER else []
    return Completion(candidates, words)


def _words(
    tokenizer: Tokenizer, predictor: Predictor, state: State, logits: Floats, prefix: str, top: int
) -> list[Candidate]:
    """A beam search for the ends of the word that the prefix has begun."""
    in_word = np.array([bool(piece and _WORD_END.fullmatch(piece)) for piece in tokenizer.pieces])
    ends_word = ~in_word & np.array([bool(piece) or token == BOUNDARY for token, piece in enumerate(tokenizer.pieces)])
    beam, weights, found = [_WORD_END.search(prefix)[0]], np.ones(1), dict[str, float]()
    for _ in range(_MAX_WORD):
        joint = softmax(logits) * weights[:, None]
        found |= {word: float(weight) for word, weight in zip(beam, joint @ ends_word, strict=True) if word}
        growing = (joint * in_word).ravel()
        best = np.argsort(-growing)[: 3 * top]
        weights = growing[best]
        if sum(weight >= weights[0] for weight in found.values()) >= top:
            break  # no longer word can still get into the list
        rows, symbols = np.divmod(best, len(tokenizer))
        beam = [beam[row] + tokenizer.pieces[symbol] for row, symbol in zip(rows, symbols, strict=True)]
        state = copy_rows(state, rows)
        logits = predictor.step(state, symbols.astype(np.int32))
    return [Candidate(word, found[word]) for word in sorted(found, key=lambda word: -found[word])[:top] if found[word]]
