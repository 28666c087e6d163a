"""What training reads: the tokenizer, labels, batches and initial weights of one variant."""

import math
import statistics
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import psutil

from olai.corpus.dataset import Dataset
from olai.corpus.outliers import learned_documents
from olai.inference.bundle import Bundle
from olai.inference.cells import cell_class
from olai.inference.layers import weight_shapes
from olai.inference.stream import Weights
from olai.schemas.errors import BadRecipe
from olai.schemas.recipe import Recipe
from olai.schemas.variant import Variant
from olai.text.tokenizer import Tokenizer, learn_tokenizer
from olai.training.batches import Lanes, TokenFile, Windows
from olai.training.hyperparameters import (
    TrainingSize,
    WarmStart,
    choose_shape,
    choose_size,
    mismatch,
    training_characters,
    with_changes,
)
from olai.training.weights import initial_weights, teach_ends

_VOCABULARY_CHARACTERS = 8_000_000
_COMPARED_CHARACTERS = 1_000_000
_MOSTLY_KNOWN = 0.5


@dataclass(frozen=True)
class TrainingInputs:
    variant: Variant
    tokenizer: Tokenizer
    labels: tuple[str, ...]
    batches: Lanes | Windows
    size: TrainingSize
    initial_weights: Weights
    start: WarmStart
    is_warm: bool

    @classmethod
    def prepare(cls, recipe: Recipe, name: str, dataset: Dataset, folder: Path, parent: Bundle | None) -> Self:
        variant = choose_shape(recipe.variants[name], dataset.manifest, parent.manifest.settings if parent else None)
        if parent:
            variant = _continuing(variant, name, parent)
        sample = learned_documents(dataset, recipe.corpus.public, variant.training.characters, _VOCABULARY_CHARACTERS)
        texts, settings = (document.text for document in sample), variant.tokenizer
        start = _start_from(parent, recipe.name, variant, dataset) if parent else WarmStart()
        # On text that the parent mostly knows, and for a base, a new token would only replace some that it has learned.
        merges = start.known_share < _MOSTLY_KNOWN and not start.is_base
        assert settings.size
        tokenizer = learn_tokenizer(texts, settings.kind, settings.size, parent.tokenizer if parent else None, merges)
        labels = _labels(variant, dataset, parent)
        ids = {label: number for number, label in enumerate(labels, 1)}
        learned = learned_documents(dataset, recipe.corpus.public, variant.training.characters)
        documents = ((document.text, ids.get(document.label or "", 0)) for document in learned)
        tokens = TokenFile.write(documents, tokenizer, folder)
        variant = choose_size(variant, training_characters(variant, dataset.manifest), len(tokens), len(tokenizer))
        ends = not dataset.manifest.running
        if variant.network.window:
            batches: Lanes | Windows = Windows(tokens, variant, ends, examples_only=recipe.measure == "accuracy")
        else:
            batches = Lanes(tokens, variant, ends)
        _refuse_oversized(variant, name, len(tokenizer), batches.tokens_per_step)
        weights = initial_weights(variant, tokens.counts, len(labels), parent.weights if parent else None)
        if parent and parent.manifest.running and ends:
            teach_ends(weights, tokenizer.pieces)
        size = TrainingSize(
            len(tokens), len(tokenizer), sum(each.size for each in weights.values()), batches.steps_per_pass
        )
        return cls(variant, tokenizer, labels, batches, size, weights, start, is_warm=parent is not None)


def _continuing(variant: Variant, name: str, parent: Bundle) -> Variant:
    """The variant with its parent's size."""
    if reason := mismatch(variant, parent.manifest.settings):
        raise BadRecipe(f"Variant {name} cannot start from that version: {reason}. Match it, or start from another.")
    return with_changes(variant, network={"units": parent.manifest.settings.network.units})


def _start_from(parent: Bundle, model: str, variant: Variant, dataset: Dataset) -> WarmStart:
    sample = dataset.training_documents(variant.training.characters, _COMPARED_CHARACTERS)
    known_share = statistics.fmean(parent.fingerprints.has_document(document.text) for document in sample)
    is_base = parent.manifest.is_base_for(model) and known_share < _MOSTLY_KNOWN
    return WarmStart((parent.manifest.settings.network.dropout or 0) * known_share, known_share, is_base)


def _refuse_oversized(variant: Variant, name: str, symbols: int, tokens_per_step: int) -> None:
    """A low estimate: weights with their gradients, moments and checkpoint, and the activations of one step."""
    network = variant.network.architecture()
    parameters = sum(map(math.prod, weight_shapes(network, symbols).values()))
    logits = symbols * (variant.training.batch_size if network.structure == "many-to-one" else tokens_per_step)
    gates = cell_class(network.cell).gates * network.units * network.layers
    needed = 4 * (10 * parameters + 3 * tokens_per_step * gates + 2 * logits)
    if needed > (memory := psutil.virtual_memory().total):
        raise BadRecipe(
            f"Variant {name} needs over {needed / 1e9:.0f} GB of memory, and this machine has {memory / 1e9:.0f}. "
            "Lower network.units, network.layers, training.batch_size or training.unroll."
        )


def _labels(variant: Variant, dataset: Dataset, parent: Bundle | None) -> tuple[str, ...]:
    """A parent's labels keep their places."""
    if variant.network.structure != "one-to-many":
        return ()
    found = (document.label for document in dataset.training_documents(variant.training.characters) if document.label)
    return tuple(dict.fromkeys([*(parent.manifest.labels if parent else ()), *found]))
