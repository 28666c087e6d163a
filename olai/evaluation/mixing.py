"""Making a mixed variant from a trained one: count an n-gram, and learn on validation text how far to trust it."""

from pathlib import Path

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from scipy.optimize import minimize

from olai.corpus.dataset import Dataset
from olai.evaluation.baseline import NGRAM_CHARACTERS, count_ngram
from olai.evaluation.bundling import BUNDLE_FOLDER, training_documents, write_mixed
from olai.evaluation.scores import held_out
from olai.inference.blas import one_thread
from olai.inference.bundle import Bundle
from olai.inference.mixture import Opinions, opinions, shares
from olai.inference.stream import Floats, join
from olai.schemas.recipe import Recipe
from olai.text.tokenizer import BOUNDARY

_PRIOR = 0.5  # nats charged per squared weight, which keeps a small validation split from being learned by heart
_ITERATIONS = 60


def mix(recipe: Recipe, variant: str, dataset: Dataset, trained: Bundle, folder: Path) -> Bundle:
    """Publishes `folder/bundle`, or returns the one that is there."""
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "mixing.lock"):
        if not (folder / BUNDLE_FOLDER).exists():
            wanted, tokenizer = recipe.variants[variant].mix, trained.tokenizer
            assert wanted is not None
            settings = trained.manifest.settings.model_copy(update={"mix": wanted})
            ngram = count_ngram(training_documents(dataset, settings.training, NGRAM_CHARACTERS), tokenizer)
            stream = tokenizer.symbols(join(tokenizer.encode(d.text) for d in held_out(dataset, "validation")))
            given, signs = opinions(trained.network, ngram, wanted.cache, stream, np.zeros_like(stream))
            counted = (stream[1:] != BOUNDARY) | (not dataset.manifest.running)
            manifest = trained.manifest.model_copy(update={"recipe": recipe, "variant": variant, "settings": settings})
            write_mixed(
                folder, manifest, trained, ngram.arrays | {"trust": fit(Opinions(given[counted], signs[counted]))}
            )
    return Bundle.open(folder / BUNDLE_FOLDER)


def fit(heard: Opinions) -> Floats:
    """The trust, (signs, partners), under which the mixture spends the fewest bits."""
    shape = heard.signs.shape[1], heard.probabilities.shape[1]
    scale = 1 / len(heard.signs)

    def cost(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        weights = shares(heard.signs, flat.reshape(shape).astype(np.float32))
        joint = weights * heard.probabilities
        mixed = joint.sum(axis=1, keepdims=True) + 1e-30
        gradient = (heard.signs.T @ (weights - joint / mixed)).ravel() + 2 * _PRIOR * flat
        return scale * (_PRIOR * flat @ flat - np.log(mixed, dtype=np.float64).sum()), scale * gradient

    with one_thread():
        found = minimize(cost, np.zeros(np.prod(shape)), jac=True, method="L-BFGS-B", options={"maxiter": _ITERATIONS})
    trust: Floats = found.x.reshape(shape).astype(np.float32)
    return trust
