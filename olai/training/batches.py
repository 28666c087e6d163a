"""The training text as a memory-mapped file of symbols, and batches cut from it.

A batch is a function of the step, so that a resumed run reads what an unbroken one would.
"""

import itertools
import math
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from olai.evaluation.accuracy import is_example
from olai.inference.stream import Floats, Positions, windows
from olai.schemas.variant import Variant
from olai.text.tokenizer import BOUNDARY, Ids, Tokenizer

_UNLABELLED_SHARE = 0.5  # of documents shown without their label, so that a labelled network also works with none


@dataclass(frozen=True)
class TokenFile:
    stream: Ids  # each document after a boundary, and one more at the end
    starts: Positions  # of each document's boundary, and of the last one
    labels: Ids  # of each document
    counts: NDArray[np.int64]  # of each symbol

    @classmethod
    def write(cls, documents: Iterable[tuple[str, int]], tokenizer: Tokenizer, folder: Path) -> Self:
        """The file has no name, so it goes with the process however that ends."""
        boundary = np.int32(BOUNDARY).tobytes()
        sizes, labels = [0], []
        with tempfile.TemporaryFile(dir=folder) as file:
            for text, label in documents:
                symbols = tokenizer.symbols(tokenizer.encode(text))
                file.write(boundary + symbols.tobytes())
                sizes.append(1 + len(symbols))
                labels.append(label)
            file.write(boundary)
            file.flush()
            stream = np.asarray(np.memmap(file, np.int32, "r"))
        parts = np.array_split(stream, 1 + len(stream) // 2**20)
        counts = np.sum([np.bincount(part, minlength=len(tokenizer)) for part in parts], axis=0)
        return cls(stream, np.cumsum(sizes), np.array(labels, np.int32), counts)

    def __len__(self) -> int:
        return len(self.stream) - 1


class Batch(NamedTuple):
    """Time-major. A many-to-one batch has targets for its last step only."""

    inputs: Ids
    labels: Ids
    targets: Ids
    counted: Floats  # 0 for a target that is not learned


class Lanes:
    """Each pass shuffles the documents, lays them end to end and cuts them into lanes that carry their state."""

    def __init__(self, tokens: TokenFile, variant: Variant, ends: bool) -> None:
        self._tokens, self._training, self._ends = tokens, variant.training, ends
        assert variant.training.unroll
        self._unroll = variant.training.unroll
        self.tokens_per_step = variant.training.batch_size * self._unroll
        self.steps_per_pass = math.ceil(len(tokens) / self.tokens_per_step)
        self._shuffled = lru_cache(maxsize=1)(self._shuffle)

    def __call__(self, step: int) -> Batch:
        number, step = divmod(step, self.steps_per_pass)
        starts, shifts, labels = self._shuffled(number)
        lanes = np.arange(self._training.batch_size) * self.steps_per_pass + step
        positions = (lanes * self._unroll + np.arange(self._unroll + 1)[:, None]) % len(self._tokens)
        documents = starts.searchsorted(positions, side="right") - 1
        symbols = self._tokens.stream[positions + shifts[documents]]
        return Batch(symbols[:-1], labels[documents[:-1]], symbols[1:], _counted(symbols[1:], self._ends))

    def starts_cold(self, step: int) -> bool:
        return step % self.steps_per_pass == 0

    def _shuffle(self, number: int) -> tuple[Positions, Positions, Ids]:
        """In the order of one pass: where each document starts, how far that is from its true place, and its label."""
        random = np.random.default_rng([self._training.seed, number])
        order = random.permutation(len(self._tokens.labels))
        sizes = np.diff(self._tokens.starts)[order]
        starts = np.cumsum(sizes) - sizes
        labels = self._tokens.labels[order] * (random.random(len(order)) >= _UNLABELLED_SHARE)
        return starts, self._tokens.starts[order] - starts, labels


class Windows:
    """Windows in shuffled order, each read from a zero state. Only a batch's worth is ever built."""

    def __init__(self, tokens: TokenFile, variant: Variant, ends: bool, examples_only: bool) -> None:
        self._tokens, self._network, self._training, self._ends = tokens, variant.network, variant.training, ends
        self._chosen = np.flatnonzero(is_example(tokens.stream))[:: variant.training.stride] if examples_only else None
        self._count = math.ceil(len(tokens) / variant.training.stride) if self._chosen is None else len(self._chosen)
        self.tokens_per_step = variant.training.batch_size * (variant.network.window or 1)
        self.steps_per_pass = math.ceil(self._count / variant.training.batch_size)
        self._shuffled = lru_cache(maxsize=1)(self._shuffle)

    def __call__(self, step: int) -> Batch:
        number, step = divmod(step, self.steps_per_pass)
        size, stream = self._training.batch_size, self._tokens.stream
        first, leap = self._shuffled(number)
        picks = (first + leap * (step * size + np.arange(size))) % self._count
        ends = picks * self._training.stride if self._chosen is None else self._chosen[picks]
        inputs, targets = (
            windows(stream, ends, self._network.window or 1, self._network.padding).T,
            stream[ends + 1][None],
        )
        counted = _counted(targets, self._ends)
        if self._network.structure != "many-to-one":  # padding is no target
            targets, counted = np.vstack([inputs[1:], targets]), np.vstack([inputs[1:] != BOUNDARY, counted])
        labels = self._tokens.labels[self._tokens.starts.searchsorted(ends, side="right") - 1]
        shown = np.random.default_rng([self._training.seed, number, step]).random(size) >= _UNLABELLED_SHARE
        return Batch(inputs, np.broadcast_to(labels * shown, inputs.shape), targets, counted)

    def starts_cold(self, step: int) -> bool:
        return True

    def _shuffle(self, number: int) -> tuple[int, int]:
        """A first window and a leap that is coprime to their number: a permutation that takes no memory."""
        first, leap = np.random.default_rng([self._training.seed, number]).integers(self._count, size=2).tolist()
        return first, next(leap for leap in itertools.count(leap) if math.gcd(leap, self._count) == 1)


def _counted(targets: Ids, ends: bool) -> Floats:
    """Where documents are only cuts, their ends are not learned."""
    counted: Floats = ((targets != BOUNDARY) | ends).astype(np.float32)
    return counted
