"""Completing Java names from two letters, in held-out files, beside the commonest such word of the file so far."""

import random
import re
from collections import Counter
from collections.abc import Iterator
from statistics import fmean

import olai
from benchmarks.bench import build, corpus, print_table, scratch
from olai.corpus.dataset import Dataset
from olai.corpus.ingest import ingest
from olai.evaluation.held_out import HeldOut
from olai.inference.bundle import Bundle
from olai.schemas.dataset import Split

TYPED, NAMES = 2, 500
_WORD = re.compile(r"\b[A-Za-z_]\w{2,}")  # keywords too


def rows(bundle: Bundle, dataset: Dataset, split: Split = "test") -> Iterator[tuple[str, ...]]:
    files = [document.text for document in HeldOut(dataset, [bundle.fingerprints]).documents(split)]
    asked = random.Random(0).sample([found for text in files for found in _WORD.finditer(text)], NAMES)

    def by_olai(before: str, typed: str) -> list[str]:
        return [word.text for word in bundle.complete(before + typed).words]

    def by_counts(before: str, typed: str) -> list[str]:
        return [word for word, _ in Counter(w for w in _WORD.findall(before) if w.startswith(typed)).most_common(5)]

    for name, guess in (("olai complete", by_olai), ("the commonest in the file so far", by_counts)):
        guesses = [(word[0], guess(word.string[: word.start()], word[0][:TYPED])) for word in asked]
        yield name, *(f"{fmean(word in words[:top] for word, words in guesses):.1%}" for top in (1, 5))


def main() -> None:
    with scratch() as home:
        recipe = olai.load_recipe(sources=corpus("java/commons-lang3.zip"))
        dataset = ingest(recipe.corpus, home)
        print_table([f"of {NAMES} names", "first", "within five"], rows(build(recipe, "mixed", dataset, home), dataset))


if __name__ == "__main__":
    main()
