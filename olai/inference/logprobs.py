"""The log-probability of each character of a text, and of the likeliest characters in its place.

A token's probability is divided among its characters: each gets the share, of the tokens that start as this one has so
far, of those that go on with it, and the last gets the rest. So they add up to the text's score.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from heapq import nlargest
from typing import NamedTuple

import numpy as np

from olai.inference.predictors import Predictor
from olai.inference.stream import Floats, Positions, one_thread, softmax
from olai.text.tokenizer import BOUNDARY, Tokenizer, utf8

_TINY = float(np.finfo(np.float32).tiny)


class Logprob(NamedTuple):
    text: str
    logprob: float
    top: dict[str, float]
    """The likeliest characters, and this one. An empty one is the end of the document."""


class LogprobReader:
    """Reads one text, a stretch at a time."""

    def __init__(self, tokenizer: Tokenizer, predictor: Predictor, separator: str | None, label: int, top: int) -> None:
        self._tokenizer, self._predictor, self._separator, self._top = tokenizer, predictor, separator, top
        self._label, self._last = np.array([label], np.int32), BOUNDARY
        self._followers = cache(self._find_followers)

    def read(self, text: str) -> list[Logprob]:
        first, *others = text.split(self._separator) if self._separator else [text]
        with one_thread():
            found = [*self._document(first)]
            for document in others:
                found += [*self._ending(self._separator or ""), *self._document(document)]
        return found

    def _document(self, text: str) -> Iterator[Logprob]:
        at, tokens, byte = 0, self._tokenizer.encode(text).tolist()[::-1], self._tokenizer.byte
        while tokens:
            if tokens[-1] >= 0:
                yield from self._divided(token := tokens.pop(), self._step(token))
                at += len(self._tokenizer.pieces[token])
                continue
            steps = [self._step(byte) for _ in utf8(text[at])]  # a character that has no token
            del tokens[-len(steps) :]
            yield self._entry(text[at], sum(_log(each[byte]) - math.log(256) for each in steps), self._masses(steps[0]))
            at += 1

    def _ending(self, separator: str) -> Iterator[Logprob]:
        probabilities = self._step(BOUNDARY)
        yield self._entry(separator[0], _log(probabilities[BOUNDARY]), self._masses(probabilities))
        yield from (Logprob(character, 0.0, {character: 0.0}) for character in separator[1:])

    def _step(self, symbol: int) -> Floats:
        """The distribution of the next symbol, which is then taken to be this one."""
        if self._last == BOUNDARY:
            self._state = self._predictor.start(self._label)
        fed, self._last = np.array([self._last], np.int32), symbol
        probabilities: Floats = softmax(self._predictor.step(self._state, fed))[0]
        return probabilities

    def _divided(self, token: int, probabilities: Floats) -> Iterator[Logprob]:
        piece, log_reached = self._tokenizer.pieces[token], 0.0
        for at, character in enumerate(piece):
            masses = self._masses(probabilities, piece[:at])
            log_left = _log(masses[character] if at + 1 < len(piece) else probabilities[token])
            yield self._entry(character, log_left - log_reached, masses, log_reached)
            log_reached = log_left

    def _entry(self, character: str, logprob: float, masses: dict[str, float], log_reached: float = 0) -> Logprob:
        top = {each: _log(masses[each]) - log_reached for each in nlargest(self._top, masses, masses.__getitem__)}
        return Logprob(character, logprob, top | {character: logprob})

    def _masses(self, probabilities: Floats, begun: str = "") -> dict[str, float]:
        """For each character, the probability of the tokens that go on with it from there."""
        tokens, places, characters = self._followers(begun)
        return dict(zip(characters, np.bincount(places, probabilities[tokens]).tolist(), strict=True))

    def _find_followers(self, begun: str) -> tuple[Positions, Positions, Sequence[str]]:
        """The tokens that go on from there, the place of each one's next character, and those characters."""
        pieces, ending = self._tokenizer.pieces, (self._separator or "")[:1]
        following = {token: pieces[token][len(begun)] for token in self._tokenizer.extensions(begun)}
        following = following if begun else {BOUNDARY: ending} | following
        characters, places = np.unique(np.array([*following.values()], str), return_inverse=True)
        return np.array([*following], np.intp), places, characters.tolist()


def _log(probability: float) -> float:
    return math.log(max(probability, _TINY))
