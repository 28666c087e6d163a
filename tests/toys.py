"""Toy corpora and bundles, made without TensorFlow."""

import random

import numpy as np

from olai.corpus.ingest import ingest
from olai.evaluation.bundling import BUNDLE_FOLDER, write_trained
from olai.evaluation.mixing import mix
from olai.inference.bundle import Bundle
from olai.schemas.bundle import BundleManifest, TrainingRecord
from olai.schemas.recipe import Recipe
from olai.text.vocabulary import learn
from olai.training.weights import shapes

WORDS = "ash birch cedar dune elm fern glade heath ivy juniper kelp larch moss nettle oak pine reed sage".split()  # noqa: SIM905


def toy_lines(count=300, seed=0, words=WORDS):
    chance = random.Random(seed)
    return [" ".join(chance.choices(words, k=chance.randint(5, 8))) for _ in range(count)]


def toy_recipe(folder, lines=None, name="toy", layout="items", variants=None, **sections):
    """A recipe for a file of lines that this writes into the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    (source := folder / f"{name}.txt").write_text("\n".join(lines or toy_lines()) + "\n", "utf-8")
    small = {"network": {"units": 16}, "training": {"steps": 30, "batch_size": 8, "unroll": 16, "validations": 3}}
    corpus = {"kind": "text", "sources": [str(source)], "layout": layout}
    variants = variants or {"tuned": small, "mixed": {"mix": {"of": "tuned", "cache": True}}}
    return Recipe.model_validate({"name": name, "corpus": corpus, "variants": variants, **sections})


def toy_bundle(folder, recipe=None, variant="tuned", seed=0, scale=0.3, parent=None):
    """A bundle whose network has random weights. Its `mixed` variant has a real n-gram, and so is far better."""
    recipe = recipe or toy_recipe(folder)
    dataset = ingest(recipe.corpus, folder)
    settings = recipe.variants[variant]
    if settings.mix:
        trained = toy_bundle(folder, recipe, settings.mix.of, seed, scale, parent)
        return mix(recipe, variant, dataset, trained, folder / f"{variant}-{seed}")
    place = folder / f"{variant}-{seed}"
    if not (place / BUNDLE_FOLDER).exists():
        tokenizer = learn((document.text for document in dataset.documents("train")), settings.tokenizer)
        labels = ("one", "two") if settings.network.structure == "one-to-many" else ()
        weights = random_weights(settings.network, len(tokenizer), len(labels), seed, scale)
        manifest = BundleManifest(
            recipe=recipe,
            variant=variant,
            settings=settings,
            datasets=(dataset.manifest.name,),
            running=dataset.manifest.running,
            separator=dataset.manifest.separator,
            labels=labels,
            parameters=sum(values.size for values in weights.values()),
            training=TrainingRecord(steps=0, best_step=0, seconds=0, tokens_per_second=0, passes=0, coverage=0),
        )
        write_trained(place, manifest, tokenizer, weights, dataset, parent)
    return Bundle.open(place / BUNDLE_FOLDER)


def random_weights(network, symbols, labels=0, seed=0, scale=0.3):
    chance = np.random.default_rng(seed)
    found = shapes(network, symbols, labels)
    return {name: (scale * chance.standard_normal(shape)).astype(np.float32) for name, shape in found.items()}
