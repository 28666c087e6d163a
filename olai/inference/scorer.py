"""Scoring: how many bits a predictor spends on a text. Every variant and every interface is measured by this."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from olai.inference.predictors import Predictor
from olai.inference.stream import Positions, join
from olai.inference.texts import Blocks, Part, in_batches, parts_of
from olai.text.normalization import WORD_REST, WORD_START
from olai.text.tokenizer import Ids, Tokenizer, utf8

_SURPRISE = 2  # times the mean bits per character of the text


@dataclass(frozen=True)
class Score:
    bits: float
    bytes: int
    characters: int

    @staticmethod
    def total(scores: Iterable["Score"]) -> "Score":
        bits, size, characters = 0.0, 0, 0
        for score in scores:
            bits, size, characters = bits + score.bits, size + score.bytes, characters + score.characters
        return Score(bits, size, characters)

    @property
    def bits_per_byte(self) -> float:
        return self.bits / max(self.bytes, 1)

    @property
    def bits_per_char(self) -> float:
        return self.bits / max(self.characters, 1)


@dataclass(frozen=True)
class TextScore(Score):
    span: str
    """The most surprising stretch of the text, in whole words."""
    span_start: int
    """In characters of the normalised text."""

    def row(self) -> dict[str, Any]:
        """As every interface lists it."""
        rates = {"bits_per_char": self.bits_per_char, "bits_per_byte": self.bits_per_byte}
        return {"bits": self.bits, **rates, "span": self.span, "span_start": self.span_start}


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
        return Score.total(self.each(texts, labels))


class _PartScore(NamedTuple):
    bits: float
    span: slice
    surprise: float


@dataclass(frozen=True)
class TextScorer:
    """Scores a user's texts. A separator in one is the end of a document. It stops, but does not say that it ends."""

    tokenizer: Tokenizer
    predictor: Predictor
    separator: str | None

    def each(self, texts: Iterable[tuple[Blocks, int]], threads: int = 1) -> Iterator[TextScore]:
        """Each text comes with its label's number."""
        parts = (parts_of(blocks, self.separator, label) for blocks, label in texts)
        bits, size, characters, surprise, span, start = nothing = 0.0, 0, 0, -np.inf, "", 0
        for part, found in in_batches(self._score, parts, threads):
            if found.surprise > surprise:
                surprise, span, start = found.surprise, part.text[found.span], characters + found.span.start
            whole = part.text + part.separator
            bits, size, characters = bits + found.bits, size + len(utf8(whole)), characters + len(whole)
            if part.is_last:
                yield TextScore(bits, size, characters, span, start)
                bits, size, characters, surprise, span, start = nothing

    def _score(self, parts: Sequence[Part]) -> list[_PartScore]:
        encode = self.tokenizer.encode
        own = [encode(part.text) for part in parts]
        read = [np.append(encode(p.context), each) if p.context else each for p, each in zip(parts, own, strict=True)]
        spent = Scorer(self.tokenizer, self.predictor, ends=True).token_bits(read, [part.label for part in parts])
        sizes = np.split(self.tokenizer.character_sizes(np.concatenate(own)), np.cumsum([*map(len, own)])[:-1])
        return [*map(_part_score, parts, spent, sizes)]


def _part_score(part: Part, spent: NDArray[np.float64], sizes: Positions) -> _PartScore:
    """`sizes` are the characters of the text's tokens.

    The span is the run of tokens whose bits most exceed `_SURPRISE` times the mean, or else the nearest token.
    """
    bits, ending = spent[-1 - len(sizes) : -1], spent.item(-1) if part.separator else 0.0
    if not part.text:
        return _PartScore(ending, slice(0), -np.inf)
    excess = bits - _SURPRISE * (total := float(bits.sum())) / len(part.text) * sizes
    after, ends = excess.cumsum(), sizes.cumsum()
    before = after - excess
    gains = after - np.minimum.accumulate(before)
    first = before[: (last := gains.argmax()) + 1].argmin()
    span = _whole_words(part.text, ends.item(first) - max(sizes.item(first), 1), ends.item(last))
    return _PartScore(total + ending, span, gains.item(last))


def _whole_words(text: str, start: int, end: int) -> slice:
    if stripped := text[start:end].strip():
        start = text.index(stripped, start)
        end = start + len(stripped)
    if WORD_REST.fullmatch(text[start]):
        start = WORD_START.match(text, endpos=start).start()
    if WORD_REST.fullmatch(text[end - 1]):
        end = WORD_REST.match(text, end).end()
    return slice(start, end)
