"""Writing bundles: a trained network as a plain one, from that a variant's, and its export. Needs no TensorFlow."""

import json
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save

from olai.cores import side_by_side
from olai.corpus.dataset import Dataset, Document
from olai.corpus.outliers import learned_documents
from olai.evaluation.held_out import HeldOut, training_fingerprints
from olai.evaluation.scores import NGRAM_CHARACTERS, count_ngram
from olai.evaluation.temperature import choose_temperature
from olai.forms import BASE_WORDS, Example, Lexicon, WholeForm, make_form
from olai.forms.lines import are_regular
from olai.forms.words import OWN_WORDS
from olai.inference.bundle import (
    FINGERPRINTS_FILE,
    GATE_WEIGHTS,
    LABELS_FILE,
    LEXICON_FILE,
    NETWORK_FILE,
    NGRAM_FILE,
    PIECES_FILE,
    WRITING_GATE_WEIGHTS,
    Bundle,
)
from olai.inference.classifier import count_labels
from olai.inference.fingerprints import Fingerprints
from olai.inference.predictors.mixture import ComponentOutputs, component_outputs, component_weights
from olai.inference.stream import Floats, Weights, join, one_thread
from olai.schemas.bundle import MANIFEST_FILE, BundleManifest
from olai.schemas.checksums import checksums_of
from olai.schemas.errors import DamagedBundle
from olai.schemas.kinds import FormName
from olai.schemas.recipe import Recipe
from olai.schemas.variant import Mix
from olai.storage import publishing, unpublish
from olai.text.sentences import usual_gap
from olai.text.tokenizer import BOUNDARY, BY_LETTER, Tokenizer

_SAMPLED_CHARACTERS = 100_000  # show how the text is laid out
_PROSE_TOKENS = 150  # make about as long a sample as the usual number of characters does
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
    if parent is None:
        fingerprints, private_base, words = training_fingerprints(dataset, characters), False, []
    elif parent.manifest.is_base_for(manifest.recipe.name) or parent.fingerprints.is_blurred:
        fingerprints = training_fingerprints(dataset, characters).on_base(parent.fingerprints)
        private_base, words = not parent.manifest.public, _words(parent, BASE_WORDS, OWN_WORDS)
    else:
        texts = (document.text for document in dataset.training_documents(characters))
        fingerprints = Fingerprints.of(texts, parent.fingerprints)
        private_base, words = parent.manifest.private_base, _words(parent, BASE_WORDS)
    with _publishing_bundle(path) as draft:
        (draft / PIECES_FILE).write_text(json.dumps(tokenizer.pieces), "ascii")
        (draft / NETWORK_FILE).write_bytes(save(weights))
        (draft / FINGERPRINTS_FILE).write_bytes(save(fingerprints.arrays))
        if words:
            _write_lexicon(draft, {BASE_WORDS: words})
        write_manifest(draft, manifest.model_copy(update={"private_base": private_base}))
    return Bundle.open(path)


def package(recipe: Recipe, variant: str, dataset: Dataset, network: Bundle, path: Path) -> Bundle:
    """Give a bundle's network the recipe's sampling settings and the variant's mix. Kept if it is at `path` already."""
    if kept := open_or_discard(path):
        return kept
    mix, is_public = recipe.variants[variant].mix, recipe.corpus.public and not network.manifest.private_base
    texts = [document.text for document in _documents(network, dataset, _SAMPLED_CHARACTERS)]
    is_code = recipe.corpus.kind in ("java", "code")
    is_prose = dataset.manifest.running and not is_code and network.tokenizer.kind != "letters"
    has_shapes = not (dataset.manifest.running or is_code) and are_regular(texts)
    form = recipe.sampling.form or ("lines" if has_shapes and not recipe.sampling.has_rules else None)
    sampling = recipe.sampling.model_dump(exclude_none=True) | {"form": form}
    if is_prose and network.tokenizer.kind not in BY_LETTER:
        sampling.setdefault("length", _PROSE_TOKENS)
    manifest = network.manifest.model_dump(exclude={"format"})
    manifest |= {
        "recipe": {"name": recipe.name, "objective": recipe.measure, "sampling": sampling},
        "variant": variant,
        "code": is_code,
        "public": is_public,
        "sentence_gap": usual_gap(texts) if is_prose else None,
    }
    manifest["settings"]["mix"] = mix and mix.model_dump()
    with _publishing_bundle(path) as draft:
        for name in (PIECES_FILE, NETWORK_FILE, FINGERPRINTS_FILE):
            shutil.copyfile(network.path / name, draft / name)
        _add_form(draft, form, network, dataset, is_public)
        if network.manifest.labels:
            _add_labels(draft, network, dataset, is_public)
        manifest["mixing_seconds"] = _add_mix(draft, mix, network, dataset, is_public) if mix else 0
        write_manifest(draft, BundleManifest.model_validate(manifest))
        if recipe.sampling.temperature is None:
            sampling["temperature"] = choose_temperature(Bundle.open(draft), dataset)
            write_manifest(draft, BundleManifest.model_validate(manifest))
    return Bundle.open(path)


