"""Writing bundles: a trained network as a plain one, and from that the bundle of a variant. Needs no TensorFlow."""

import json
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save

from olai.cores import side_by_side
from olai.corpus.dataset import Dataset
from olai.evaluation.held_out import HeldOut, training_fingerprints
from olai.evaluation.scores import NGRAM_CHARACTERS, count_ngram
from olai.forms import make_form
from olai.inference.bundle import (
    FINGERPRINTS_FILE,
    GATE_WEIGHTS,
    LEXICON_FILE,
    NETWORK_FILE,
    NGRAM_FILE,
    PIECES_FILE,
    Bundle,
)
from olai.inference.fingerprints import Fingerprints
from olai.inference.predictors.mixture import ComponentOutputs, component_outputs, component_weights
from olai.inference.stream import Floats, Weights, join, one_thread
from olai.schemas.bundle import MANIFEST_FILE, BundleManifest
from olai.schemas.kinds import FormName
from olai.schemas.recipe import Recipe
from olai.schemas.variant import Mix
from olai.storage import publishing
from olai.text.tokenizer import BOUNDARY, Tokenizer

_L2_PENALTY = 0.5  # nats per squared gate weight, which keeps a small validation split from being overfitted
_MAX_ITERATIONS = 60


def write_network(
    path: Path,
    manifest: BundleManifest,
    tokenizer: Tokenizer,
    weights: Weights,
    dataset: Dataset,
    parent: Bundle | None,
) -> Bundle:
    """A bundle with no mix and no form. It takes over what the parent records of its training text."""
    characters = manifest.settings.training.characters
    texts = (document.text for document in dataset.training_documents(characters))
    fingerprints = Fingerprints.of(texts, parent.fingerprints) if parent else training_fingerprints(dataset, characters)
    with _publishing_bundle(path) as draft:
        (draft / PIECES_FILE).write_text(json.dumps(tokenizer.pieces), "ascii")
        (draft / NETWORK_FILE).write_bytes(save(weights))
        (draft / FINGERPRINTS_FILE).write_bytes(save(fingerprints.arrays))
        if parent and parent.form:
            shutil.copyfile(parent.path / LEXICON_FILE, draft / LEXICON_FILE)
        _write_manifest(draft, manifest)
    return Bundle.open(path)


def package(recipe: Recipe, variant: str, dataset: Dataset, network: Bundle, path: Path) -> Bundle:
    """Give a bundle's network the recipe's sampling settings and the variant's mix. Kept if it is at `path` already."""
    if not path.exists():
        mix, form = recipe.variants[variant].mix, recipe.sampling.form
        manifest = network.manifest.model_dump(exclude={"format"})
        manifest |= {"recipe": recipe.model_dump(include={"name", "objective", "sampling"}), "variant": variant}
        manifest["settings"]["mix"] = mix and mix.model_dump()
        with _publishing_bundle(path) as draft:
            for name in (PIECES_FILE, NETWORK_FILE, FINGERPRINTS_FILE):
                shutil.copyfile(network.path / name, draft / name)
            if form:
                _add_form(draft, form, network, dataset)
            manifest["mixing_seconds"] = _add_mix(draft, mix, network, dataset) if mix else 0
            _write_manifest(draft, BundleManifest.model_validate(manifest))
    return Bundle.open(path)


def _add_form(draft: Path, name: FormName, network: Bundle, dataset: Dataset) -> None:
    """The form's lexicon, and fingerprints of the passages that its samples may not repeat."""
    lexicon_file = network.path / LEXICON_FILE
    if network.manifest.recipe.sampling.form == name:  # it has both already
        shutil.copyfile(lexicon_file, draft / LEXICON_FILE)
        return

    def texts() -> Iterator[str]:
        return (document.text for document in dataset.training_documents(network.manifest.settings.training.characters))

    form = make_form(name, json.loads(lexicon_file.read_bytes()) if lexicon_file.exists() else None)
    (draft / LEXICON_FILE).write_text(json.dumps(form.learn(texts()), ensure_ascii=False), "utf-8")
    fingerprints = network.fingerprints.with_passages(passage for text in texts() for passage in form.passages(text))
    (draft / FINGERPRINTS_FILE).write_bytes(save(fingerprints.arrays))


def _add_mix(draft: Path, mix: Mix, network: Bundle, dataset: Dataset) -> float:
    """Count an n-gram, and fit the mixture's gate on validation text. Returns the seconds that it took."""
    started, tokenizer = time.perf_counter(), network.tokenizer
    documents = dataset.training_documents(network.manifest.settings.training.characters, NGRAM_CHARACTERS)
    texts = HeldOut(dataset, [network.fingerprints]).texts("validation")
    stream = tokenizer.symbols(join(map(tokenizer.encode, texts)))
    ngram, from_network = side_by_side(
        lambda: count_ngram(documents, tokenizer), lambda: network.network.score_stream(stream, np.zeros_like(stream))
    )
    given, features = component_outputs(from_network, ngram, mix.cache, stream)
    counted = (stream[1:] != BOUNDARY) | (not dataset.manifest.running)
    gate_weights = fit_gate(ComponentOutputs(given[counted], features[counted]))
    (draft / NGRAM_FILE).write_bytes(save(ngram.arrays | {GATE_WEIGHTS: gate_weights}))
    return time.perf_counter() - started


def fit_gate(outputs: ComponentOutputs) -> Floats:
    """The gate weights, (features, components), under which the mixture spends the fewest bits."""
    from scipy.optimize import minimize

    shape = outputs.gate_features.shape[1], outputs.probabilities.shape[1]
    scale = 1 / len(outputs.gate_features)

    def cost(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        weights = component_weights(outputs.gate_features, flat.reshape(shape).astype(np.float32))
        joint = weights * outputs.probabilities
        mixed = joint.sum(axis=1, keepdims=True) + 1e-30
        gradient = (outputs.gate_features.T @ (weights - joint / mixed)).ravel() + 2 * _L2_PENALTY * flat
        return scale * (_L2_PENALTY * flat @ flat - np.log(mixed, dtype=np.float64).sum()), scale * gradient

    with one_thread():
        found = minimize(
            cost, np.zeros(np.prod(shape)), jac=True, method="L-BFGS-B", options={"maxiter": _MAX_ITERATIONS}
        )
    gate_weights: Floats = found.x.reshape(shape).astype(np.float32)
    return gate_weights


@contextmanager
def _publishing_bundle(path: Path) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with publishing(path) as draft:
        draft.mkdir()
        yield draft


def _write_manifest(folder: Path, manifest: BundleManifest) -> None:
    (folder / MANIFEST_FILE).write_text(manifest.model_dump_json(indent=2), "utf-8")
