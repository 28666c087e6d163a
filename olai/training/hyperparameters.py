"""The choices that a recipe may leave open: tokenizer, size, threads, learning rate and regularisation."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from olai.inference.cells import cell_class
from olai.schemas.bundle import StoredVariant
from olai.schemas.dataset import DatasetManifest
from olai.schemas.variant import DEFAULT_SECONDS, Training, Variant
from olai.text.tokenizer import BY_LETTER, DEFAULT_SIZE

_MIN_BPE_CHARACTERS = 600_000
_MIN_BPE_DOCUMENT_CHARACTERS = 40  # on average
_MAX_BPE_ALPHABET = 1000
_BPE_SIZE = 2048
_NOMINAL_FLOPS = 1.2e11  # sizes must not depend on the machine, so they assume this much useful work a second
_UNITS = (32, 64, 96, 128, 192, 256, 384, 512, 768, 1024)
_READ_PER_PARAMETER = 12  # characters that a budget must read
_PARAMETERS_PER_TOKEN = 3  # the most that a corpus can fill
_RATE, _RATE_STEPS = 0.07, 1500  # the best peak rate for runs of up to this many steps
_RATE_OVER_DECAY = 4.7  # this ratio sets the size that weights settle at
_KNOWN_TEXT_RATE = 0.2  # of the rate, on text that the parent has learned: the full rate would undo that learning
_BASE_RATE = 0.1  # of the rate, in fine-tuning
_MIN_ROWS_PER_THREAD = 8  # with fewer, a product spends its time on reading the weights


class TrainingSize(NamedTuple):
    tokens: int
    symbols: int
    parameters: int
    steps_per_pass: int


class WarmStart(NamedTuple):
    """What a warm start takes over from its parent, besides the weights."""

    dropout: float = 0
    """The least that it needs: the parent's, for the share of the text that it rereads."""
    known_share: float = 0
    """Of the training documents."""
    is_base: bool = False
    """The parent is of another model, and the text is mostly new to it: this is fine-tuning."""


def with_changes(variant: Variant, **sections: Mapping[str, object]) -> Variant:
    changes = {name: getattr(variant, name).model_copy(update=keys) for name, keys in sections.items()}
    return variant.model_copy(update=changes)


def choose_shape(variant: Variant, corpus: DatasetManifest, parent: StoredVariant | None = None) -> Variant:
    """The tokenizer, and the depth and unrolling that suit it. What is left open follows a parent."""
    tokenizer, network, training = variant.tokenizer, variant.network, variant.training
    kind, size, layers = tokenizer.kind, tokenizer.size, network.layers
    if kind == "auto":
        kind = parent.tokenizer.kind if parent else "bpe" if _suits_bpe(variant, corpus) else "characters"
        size = size or (_BPE_SIZE if kind == "bpe" else None)
    if layers == "auto":
        layers = parent.network.layers if parent else 2 if kind in BY_LETTER else 1
    unroll = training.unroll or (64 if kind in BY_LETTER or training.steps else 32)  # short steps only save time
    chosen = {"kind": kind, "size": size or DEFAULT_SIZE}
    embedding = network.embedding or (parent.network.embedding if parent else None)
    shape = {"layers": layers, "embedding": embedding}
    return with_changes(variant, tokenizer=chosen, network=shape, training={"unroll": unroll})


def mismatch(variant: Variant, parent: StoredVariant) -> str:
    """What keeps a variant, with its shape chosen, from taking over the parent's weights. Labels can be added."""
    adds_labels = (parent.network.structure, variant.network.structure) == ("many-to-many", "one-to-many")
    keys = ["cell", "layers", "embedding", "tied", *([] if adds_labels else ["structure"])]
    keys += ["units"] if variant.network.units else []
    pairs = {f"network.{key}": (getattr(variant.network, key), getattr(parent.network, key)) for key in keys}
    pairs["tokenizer.kind"] = variant.tokenizer.kind, parent.tokenizer.kind
    return ", ".join(f"{key} is {own} here and {its} there" for key, (own, its) in pairs.items() if own != its)


