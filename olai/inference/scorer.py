"""Scoring: how many bits a predictor spends on a text. Every variant and every interface is measured by this."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from olai.inference.predictors import Predictor
from olai.inference.stream import join
from olai.text.tokenizer import Ids, Tokenizer, utf8


@dataclass(frozen=True)
class Score:
    bits: float
    bytes: int
    characters: int

    @property
    def bits_per_byte(self) -> float:
        return self.bits / self.bytes

    @property
    def bits_per_char(self) -> float:
        return self.bits / self.characters


@dataclass(frozen=True)
class Scorer:
    """Every document starts cold. With `ends`, its end is predicted too, and counts as one character and byte."""

    tokenizer: Tokenizer
    predictor: Predictor
    ends: bool

    def token_bits(self, documents: Sequence[Ids], labels: Sequence[int] | None = None) -> list[NDArray[np.float64]]:
        """For each document, the bits spent on each token and then, with `ends`, on its end."""
        tokens = join(documents)
        sizes = [len(document) + 1 for document in documents]
        by_position = np.repeat(np.array([*(labels or [0] * len(documents)), 0], np.int32), [*sizes, 1])
        probabilities = self.predictor.probabilities(self.tokenizer.symbols(tokens), by_position)
        bits = -np.log2(np.maximum(probabilities, np.finfo(np.float32).tiny), dtype=np.float64) + 8 * (tokens[1:] < 0)
        return [part if self.ends else part[:-1] for part in np.split(bits, np.cumsum(sizes)[:-1])]

    def each(self, texts: Sequence[str], labels: Sequence[int] | None = None) -> list[Score]:
        spent = self.token_bits([self.tokenizer.encode(text) for text in texts], labels)
        return [
            Score(float(bits.sum()), len(utf8(text)) + self.ends, len(text) + self.ends)
            for text, bits in zip(texts, spent, strict=True)
        ]

    def total(self, texts: Sequence[str], labels: Sequence[int] | None = None) -> Score:
        scores = self.each(texts, labels)
        return Score(sum(s.bits for s in scores), sum(s.bytes for s in scores), sum(s.characters for s in scores))
