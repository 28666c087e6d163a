"""Toy corpora and bundles, made without TensorFlow."""

import json
import random

import numpy as np

from olai.corpus.ingest import ingest
from olai.evaluation.held_out import HeldOut, recipe_fingerprints
from olai.inference.bundle import Bundle
from olai.inference.layers import weight_shapes
from olai.packaging import package, write_network
from olai.schemas.bundle import BundleManifest, TrainingRecord
from olai.schemas.recipe import Recipe
from olai.text.tokenizer import learn_tokenizer
from olai.training.hyperparameters import choose_shape

WORDS = "ash birch cedar dune elm fern glade heath ivy juniper kelp larch moss nettle oak pine reed sage".split()  # noqa: SIM905
# So many that lines share few runs of letters, as real ones do.
MANY_WORDS = [first + vowel + last for first in "bdgklmnprst" for vowel in "aeiou" for last in ("n", "sh", "rt", "ll")]
LABEL_WORDS = {"one": WORDS[:9], "two": WORDS[9:]}


def toy_lines(count=300, seed=0, words=WORDS):
    chance = random.Random(seed)
    return [" ".join(chance.choices(words, k=chance.randint(5, 8))) for _ in range(count)]


def toy_recipe(folder, lines=None, name="toy", layout="items", variants=None, public=False, **sections):
    """A recipe for a file of lines that this writes into the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    (source := folder / f"{name}.txt").write_text("\n".join(lines or toy_lines()) + "\n", "utf-8")
    small = {"network": {"units": 16}, "training": {"steps": 30, "batch_size": 8, "unroll": 16, "validations": 3}}
    corpus = {"kind": "text", "sources": [str(source)], "layout": layout, "public": public}
    variants = variants or {"tuned": small, "mixed": {"mix": {"of": "tuned", "cache": True}}}
    return Recipe.model_validate({"name": name, "corpus": corpus, "variants": variants, **sections})


def toy_bundle(folder, recipe=None, variant="tuned", seed=0, scale=0.3, parent=None):
    """A bundle whose network has random weights. Its `mixed` variant has a real n-gram, and so is far better."""
    recipe = recipe or toy_recipe(folder)
    dataset, place = ingest(recipe.corpus, folder), folder / f"{variant}-{seed}"
    if mix := recipe.variants[variant].mix:
        network = toy_bundle(folder, recipe, mix.of, seed, scale, parent)
    else:
        network = _random_network(recipe, variant, dataset, place / "network", seed, scale, parent)
    bundle = package(recipe, variant, dataset, network, place / "bundle")
    bundle.recipe = recipe  # for `register`, since a bundle holds only a part of it
    return bundle


def labelled_recipe(folder):
    """Each label's lines have words of their own."""
    rows = [{"text": line, "label": label} for label, own in LABEL_WORDS.items() for line in toy_lines(150, words=own)]
    (source := folder / "labelled.json").write_text(json.dumps(rows))
    variants = {"tuned": {"network": {"units": 16, "structure": "one-to-many"}}}
    return toy_recipe(folder, variants=variants, corpus={"kind": "text", "sources": [str(source)]})


def labelled_bundle(folder):
    """Its random network has so little to say that the labels' own counts decide."""
    return toy_bundle(folder, labelled_recipe(folder), scale=0.1)


def _random_network(recipe, variant, dataset, path, seed, scale, parent):
    if path.exists():
        return Bundle.open(path)
    settings = choose_shape(recipe.variants[variant], dataset.manifest)
    texts = (document.text for document in dataset.documents("train"))
    tokenizer = learn_tokenizer(texts, settings.tokenizer.kind, settings.tokenizer.size)
    labels = ("one", "two") if settings.network.structure == "one-to-many" else ()
    weights = random_weights(settings.network.architecture(), len(tokenizer), len(labels), seed, scale)
    manifest = BundleManifest(
        recipe={"name": recipe.name, "objective": recipe.measure},
        variant=variant,
        settings=settings.model_dump(exclude={"optional"}),
        datasets=(dataset.manifest.name,),
        running=dataset.manifest.running,
        separator=dataset.manifest.separator,
        labels=labels,
        parameters=sum(values.size for values in weights.values()),
        training=TrainingRecord(steps=0, best_step=0, seconds=0, tokens_per_second=0, passes=0, coverage=0),
    )
    return write_network(path, manifest, tokenizer, weights, dataset, parent)


def held_out(recipe, folder):
    dataset = ingest(recipe.corpus, folder)
    return HeldOut(dataset, [recipe_fingerprints(recipe, dataset)])


def random_weights(network, symbols, labels=0, seed=0, scale=0.3):
    chance = np.random.default_rng(seed)
    found = weight_shapes(network, symbols, labels)
    return {name: (scale * chance.standard_normal(shape)).astype(np.float32) for name, shape in found.items()}
