"""What is learned of a private corpus: its text without the odd strings that stand once, such as keys and passwords.

Such outliers are what a network memorises first, and their pairs of letters show even in a pruned n-gram.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, pairwise
from pathlib import Path
from statistics import fmean

from olai.corpus.dataset import Dataset, Document

_LONG_WORD = re.compile(r"\w{10,}")
_ODD = 1.6  # times the usual bits of a letter, given the one before. In a corpus of random strings, none is odd
_COUNTED_CHARACTERS = 300_000


def learned_documents(
    dataset: Dataset, is_public: bool, characters: int | None, sampled: int | None = None
) -> Iterator[Document]:
    """The training split within `training.characters`, or a sample of so many characters of that."""
    outliers = frozenset() if is_public else _outliers(dataset.path, characters)
    for document in dataset.training_documents(characters, sampled):
        if not outliers:
            yield document
        elif text := _LONG_WORD.sub(lambda word: "" if word[0] in outliers else word[0], document.text):
            yield document._replace(text=text)


@lru_cache(maxsize=2)  # each network and each mix asks
def _outliers(folder: Path, characters: int | None) -> frozenset[str]:
    dataset = Dataset(folder)
    words = Counter(chain.from_iterable(_LONG_WORD.findall(d.text) for d in dataset.training_documents(characters)))
    sample = " ".join(d.text for d in dataset.training_documents(characters, _COUNTED_CHARACTERS)).lower()
    letters, pairs = Counter(sample), Counter(pairwise(sample))

    @lru_cache(maxsize=1 << 16)
    def bits(first: str, second: str) -> float:
        return math.log2((letters[first] + len(letters)) / max(pairs[first, second] - 1, 0.5))

    limit = _ODD * fmean([bits(*pair) for pair in pairs], pairs.values()) if pairs else math.inf
    once = (word for word, count in words.items() if count == 1)
    return frozenset(word for word in once if fmean(bits(*pair) for pair in pairwise(word.lower())) > limit)
