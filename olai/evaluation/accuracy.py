"""The next-letter task: how often a model's likeliest letter is right, and how often a table of prefixes is.

Every prefix of three letters or more is an example, and a space ends the word.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from olai.corpus.dataset import Dataset
from olai.inference.predictors import Predictor
from olai.inference.scorer import Scorer
from olai.inference.stream import Positions, join, one_thread
from olai.schemas.errors import BadRecipe
from olai.text.tokenizer import BOUNDARY, Ids

SHORTEST_PREFIX = 3


def is_example(stream: Ids) -> NDArray[np.bool_]:
    """For each position but the last, whether the prefix that ends there is long enough to be asked about."""
    in_word = np.concatenate([np.zeros(SHORTEST_PREFIX - 1, bool), stream[:-1] != BOUNDARY])
    return np.asarray(np.lib.stride_tricks.sliding_window_view(in_word, SHORTEST_PREFIX).all(axis=1))


def examples(word: str) -> Iterator[tuple[str, str]]:
    """Each prefix that is asked about, with its answer."""
    return ((word[:end], f"{word} "[end]) for end in range(SHORTEST_PREFIX, len(word) + 1))


def ranks(scorer: Scorer, texts: Sequence[str]) -> Positions:
    """For each example, how many other letters the predictor liked at least as much as the right one."""
    stream = scorer.tokenizer.symbols(join(map(scorer.tokenizer.encode, texts)))
    spaces, found = np.flatnonzero(stream == BOUNDARY), np.zeros(len(stream) - 1, np.intp)
    sizes = np.diff(spaces)
    for size in np.unique(sizes):
        positions = spaces[:-1][sizes == size, None] + np.arange(size)
        words, copies = np.unique(stream[positions + 1], axis=0, return_inverse=True)
        found[positions] = _ranks_in_words(scorer.predictor, words)[copies]
    return found[is_example(stream)]


def _ranks_in_words(predictor: Predictor, words: Ids) -> Positions:
    """`words` has a row for each, which ends with its space. Nothing before a word bears on it."""
    fed, found = np.full(len(words), BOUNDARY, np.int32), []
    state = predictor.start(np.zeros_like(fed))
    with one_thread():
        for letters in words.T:
            logits, fed = predictor.step(state, fed), letters
            found.append((logits >= np.take_along_axis(logits, letters[:, None], axis=1)).sum(axis=1) - 1)
    return np.column_stack(found)


def summary(found: Positions) -> dict[str, float]:
    if not len(found):
        problem = f"The held-out text has no word of {SHORTEST_PREFIX} letters a to z, so it has no accuracy."
        raise BadRecipe(f'{problem} Set objective = "bits_per_byte", or use an English corpus.')
    return {"accuracy": float(np.mean(found == 0)), "top3_accuracy": float(np.mean(found < 3))}


def training_words(dataset: Dataset) -> Counter[str]:
    return Counter(word for document in dataset.documents("train") for word in document.text.split())


def unseen_words(dataset: Dataset, texts: Iterable[str]) -> list[str]:
    known = training_words(dataset)
    return [word for text in texts for word in text.split() if word not in known]


class PrefixTable:
    """The letter that most often followed a prefix. An unknown prefix loses its first letters until it is known."""

    def __init__(self, words: Counter[str]) -> None:
        self._following: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for word, count in words.items():
            for prefix, letter in examples(word):
                for context in _contexts(prefix):
                    self._following[context][letter] += count

    def ranks(self, texts: Iterable[str]) -> Positions:
        asked = (example for text in texts for word in text.split() for example in examples(word))
        return np.array([self._rank(prefix, letter) for prefix, letter in asked], np.intp)

    def _rank(self, prefix: str, answer: str) -> int:
        tables = (self._following.get(context, Counter()) for context in _contexts(prefix))
        order = dict.fromkeys(letter for table in tables for letter, _ in table.most_common(3))
        return [*order, answer].index(answer)


def _contexts(prefix: str) -> Iterator[str]:
    """The whole prefix from the start of its word, then ever shorter endings of it."""
    return (f" {prefix}"[start:] for start in range(len(prefix) + 2))
