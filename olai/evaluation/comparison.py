"""Whether one bundle predicts a text better than another, by a paired sign-flip test over blocks of that text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np
from numpy.typing import NDArray

from olai.evaluation import accuracy
from olai.inference.bundle import Bundle
from olai.inference.scorer import Scorer
from olai.text.tokenizer import utf8

# Few blocks, since neighbouring text is alike: the longer a block is, the less it has in common with the next.
BLOCKS = 12
# Blocks are still not quite independent, nor their gains symmetric, so the test allows fewer errors than it states.
# The `gate` benchmark measures the rate.
_STRICTNESS = 2

Losses = NDArray[np.float64]  # the loss so far after each byte or example, starting from 0


@dataclass(frozen=True)
class Comparison:
    """Losses are per byte, or per example. A `margin` is a share of the rival's loss."""

    own_blocks: NDArray[np.float64]
    rival_blocks: NDArray[np.float64]
    size: int

    @classmethod
    def of(cls, own: Losses, rival: Losses, sizes: Sequence[int] | None = None) -> Self:
        """Given the documents' `sizes`, no document is cut: a version may be better at all of one file by chance."""
        cuts = np.cumsum([0, *sizes]) if sizes else np.arange(len(own))
        edges = cuts[np.linspace(0, len(cuts) - 1, BLOCKS + 1).round().astype(np.intp)]
        return cls(np.diff(own[edges]), np.diff(rival[edges]), len(own) - 1)

    @property
    def own(self) -> float:
        return float(self.own_blocks.sum() / self.size)

    @property
    def rival(self) -> float:
        return float(self.rival_blocks.sum() / self.size)

    def is_within(self, margin: float) -> bool:
        """Whether the measured loss is at most so much above the rival's."""
        return self.own <= self.rival * (1 + margin)

    def is_better(self, confidence: float) -> bool:
        return _is_beyond_luck(self.rival_blocks - self.own_blocks, confidence)

    def is_worse(self, confidence: float, margin: float = 0) -> bool:
        return _is_beyond_luck(self.own_blocks - self.rival_blocks * (1 + margin), confidence)


def compare(own: Bundle, rival: Bundle, texts: Sequence[str], running: bool) -> Comparison:
    """By errors if both were trained for accuracy, and otherwise by bits."""
    if by_accuracy(own, rival):
        own_errors, rival_errors = (np.append(0.0, accuracy.ranks(each.scorer, texts) > 0) for each in (own, rival))
        return Comparison.of(own_errors.cumsum(), rival_errors.cumsum())
    ends = not (running or own.manifest.running or rival.manifest.running)
    own_bits, rival_bits = (cumulative_bits(replace(each.scorer, ends=ends), texts) for each in (own, rival))
    return Comparison.of(own_bits, rival_bits, None if running else [len(utf8(text)) + ends for text in texts])


def by_accuracy(*bundles: Bundle) -> bool:
    return all(bundle.manifest.recipe.objective == "accuracy" for bundle in bundles)


def cumulative_bits(scorer: Scorer, texts: Sequence[str]) -> Losses:
    """A token's bits are spread evenly over its bytes, so that tokenizers compare. An end counts as a byte."""
    documents = [scorer.tokenizer.encode(text) for text in texts]
    end = np.ones(int(scorer.ends), np.intp)
    sizes = np.concatenate([part for tokens in documents for part in (scorer.tokenizer.byte_sizes(tokens), end)])
    return np.append(0.0, np.repeat(np.concatenate(scorer.token_bits(documents)) / sizes, sizes).cumsum())


def _is_beyond_luck(gains: NDArray[np.float64], confidence: float) -> bool:
    """Between equals, each block's gain could as well have been a loss. Few of those cases may sum to as much."""
    return bool(np.mean(_flips() @ gains <= 0) <= (1 - confidence) / _STRICTNESS)


@cache
def _flips() -> NDArray[np.float64]:
    """Every subset of the blocks. Flipping one leaves the sum no lower if its gains sum to 0 or less."""
    return (np.arange(2**BLOCKS)[:, None] >> np.arange(BLOCKS) & 1).astype(np.float64)
