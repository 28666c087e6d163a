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
from olai.inference.bundle import MEMORY_FILE, NETWORK_FILE, NGRAM_FILE, PIECES_FILE, Bundle
from olai.inference.memory import Memory
from olai.inference.stream import Weights
from olai.schemas.bundle import MANIFEST_FILE, BundleManifest
from olai.schemas.variant import Training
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
    texts = (document.text for document in training_documents(dataset, manifest.settings.training))
    with _publishing(folder, manifest) as partial:
        (partial / PIECES_FILE).write_text(json.dumps(tokenizer.pieces), "ascii")
        (partial / NETWORK_FILE).write_bytes(save(weights))
        (partial / MEMORY_FILE).write_bytes(save(Memory.of(texts, parent and parent.memory).arrays))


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
