"""The figures of a set of texts: are they in form, in real words, new, and unlike each other?"""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from statistics import fmean, median

from olai.evaluation.overlap import Overlap
from olai.inference.memory import Memory
from olai.text.form import Form

NGRAM_WORDS = (2, 3, 4, 8, 16)


def figures(texts: Sequence[Overlap], memory: Memory, form: Form | None) -> dict[str, float]:
    """A figure with nothing to count, such as novel 8-grams in single words, is left out."""
    if not texts:
        return {}
    longest = [max(text.runs, default=0) for text in texts]
    bigrams = [pair for text in texts for pair in pairwise(text.words)]
    found = {
        "real_words": share(
            run > 0 for t in texts for word, run in zip(t.words, t.runs, strict=True) if word[0].isalpha()
        ),
        "copies": share(memory.is_copy(text.text) for text in texts),
        "longest_copy": max(longest),
        "mean_longest_copy": fmean(longest),
        **{f"novel_{size}grams": novelty(texts, size) for size in NGRAM_WORDS},
        "distinct": len({tuple(text.words) for text in texts}) / len(texts),
        "distinct_bigrams": len(set(bigrams)) / len(bigrams) if bigrams else None,
        "median_words": median(len(text.words) for text in texts),
    }
    if form:
        described = [form.describe(text.text) for text in texts]
        found["valid"] = share(not description.faults for description in described)
        found |= {name: share(description.traits[name] for description in described) for name in described[0].traits}
    return {name: float(value) for name, value in found.items() if value is not None}


def novelty(texts: Sequence[Overlap], size: int) -> float | None:
    """The share of runs of `size` words that the training text lacks."""
    return share(run < size for text in texts for run in text.runs[: max(len(text.runs) - size + 1, 0)])


def share(facts: Iterable[bool]) -> float | None:
    return fmean(counted) if (counted := list(facts)) else None