def open_or_discard(path: Path) -> Bundle | None:
    """The bundle that an earlier try has left. A damaged one is deleted, to be made again."""
    try:
        return Bundle.open(path) if path.exists() else None
    except DamagedBundle:
        unpublish(path)
        return None


def _documents(network: Bundle, dataset: Dataset, characters: int | None = None) -> Iterable[Document]:
    """Those that the network trained on, or a sample of them."""
    return dataset.training_documents(network.manifest.settings.training.characters, characters)


def _min_count(is_public: bool) -> int:
    """A bundle keeps no run of tokens, word or shape that occurs less often."""
    return 1 if is_public else 2


def _words(bundle: Bundle, *keys: str) -> list[str]:
    return sorted({word for key in keys for word in bundle.lexicon.get(key, ())})


def _add_form(draft: Path, name: FormName | None, network: Bundle, dataset: Dataset, is_public: bool) -> None:
    """The form's lexicon beside the base's words, and fingerprints of the passages that samples may not repeat."""
    lexicon = {BASE_WORDS: words} if (words := network.lexicon.get(BASE_WORDS)) else {}
    if form := name and make_form(name):
        labels = set(network.manifest.labels)
        examples = (Example(d.text, d.label if d.label in labels else None) for d in _documents(network, dataset))
        lexicon |= form.learn(examples, _min_count(is_public))
    if form or lexicon:
        _write_lexicon(draft, lexicon)
    if isinstance(form, WholeForm) and network.manifest.recipe.sampling.form != name:  # or it has them already
        passages = (passage for document in _documents(network, dataset) for passage in form.passages(document.text))
        (draft / FINGERPRINTS_FILE).write_bytes(save(network.fingerprints.with_passages(passages).arrays))


def _add_labels(draft: Path, network: Bundle, dataset: Dataset, is_public: bool) -> None:
    texts: dict[str, list[str]] = {label: [] for label in network.manifest.labels}
    characters = network.manifest.settings.training.characters
    for document in learned_documents(dataset, is_public, characters, NGRAM_CHARACTERS):
        texts.get(document.label or "", []).append(document.text)
    (draft / LABELS_FILE).write_bytes(save(count_labels(network.tokenizer, texts, _min_count(is_public))))


def _add_mix(draft: Path, mix: Mix, network: Bundle, dataset: Dataset, is_public: bool) -> float:
    """Count an n-gram, and fit the mixture's gate on validation text. Returns the seconds that it took."""
    started, tokenizer = time.perf_counter(), network.tokenizer
    documents = learned_documents(dataset, is_public, network.manifest.settings.training.characters, NGRAM_CHARACTERS)
    texts = HeldOut(dataset, [network.fingerprints]).texts("validation")
    stream = tokenizer.symbols(join(map(tokenizer.encode, texts)))
    ngram, from_network = side_by_side(
        lambda: count_ngram(documents, tokenizer, _min_count(is_public)),
        lambda: network.network.score_stream(stream, np.zeros_like(stream)),
    )
    given, features = component_outputs(from_network, ngram, mix.cache, stream)
    counted = (stream[1:] != BOUNDARY) | (not dataset.manifest.running)
    outputs = ComponentOutputs(given[counted], features[counted])
    gates = {GATE_WEIGHTS: fit_gate(outputs)}
    if mix.cache and not mix.cache_in_samples:  # a cache of the sample's own words makes each repeat the likelier
        gates[WRITING_GATE_WEIGHTS] = fit_gate(outputs.without_cache())
    (draft / NGRAM_FILE).write_bytes(save(ngram.arrays | gates))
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


def export(bundle: Bundle, folder: Path) -> None:
    """Fill a folder with the bundle as it may leave the home: with no path, and no hash that confirms private text."""
    for file in _data_files(bundle.path):
        shutil.copyfile(file, folder / file.name)
    if not bundle.manifest.public:
        (folder / FINGERPRINTS_FILE).write_bytes(save(bundle.fingerprints.blurred().arrays))
    manifest = bundle.manifest.model_dump(exclude={"format": True, "settings": {"training": {"warm_start"}}})
    manifest["recipe"] = bundle.manifest.recipe.model_dump(include={"name", "objective", "sampling"})
    write_manifest(folder, BundleManifest.model_validate(manifest))


@contextmanager
def _publishing_bundle(path: Path) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with publishing(path) as draft:
        draft.mkdir()
        yield draft


def _write_lexicon(folder: Path, lexicon: Lexicon) -> None:
    (folder / LEXICON_FILE).write_text(json.dumps(lexicon, ensure_ascii=False), "utf-8")


def write_manifest(folder: Path, manifest: BundleManifest) -> None:
    """Call it last, since it records the checksums of the other files."""
    whole = manifest.model_copy(update={"checksums": checksums_of(_data_files(folder))})
    (folder / MANIFEST_FILE).write_text(whole.model_dump_json(indent=2), "utf-8")


def _data_files(folder: Path) -> list[Path]:
    """Not those that a file manager leaves, such as `._pieces.json`."""
    found = [*folder.glob("[!.]*.json"), *folder.glob("[!.]*.safetensors")]
    return [file for file in found if file.name != MANIFEST_FILE]
