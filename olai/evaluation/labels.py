"""How well a labelled version tells the labels of held-out texts."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from olai.corpus.dataset import Document
from olai.inference.bundle import Bundle

PASSAGE_CHARACTERS = 500  # longer documents are cut into texts of this length
_MAX_READ_CHARACTERS = 400_000  # each text is read once for each label


@dataclass(frozen=True)
class Confusion:
    label: str
    predicted: str
    texts: int


def confusions(bundle: Bundle, documents: Sequence[Document]) -> list[Confusion]:
    """The commonest first, the right answers among them. None if the version or the documents have no labels."""
    labels, size = set(bundle.manifest.labels), PASSAGE_CHARACTERS
    texts = [
        (document.text[at : at + size], document.label)
        for document in documents
        if document.label in labels
        for at in range(0, max(len(document.text) - size + 1, 1), size)
    ]
    if not texts:
        return []
    windows = bundle.manifest.settings.network.window or 1
    read = len(labels) * windows * sum(len(text) for text, _ in texts)
    texts = random.Random(0).sample(texts, min(max(len(texts) * _MAX_READ_CHARACTERS // read, 1), len(texts)))
    found = bundle.classify(([text] for text, _ in texts), top=1)
    counts = Counter((str(label), own.label) for (_, label), own in zip(texts, found, strict=True))
    return [Confusion(*pair, count) for pair, count in counts.most_common()]


def label_metrics(found: Sequence[Confusion]) -> dict[str, float]:
    """The baseline answers with the commonest label."""
    totals = texts_by_label(found)
    if not totals:
        return {}
    right = sum(each.texts for each in found if each.label == each.predicted)
    return {
        "test_label_accuracy": right / totals.total(),
        "baseline_label_accuracy": max(totals.values()) / totals.total(),
    }


def texts_by_label(found: Sequence[Confusion]) -> Counter[str]:
    totals = Counter[str]()
    for each in found:
        totals[each.label] += each.texts
    return totals
