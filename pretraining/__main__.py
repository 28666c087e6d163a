"""Pretrain the English base and put it into the package. Stopped, it goes on from its checkpoint.

python -m pretraining ARCHIVE WORK_FOLDER
"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
from safetensors.numpy import save

from olai import packaging
from olai.corpus.ingest import ingest
from olai.forms import Example
from olai.forms.words import WordsForm
from olai.inference.bundle import LEXICON_FILE, NETWORK_FILE
from olai.recipes.loading import load_recipe
from olai.registry.loading import BASES_FOLDER
from olai.schemas.bundle import BundleManifest
from olai.training.checkpoint import TrainingProgress
from olai.training.trainer import train
from pretraining.books import books

RECIPE = Path(__file__).with_name("english.toml")
VARIANT = "base"


def main(archive: Path, work: Path) -> None:
    (work / "books").mkdir(parents=True, exist_ok=True)
    for name, text in books(archive):
        (work / "books" / name).write_text(text, "utf-8")
    recipe = load_recipe(shutil.copy(RECIPE, work))
    dataset = ingest(recipe.corpus, work)
    network = train(recipe, VARIANT, dataset, work / VARIANT, report=_print_progress)
    bundle = packaging.package(recipe, VARIANT, dataset, network, work / "bundle")
    packaging.export(bundle, folder := BASES_FOLDER / "english")
    (folder / NETWORK_FILE).write_bytes(save({name: each.astype(np.float16) for name, each in bundle.weights.items()}))
    # A word that stands once in so much text is most often a misprint.
    lexicon = WordsForm.learn((Example(document.text) for document in dataset.documents("train")), min_count=2)
    (folder / LEXICON_FILE).write_text(json.dumps(lexicon, ensure_ascii=False), "utf-8")
    packaging.write_manifest(folder, BundleManifest.read(folder))


def _print_progress(progress: TrainingProgress) -> None:
    if progress.validation:
        print(f"Step {progress.step:,} of {progress.steps:,}: {progress.validation}", flush=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
