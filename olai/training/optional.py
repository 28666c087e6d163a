"""Whether an optional variant runs: its warm start is tried on the corpus, untrained. Needs no TensorFlow."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import regex

from olai.corpus.dataset import Dataset
from olai.evaluation.held_out import not_trained_on
from olai.inference.bundle import Bundle
from olai.inference.predictors.ngram import Ngram
from olai.inference.scorer import Scorer
from olai.inference.stream import join, one_thread, softmax
from olai.schemas.errors import BadRecipe
from olai.schemas.recipe import Recipe
from olai.schemas.variant import Variant
from olai.text.tokenizer import BOUNDARY, learn_tokenizer, utf8
from olai.training.hyperparameters import choose_shape, mismatch

# A base's bits over those of a small n-gram of the corpus.
MAY_HELP = 1.5
WINS = 0.95
SHARE_BESIDE_WINNER = 0.1  # of a time budget, for the variants that start from scratch
MAX_READ_SHARE = 0.2  # of the corpus. Past it, too little fair text is left, or some that was read goes unnoticed

_SNIPPET = regex.compile(r"\S.{0,159}", regex.DOTALL)
_SNIPPETS, _SNIPPET_TOKENS = 48, 40
_NGRAM_CHARACTERS, _NGRAM_ORDER = 100_000, 5
_CHECKED_DOCUMENTS = 200


def settle_optional(
    recipe: Recipe, asked: Sequence[str], dataset: Dataset, open_bundle: Callable[[str], Bundle]
) -> tuple[Recipe, dict[str, str]]:
    """The recipe as it will run, with no optional variant, and why each that was `asked` for is left out of it."""
    wanted = {mix.of if (mix := recipe.variants[name].mix) else name for name in asked}
    optional = [name for name, variant in recipe.variants.items() if variant.optional]
    taken = {
        variant.training.warm_start: name for name, variant in recipe.variants.items() if name in wanted - {*optional}
    }
    ratios, passed_over = {}, {}
    for name in (name for name in optional if name in wanted):
        if not (model := recipe.variants[name].training.warm_start):
            passed_over[name] = "it has no warm start."
        elif model in taken:
            passed_over[name] = f"{taken[model]} starts from {model} already."
        elif isinstance(found := _try(recipe.variants[name], open_bundle(model), dataset), str):
            passed_over[name] = f"{model} {found}"
        else:
            ratios[name] = found
    if passed_over and wanted <= passed_over.keys():
        name, reason = next(iter(passed_over.items()))
        raise BadRecipe(f"{name} is passed over: {reason} To insist, add --set variants.{name}.optional=false.")
    dropped = set(optional) - ratios.keys()
    share = SHARE_BESIDE_WINNER if min(ratios.values(), default=math.inf) <= WINS else 1
    variants = {
        name: _settled(variant, share)
        for name, variant in recipe.variants.items()
        if name not in dropped and not (variant.mix and variant.mix.of in dropped)
    }
    return recipe.model_copy(update={"variants": variants}), passed_over


def _settled(variant: Variant, share: float) -> Variant:
    training = variant.training
    is_cut = not (variant.mix or training.warm_start or training.steps or training.passes)
    return variant.model_copy(update={"optional": False, "training": training.with_share(share if is_cut else 1)})


def _try(variant: Variant, base: Bundle, dataset: Dataset) -> float | str:
    """The base's bits over the n-gram's, or why it is of no use."""
    if reason := mismatch(choose_shape(variant, dataset.manifest, base.manifest.settings), base.manifest.settings):
        return f"has another shape: {reason}."
    documents = dataset.sample("train", _NGRAM_CHARACTERS)
    bits, snippets = _score_snippets(base, dataset)
    characters = learn_tokenizer((document.text for document in documents), "characters")
    stream = characters.symbols(join(characters.encode(document.text) for document in documents))
    ratio = bits / Scorer(characters, Ngram.count(stream, len(characters), _NGRAM_ORDER), False).total(snippets).bits
    if not ratio <= MAY_HELP:
        return f"needs {ratio:.1f} times the bits of a small n-gram for this text, too many to help."
    checked = documents[:: math.ceil(len(documents) / _CHECKED_DOCUMENTS)]
    new = not_trained_on(checked, [base.fingerprints], dataset.manifest.running)
    if sum(len(each.text) for each in new) < (1 - MAX_READ_SHARE) * sum(len(each.text) for each in checked):
        return "has trained on this text, so its scores would not be fair."
    return ratio


def _score_snippets(base: Bundle, dataset: Dataset) -> tuple[float, list[str]]:
    """The base's bits for short pieces of validation text, and those. Read side by side, they take few steps."""
    documents, tokenizer = dataset.sample("validation", _NGRAM_CHARACTERS), base.tokenizer
    found = [snippet for document in documents for snippet in _SNIPPET.findall(document.text)] or [" "]
    texts = found[:: math.ceil(len(found) / _SNIPPETS)]
    rows = [tokenizer.encode(text)[:_SNIPPET_TOKENS] for text in texts]
    tokens = np.array([np.pad(row, (1, _SNIPPET_TOKENS - len(row)), constant_values=BOUNDARY) for row in rows]).T
    symbols, state, bits = tokenizer.symbols(tokens), base.network.start(np.zeros(len(rows), np.int32)), 0.0
    with one_thread():
        for fed, following in pairwise(symbols[: 1 + max(map(len, rows))]):
            given = softmax(base.network.step(state, fed))[np.arange(len(rows)), following]
            bits -= np.log2(given[following != BOUNDARY] + np.finfo(np.float32).tiny).sum()
    read = [utf8(text)[: tokenizer.byte_sizes(row).sum()] for text, row in zip(texts, rows, strict=True)]
    return float(bits + 8 * (tokens < 0).sum()), [part.decode(errors="ignore") for part in read]
