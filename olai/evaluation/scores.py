"""Scores on held-out text: of a bundle, and of the n-gram baseline."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from olai.corpus.dataset import Document
from olai.evaluation import accuracy
from olai.evaluation.held_out import HeldOut
from olai.inference.bundle import Bundle
from olai.inference.predictors.ngram import Ngram
from olai.inference.scorer import Scorer
from olai.inference.stream import join
from olai.schemas.kinds import Objective
from olai.schemas.recipe import Recipe
from olai.text.tokenizer import BY_LETTER, Tokenizer, learn_tokenizer

NGRAM_CHARACTERS = 5_000_000  # of a larger training split, an n-gram counts a sample


def held_out_scores(bundle: Bundle, held_out: HeldOut) -> dict[str, float]:
    objective, test = bundle.manifest.recipe.objective, held_out.sample("test")
    texts = [document.text for document in test]
    metrics = measure(bundle.scorer, held_out.texts("validation"), objective, "validation")
    metrics |= measure(bundle.scorer, texts, objective, "test")
    if labels := bundle.manifest.labels:  # reported apart: the other variants are not told the label
        known = [bundle.label_id(document.label if document.label in labels else None) for document in test]
        metrics["test_bits_per_byte_given_label"] = bundle.scorer.total(texts, known).bits_per_byte
    if objective == "accuracy" and (unseen := accuracy.unseen_words(held_out.dataset, texts)):
        metrics["test_unseen_accuracy"] = float(np.mean(accuracy.ranks(bundle.scorer, unseen) == 0))
    return metrics


def measure(scorer: Scorer, texts: Sequence[str], objective: Objective, prefix: str) -> dict[str, float]:
    score = scorer.total(texts)
    metrics = {"bits_per_byte": score.bits_per_byte, "bits_per_char": score.bits_per_char}
    if objective == "accuracy":
        metrics |= accuracy.summary(accuracy.ranks(scorer, texts))
    return {f"{prefix}_{name}": value for name, value in metrics.items()}


def loss(metrics: Mapping[str, float], objective: Objective) -> float:
    """What picks checkpoints. It is by validation, and lower is better."""
    return 1 - metrics["validation_accuracy"] if objective == "accuracy" else metrics["validation_bits_per_byte"]


def standing(metrics: Mapping[str, float], recipe: Recipe) -> tuple[float, float]:
    """What picks variants. Lower is better."""
    checked = metrics.get(f"samples_{check}", -np.inf) if (check := recipe.deciding_check) else 0
    return -checked, loss(metrics, recipe.measure)


def count_ngram(documents: Iterable[Document], tokenizer: Tokenizer, min_count: int = 1) -> Ngram:
    stream = tokenizer.symbols(join(tokenizer.encode(document.text) for document in documents))
    # On a large book, more nodes over longer tokens save 0.1%.
    order, max_nodes = (10, 5_000_000) if tokenizer.kind in BY_LETTER else (6, 1_800_000)
    return Ngram.count(stream, len(tokenizer), order, max_nodes, min_count)


def baseline(recipe: Recipe, held_out: HeldOut) -> dict[str, float]:
    """A character n-gram on the test split and, where the recipe is about accuracy, the table of prefixes."""
    dataset, by_accuracy = held_out.dataset, recipe.measure == "accuracy"
    documents, texts = dataset.sample("train", NGRAM_CHARACTERS), held_out.texts("test")
    tokenizer = learn_tokenizer((d.text for d in documents), "letters" if by_accuracy else "characters")
    score = Scorer(tokenizer, count_ngram(documents, tokenizer), ends=not dataset.manifest.running).total(texts)
    metrics = {"bits_per_byte": score.bits_per_byte, "bits_per_char": score.bits_per_char}
    if by_accuracy:
        table = accuracy.PrefixTable(accuracy.training_words(dataset))
        metrics |= accuracy.summary(table.ranks(texts))
        if unseen := accuracy.unseen_words(dataset, texts):
            metrics["unseen_accuracy"] = accuracy.summary(table.ranks(unseen))["accuracy"]
    return {f"baseline_{name}": value for name, value in metrics.items()}
