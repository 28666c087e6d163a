"""What one variant is to learn from: its tokenizer, labels, tokens, batches and first weights."""

import math
import statistics
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import psutil

from olai.corpus.dataset import Dataset
from olai.evaluation.bundling import training_documents
from olai.inference.bundle import Bundle
from olai.inference.stream import Weights
from olai.schemas.errors import BadRecipe
from olai.schemas.recipe import Recipe
from olai.schemas.variant import Variant
from olai.text.tokenizer import Tokenizer
from olai.text.vocabulary import learn
from olai.training import plan, weights
from olai.training.batches import Lanes, Windows
from olai.training.tokens import TokenFile

_VOCABULARY_CHARACTERS = 8_000_000
_COMPARED_CHARACTERS = 1_000_000


@dataclass(frozen=True)
class Lesson:
    variant: Variant
    tokenizer: Tokenizer
    labels: tuple[str, ...]
    batches: Lanes | Windows
    tokens: int
    first_weights: Weights
    start: plan.Start

    @classmethod
    def prepare(cls, recipe: Recipe, name: str, dataset: Dataset, folder: Path, parent: Bundle | None) -> Self:
        variant = recipe.variants[name]
        if parent:
            variant = _continuing(variant, name, parent)
        sample = training_documents(dataset, variant.training, _VOCABULARY_CHARACTERS)
        tokenizer = learn(
            (document.text for document in sample), variant.tokenizer, parent.tokenizer if parent else None
        )
        labels = _labels(variant, dataset, parent)
        ids = {label: number for number, label in enumerate(labels, 1)}
        documents = ((d.text, ids.get(d.label or "", 0)) for d in training_documents(dataset, variant.training))
        tokens = TokenFile.write(documents, tokenizer, folder)
        variant = plan.sized(variant, len(tokens), len(tokenizer))
        ends = not dataset.manifest.running
        if variant.network.window:
            batches: Lanes | Windows = Windows(tokens, variant, ends, examples_only=recipe.objective == "accuracy")
        else:
            batches = Lanes(tokens, variant, ends)
        _refuse_oversized(variant, name, len(tokenizer), batches.tokens_per_step)
        first = weights.initial(variant, tokens.counts, len(labels), parent.weights if parent else None)
        start = _start_from(parent, variant, dataset) if parent else plan.Start()
        return cls(variant, tokenizer, labels, batches, len(tokens), first, start)


def _continuing(variant: Variant, name: str, parent: Bundle) -> Variant:
    if reason := variant.misfit(parent.manifest.settings):
        raise BadRecipe(f"Variant {name} cannot start from that version: {reason}. Match it, or start from another.")
    return plan.changed(variant, network={"units": parent.manifest.settings.network.units})


def _start_from(parent: Bundle, variant: Variant, dataset: Dataset) -> plan.Start:
    sample = training_documents(dataset, variant.training, _COMPARED_CHARACTERS)
    known_share = statistics.fmean(parent.memory.has_document(document.text) for document in sample)
    return plan.Start(parent.manifest.settings.network.dropout or 0, known_share)


def _refuse_oversized(variant: Variant, name: str, symbols: int, tokens_per_step: int) -> None:
    """A low estimate: weights with their gradients, moments and checkpoint, and the activations of one step."""
    network = variant.network
    parameters = sum(map(math.prod, weights.shapes(network, symbols).values()))
    logits = symbols * (variant.training.batch_size if network.structure == "many-to-one" else tokens_per_step)
    needed = 4 * (10 * parameters + 12 * tokens_per_step * (network.units or 0) * network.layers + 2 * logits)
    if needed > (memory := psutil.virtual_memory().total):
        raise BadRecipe(
            f"Variant {name} needs over {needed / 1e9:.0f} GB of memory, and this machine has {memory / 1e9:.0f}. "
            "Lower network.units, network.layers, training.batch_size or training.unroll."
        )


def _labels(variant: Variant, dataset: Dataset, parent: Bundle | None) -> tuple[str, ...]:
    """A parent's labels keep their places."""
    if variant.network.structure != "one-to-many":
        return ()
    found = (document.label for document in training_documents(dataset, variant.training) if document.label)
    return tuple(dict.fromkeys([*(parent.manifest.labels if parent else ()), *found]))
