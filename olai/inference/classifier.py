"""Which label a text has, by Bayes' rule: the one that is common, and under which the text is likely.

Two witnesses count equally: the labelled network, and a bigram of each label's own training text.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from olai.inference.predictors import Predictor
from olai.inference.predictors.ngram import Ngram
from olai.inference.stream import Floats, join, softmax
from olai.inference.texts import PART_CHARACTERS, Blocks, Part, in_batches, parts_of
from olai.text.tokenizer import Ids, Tokenizer

Arrays = dict[str, NDArray[Any]]
_DOCUMENTS = (
    "documents"  # an array of each label's count. The others are named for a label's place and a bigram's array
)


@dataclass(frozen=True)
class Label:
    label: str
    probability: float


@dataclass(frozen=True)
class Classification:
    labels: list[Label]
    """The likeliest first."""

    @property
    def label(self) -> str:
        return self.labels[0].label

    @property
    def probability(self) -> float:
        return self.labels[0].probability

    def row(self) -> dict[str, Any]:
        """As every interface lists it."""
        return {**vars(self.labels[0]), "labels": [*map(vars, self.labels)]}


def count_labels(tokenizer: Tokenizer, documents: Mapping[str, Sequence[str]], min_count: int) -> Arrays:
    """What a classifier keeps of the training documents, which come by label in the order of the network's labels."""
    arrays: Arrays = {_DOCUMENTS: np.array([len(texts) for texts in documents.values()])}
    for place, texts in enumerate(documents.values()):
        stream = tokenizer.symbols(join(map(tokenizer.encode, texts)))
        # A label may have one document, whose tokens must not be listed.
        bigram = Ngram.count(stream, len(tokenizer), order=2, min_count=min_count, prunes_symbols=True)
        arrays |= {f"{place}/{name}": values for name, values in bigram.arrays.items()}
    return arrays


class Classifier:
    def __init__(self, tokenizer: Tokenizer, network: Predictor, labels: Sequence[str], counts: Arrays, ends: bool):
        """With no `counts`, the network is the only witness. `ends`: that a text ends where it does is evidence too."""
        self._tokenizer, self._network, self._labels, self._ends = tokenizer, network, labels, ends
        self._log_priors = np.log1p(counts.get(_DOCUMENTS, np.zeros(len(labels))))
        own: dict[int, Arrays] = {}
        for place, _, name, values in (
            (*key.partition("/"), each) for key, each in counts.items() if key != _DOCUMENTS
        ):
            own.setdefault(int(place), {})[name] = values
        self._bigrams = [Ngram(own[place]) for place in sorted(own)]

    def each(self, texts: Iterable[Blocks], top: int, threads: int = 1) -> Iterator[Classification]:
        nats = self._log_priors
        for part, evidence in in_batches(self._evidence, (parts_of(blocks, None) for blocks in texts), threads):
            nats = nats + evidence
            if part.is_last:
                probabilities, nats = softmax(nats), self._log_priors
                best = np.argsort(-probabilities, kind="stable")[:top]
                yield Classification([Label(self._labels[at], probabilities.item(at)) for at in best])

    def _evidence(self, parts: Sequence[Part]) -> NDArray[np.float64]:
        """Log-likelihoods, (parts, labels), but for what all labels share."""
        documents = [self._tokenizer.encode(part.text) for part in parts]
        stream, sizes = self._tokenizer.symbols(join(documents)), np.array([len(each) + 1 for each in documents])
        owners, counted = np.repeat(np.arange(len(parts)), sizes), np.ones(len(stream) - 1)
        counted[sizes.cumsum() - 1] = [self._ends and part.is_last for part in parts]

        def summed(by_label: Iterable[Floats]) -> NDArray[np.float64]:
            return np.column_stack([np.bincount(owners, counted * np.log(each + 1e-30)) for each in by_label])

        witnesses = [summed(self._by_network(stream))]
        if self._bigrams:
            # The mean of all labels is added to each, so that a word which one of them lacks cannot decide alone.
            mean = sum(bigram.score_stream(stream)[0] for bigram in self._bigrams) / len(self._bigrams)
            witnesses.append(summed(bigram.score_stream(stream)[0] + mean for bigram in self._bigrams))
        evidence: NDArray[np.float64] = np.mean(witnesses, axis=0)
        return evidence

    def _by_network(self, stream: Ids) -> Iterator[Floats]:
        """For each label. A short stream is repeated under many at once."""
        positions, numbers = len(stream) - 1, np.arange(1, len(self._labels) + 1, dtype=np.int32)
        at_once = max(PART_CHARACTERS // positions, 1)
        for some in (numbers[first : first + at_once] for first in range(0, len(numbers), at_once)):
            repeated = np.append(np.tile(stream[:-1], len(some)), stream[-1])
            labels = np.append(some.repeat(positions), some[-1])
            yield from self._network.probabilities(repeated, labels).reshape(len(some), positions)
