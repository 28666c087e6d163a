"""A bundle's figures on held-out text."""

from collections.abc import Mapping, Sequence

import numpy as np

from olai.corpus.dataset import Dataset, Document
from olai.evaluation import accuracy
from olai.inference.bundle import Bundle
from olai.inference.scorer import Scorer
from olai.schemas.dataset import Split
from olai.schemas.recipe import Objective

HELD_OUT_CHARACTERS = 200_000  # of a larger split, every variant and the baseline score the same sample


def held_out(dataset: Dataset, split: Split) -> list[Document]:
    return dataset.sample(split, HELD_OUT_CHARACTERS)


def evaluate(bundle: Bundle, dataset: Dataset) -> dict[str, float]:
    objective = bundle.manifest.recipe.objective
    validation, test = held_out(dataset, "validation"), held_out(dataset, "test")
    texts = [document.text for document in test]
    metrics = measure(bundle.scorer, [document.text for document in validation], objective, "validation")
    metrics |= measure(bundle.scorer, texts, objective, "test")
    if labels := bundle.manifest.labels:  # reported apart: the other variants are not told the label
        known = [bundle.label_id(document.label if document.label in labels else None) for document in test]
        metrics["test_bits_per_byte_given_label"] = bundle.scorer.total(texts, known).bits_per_byte
    if objective == "accuracy" and (unseen := accuracy.unseen_words(dataset, texts)):
        metrics["test_unseen_accuracy"] = float(np.mean(accuracy.ranks(bundle.scorer, unseen) == 0))
    return metrics


def measure(scorer: Scorer, texts: Sequence[str], objective: Objective, prefix: str) -> dict[str, float]:
    score = scorer.total(texts)
    metrics = {"bits_per_byte": score.bits_per_byte, "bits_per_char": score.bits_per_char}
    if objective == "accuracy":
        metrics |= accuracy.summary(accuracy.ranks(scorer, texts))
    return {f"{prefix}_{name}": value for name, value in metrics.items()}


def loss(metrics: Mapping[str, float], objective: Objective) -> float:
    """What picks checkpoints and variants. It is by validation, and lower is better."""
    return 1 - metrics["validation_accuracy"] if objective == "accuracy" else metrics["validation_bits_per_byte"]
