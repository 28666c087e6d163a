"""The text that versions are scored on: a dataset's held-out splits, less all that any of them has trained on.

A split follows a hash of the text, so an edit can move a trained document into a held-out split, and a corpus may hold
two spellings of one poem.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from olai.corpus.dataset import Dataset, Document
from olai.inference.fingerprints import Fingerprints
from olai.schemas.dataset import Split
from olai.schemas.errors import BadSource
from olai.schemas.recipe import Recipe

HELD_OUT_CHARACTERS = 200_000  # of a larger split, every variant and the baseline score the same sample


@dataclass(frozen=True)
class HeldOut:
    dataset: Dataset
    trained_on: Sequence[Fingerprints]

    def documents(self, split: Split) -> Iterator[Document]:
        """All of a split that is new, in corpus order."""
        return self._new(self.dataset.documents(split))

    def find_sample(self, split: Split, characters: int = HELD_OUT_CHARACTERS) -> list[Document]:
        """About so many characters of what is new. A small corpus may have none, and then the other split stands in."""
        other: Split = "validation" if split == "test" else "test"
        return self._sample(split, characters) or self._sample(other, characters)

    def sample(self, split: Split, characters: int = HELD_OUT_CHARACTERS) -> list[Document]:
        if found := self.find_sample(split, characters):
            return found
        raise BadSource(
            "There is no text to score on: every validation and test document is also in the training text, or in "
            "that of the warm start, whole or lightly edited. Add text, raise corpus.test, or start from scratch."
        )

    def texts(self, split: Split, characters: int = HELD_OUT_CHARACTERS) -> list[str]:
        return [document.text for document in self.sample(split, characters)]

    def _sample(self, split: Split, characters: int) -> list[Document]:
        read = characters
        while True:
            found = list(self._new(self.dataset.sample(split, read)))
            is_enough = 2 * sum(len(document.text) for document in found) >= characters
            if is_enough or read >= self.dataset.manifest.splits[split].characters:
                return found
            read *= 2

    def _new(self, documents: Iterable[Document]) -> Iterator[Document]:
        return not_trained_on(documents, self.trained_on, self.dataset.manifest.running)


def not_trained_on(documents: Iterable[Document], known: Sequence[Fingerprints], running: bool) -> Iterator[Document]:
    """A passage of running text loses only the parts that were trained on. Any other document stays or goes."""
    for document in documents:
        texts = [document.text]
        for fingerprints in known:
            if running:
                texts = [stretch for text in texts for stretch in fingerprints.new_stretches(text)]
            else:
                texts = [text for text in texts if not fingerprints.resembles(text)]
        yield from (document._replace(text=text) for text in texts)


def training_fingerprints(dataset: Dataset, characters: int | None) -> Fingerprints:
    """Of the training split, or of the sample that `training.characters` takes of it."""
    return _training_fingerprints(dataset.path, characters)


def recipe_fingerprints(recipe: Recipe, dataset: Dataset) -> Fingerprints:
    """Of all that any of the recipe's variants trains on, so that they can be scored on the same text."""
    limits = [variant.training.characters for variant in recipe.variants.values() if not variant.mix]
    return training_fingerprints(dataset, max(filter(None, limits)) if all(limits) else None)


@lru_cache(maxsize=2)  # the baseline, validation, the bundle and its evaluation all ask, and a dataset never changes
def _training_fingerprints(folder: Path, characters: int | None) -> Fingerprints:
    return Fingerprints.of(document.text for document in Dataset(folder).training_documents(characters))