def _suits_bpe(variant: Variant, corpus: DatasetManifest) -> bool:
    """Where time is short for the text, a step over pieces reads three times as much. On less text, characters
    generalise better, most of all in a mix. Short items and ideographs have little to merge.
    """
    return (
        not variant.network.window
        and training_characters(variant, corpus) >= _MIN_BPE_CHARACTERS
        and corpus.size.characters >= _MIN_BPE_DOCUMENT_CHARACTERS * corpus.size.documents
        and corpus.alphabet <= _MAX_BPE_ALPHABET
    )


def training_characters(variant: Variant, corpus: DatasetManifest) -> int:
    return min(characters := corpus.splits["train"].characters, variant.training.characters or characters)


def choose_size(variant: Variant, characters: int, tokens: int, symbols: int) -> Variant:
    """The largest network that the budget can train and the corpus can fill. Its shape must have been chosen."""
    network, training = variant.network, variant.training
    assert training.unroll and network.layers != "auto"
    tokens_per_step, matrices = training.batch_size * training.unroll, 2 * network.layers - 1

    def fits(units: int) -> bool:
        recurrent = cell_class(network.cell).gates * units**2 * matrices
        if training.steps or training.passes:
            read = (training.steps or 0) * tokens_per_step + (training.passes or 0) * tokens
        else:
            read = (training.seconds or DEFAULT_SECONDS) * _NOMINAL_FLOPS / (6 * (recurrent + units * symbols))
        read *= max(characters / tokens, 1)
        return recurrent <= min(read / _READ_PER_PARAMETER, _PARAMETERS_PER_TOKEN * tokens)

    return with_changes(variant, network={"units": network.units or max(filter(fits, _UNITS), default=_UNITS[0])})


def choose_threads(variant: Variant, cores: int) -> Variant:
    """As many as there are cores and rows for, and the batch divides by."""
    training = variant.training
    most = training.threads or min(cores, max(training.batch_size // _MIN_ROWS_PER_THREAD, 1))
    threads = next(count for count in range(most, 0, -1) if training.batch_size % count == 0)
    return with_changes(variant, training={"threads": threads})


def fixed_steps(training: Training, size: TrainingSize) -> int:
    """0 for a budget in seconds."""
    return training.steps or math.ceil((training.passes or 0) * size.steps_per_pass)


def max_steps(training: Training, size: TrainingSize, start: WarmStart) -> int | None:
    """For a budget in seconds. Where each symbol has few examples, as in Chinese, the text is memorised much sooner."""
    if not training.most_passes:
        return None
    examples = math.inf if start.is_base else size.tokens / size.symbols  # a base has learned its symbols elsewhere
    return math.ceil(min(training.most_passes, examples) * size.steps_per_pass)


def choose_rates(variant: Variant, steps: int, size: TrainingSize, start: WarmStart) -> Variant:
    """The variant with its budget in steps. Dropout grows with the rereading of text and the room to memorise it."""
    training, passes = variant.training, steps / size.steps_per_pass
    if training.optimizer == "rmsprop":
        peak, decay, dropout = training.learning_rate or 0.001, 0.0, 0.0
    else:
        peak = _RATE * min(_RATE_STEPS / steps, 1) ** (1 / 3) * (1 - (1 - _KNOWN_TEXT_RATE) * start.known_share)
        peak = training.learning_rate or round(peak * (_BASE_RATE if start.is_base else 1), 4)
        # Most rows of a large table are seldom read, and a stronger decay clears them of noise.
        decay = round(peak / _RATE_OVER_DECAY * (1 if variant.tokenizer.kind in BY_LETTER else 2), 4)
        dropout = 0.07 * math.log2(passes / 2) * (size.parameters / size.tokens) ** 0.25
        dropout = round(min(max(dropout, start.dropout), 0.55), 2)
    budget = {"steps": steps, "seconds": None, "passes": None}
    return with_changes(
        variant,
        network={"dropout": _given(variant.network.dropout, dropout)},
        training={**budget, "learning_rate": peak, "weight_decay": _given(training.weight_decay, decay)},
    )


def _given(value: float | None, otherwise: float) -> float:
    return otherwise if value is None else value
