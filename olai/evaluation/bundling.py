"""Writing bundles. Each is made beside its place and published by rename."""

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from safetensors.numpy import save

from olai.corpus.dataset import Dataset, Document
from olai.inference.bundle import LEXICON_FILE, MEMORY_FILE, NETWORK_FILE, NGRAM_FILE, PIECES_FILE, Bundle
from olai.inference.memory import Memory
from olai.inference.stream import Weights
from olai.schemas.bundle import MANIFEST_FILE, BundleManifest
from olai.schemas.variant import Training
from olai.text.forms import FORMS
from olai.text.tokenizer import Tokenizer

BUNDLE_FOLDER = "bundle"


def training_documents(dataset: Dataset, training: Training, characters: int | None = None) -> Iterable[Document]:
    """What a variant trains on, or about `characters` of that. A smaller sample lies within a larger one."""
    limits = [limit for limit in (training.characters, characters) if limit]
    return dataset.sample("train", min(limits)) if limits else dataset.documents("train")


def write_trained(
    folder: Path,
    manifest: BundleManifest,
    tokenizer: Tokenizer,
    weights: Weights,
    dataset: Dataset,
    parent: Bundle | None = None,
) -> None:
    with _publishing(folder, manifest) as partial:
        (partial / PIECES_FILE).write_text(json.dumps(tokenizer.pieces), "ascii")
        (partial / NETWORK_FILE).write_bytes(save(weights))
        write_memory(partial, manifest, dataset, parent)


def write_memory(folder: Path, manifest: BundleManifest, dataset: Dataset, parent: Bundle | None) -> None:
    """What a bundle keeps of its training text and its ancestors': hashes, and a form's lexicon."""

    def texts() -> Iterator[str]:
        return (document.text for document in training_documents(dataset, manifest.settings.training))

    form = None
    if name := manifest.recipe.sampling.form:
        inherited = parent.form if parent and parent.manifest.recipe.sampling.form == name else None
        form = inherited or FORMS[name]({})
        (folder / LEXICON_FILE).write_text(json.dumps(form.learn(texts()), ensure_ascii=False), "utf-8")
    memory = Memory.of(texts(), parent.memory if parent else None, form.passages if form else None)
    (folder / MEMORY_FILE).write_bytes(save(memory.arrays))


def write_mixed(folder: Path, manifest: BundleManifest, trained: Bundle, arrays: dict[str, NDArray[Any]]) -> None:
    with _publishing(folder, manifest) as partial:
        shutil.copytree(trained.path, partial, dirs_exist_ok=True)
        (partial / NGRAM_FILE).write_bytes(save(arrays))


@contextmanager
def _publishing(folder: Path, manifest: BundleManifest) -> Iterator[Path]:
    partial = folder / f"{BUNDLE_FOLDER}.partial"
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    yield partial
    (partial / MANIFEST_FILE).write_text(manifest.model_dump_json(indent=2), "utf-8")
    partial.rename(folder / BUNDLE_FOLDER)
