"""Whether a schedule's next training starts warm or cold, and how much of the budget it gets. Needs no TensorFlow."""

from olai.corpus.dataset import Dataset
from olai.evaluation.changes import Difference
from olai.evaluation.held_out import HeldOut
from olai.inference.bundle import Bundle
from olai.planning import ColdStart
from olai.schemas.variant import Variant
from olai.training.hyperparameters import choose_shape, choose_size, training_characters

MAX_GROWTH = 1.5  # since the last cold start. Past it, warm starts on code fall over 1% behind a fresh network
MIN_SHARE = 0.15  # of the budget, for a warm start. The share of the corpus that is new is added to it
_TOKENS_ERROR = 0.1  # of an estimate by the parent's tokenizer
_SAMPLED_CHARACTERS = 100_000


def reason_to_start_cold(
    variant: Variant, parent: Bundle, dataset: Dataset, changed: Difference, last: ColdStart
) -> str | None:
    """`changed` is from the parent's dataset to this one, and `last` is the variant's latest cold start."""
    if changed.removes_text:
        return "text has been removed"
    if not HeldOut(dataset, [parent.fingerprints]).find_sample("validation", _SAMPLED_CHARACTERS):
        return "it has trained on all the held-out text"
    variant = choose_shape(variant, dataset.manifest)
    # The parent's tokens tell nothing of another kind's. That waits until the corpus has grown enough for a cold start.
    is_comparable = variant.tokenizer.kind == parent.tokenizer.kind
    if is_comparable and last.units not in (sizes := _sizes(variant, parent, dataset)):
        return f"the corpus and the budget now call for {sizes[1]} units"
    if (growth := dataset.manifest.size.characters / last.characters) >= MAX_GROWTH:
        return f"the corpus is {growth:.1f} times what it was at the last cold start"
    return None


def budget_share(variant: Variant, changed: Difference) -> float:
    return variant.training.retraining_share or round(min(MIN_SHARE + changed.new_share, 1), 2)


def _sizes(variant: Variant, parent: Bundle, dataset: Dataset) -> list[int | None]:
    """The units that a cold start would get with a few tokens fewer, as many as estimated, and a few more."""
    texts = [document.text for document in dataset.sample("train", _SAMPLED_CHARACTERS)]
    tokens_per_character = sum(len(parent.tokenizer.encode(text)) + 1 for text in texts) / sum(map(len, texts))
    characters = training_characters(variant, dataset.manifest)
    estimates = (int(characters * tokens_per_character * (1 + error)) for error in (-_TOKENS_ERROR, 0, _TOKENS_ERROR))
    assert variant.tokenizer.size
    symbols = min(len(parent.tokenizer), variant.tokenizer.size)  # warm starts have grown the parent's past that
    return [choose_size(variant, characters, each, symbols).network.units for each in estimates]
