"""A key that changes makes every user train again. Change one here only together with its version in olai/keys.py."""

import pytest

from olai.keys import bundle_key, dataset_key, network_key
from olai.schemas.corpus import Gutenberg, Java, Poems, Text
from olai.schemas.recipe import Recipe
from olai.schemas.sampling import Sampling
from olai.schemas.variant import Mix, Network, TokenizerSettings, Training, Variant

CORPUS = Poems(kind="poems", sources=["poems.json"], test=0.2)
VARIANT = Variant(tokenizer={"kind": "bpe"}, network={"units": 128}, training={"seconds": 30})
DEFAULTS = {
    Poems: {"validation": 0.1, "test": 0.1, "verse": "any", "format": "auto", "layout": "auto", "line_breaks": ()},
    Gutenberg: {"validation": 0.1, "test": 0.1, "passage_characters": None, "words": False, "examples": 0},
    Java: {"validation": 0.1, "test": 0.1, "comments": False, "blank_lines": False},
    Text: {"validation": 0.1, "test": 0.1, "passage_characters": None, "layout": "auto", "characters": 0},
    TokenizerSettings: {"kind": "auto", "size": None},
    Network: {"cell": "lstm", "layers": 1, "tied": False, "structure": "many-to-many", "padding": "left"},
    Training: {
        "batch_size": 32,
        "unroll": None,
        "stride": 1,
        "optimizer": "muon",
        "clip": 1,
        "validations": 10,
        "seed": 0,
    },
    Mix: {"cache": False, "cache_in_samples": False},
    Sampling: {"prompts": ("",), "temperatures": (0.2, 0.5, 1, 1.2), "temperature": None, "length": None},
}


def key_of(variant):
    return network_key(variant, "bits_per_byte", "dataset")


def test_keys_are_pinned():
    assert dataset_key(CORPUS, ["contents"]) == "da0130232d32f145"
    assert key_of(VARIANT) == "16aa9ded24fe"
    variants = {"tuned": VARIANT, "mixed": Variant(mix=Mix(of="tuned"))}
    recipe = Recipe(name="toy", corpus=CORPUS, variants=variants, sampling=Sampling(length=120))
    assert bundle_key("network", "mixed", recipe) == "911ed8d32e97"


@pytest.mark.parametrize("section", DEFAULTS, ids=lambda section: section.__name__)
def test_defaults_are_pinned_since_no_key_holds_them(section):
    assert {name: section.model_fields[name].default for name in DEFAULTS[section]} == DEFAULTS[section]


def test_a_new_setting_changes_a_key_only_once_it_is_used():
    class LaterPoems(Poems):
        licensed: bool = False

    class LaterTraining(Training):
        averaging: float = 0

    class LaterVariant(Variant):
        training: LaterTraining = LaterTraining()

    assert dataset_key(LaterPoems(**CORPUS.model_dump()), []) == dataset_key(CORPUS, [])
    assert dataset_key(LaterPoems(**CORPUS.model_dump(), licensed=True), []) != dataset_key(CORPUS, [])
    assert key_of(LaterVariant(**VARIANT.model_dump())) == key_of(VARIANT)
    assert key_of(LaterVariant(training={"averaging": 0.9})) != key_of(Variant())


def test_spelled_out_defaults_and_the_names_of_files_are_no_part_of_a_key():
    assert key_of(Variant(**VARIANT.model_dump())) == key_of(VARIANT)
    assert key_of(Variant(training={"warm_start": "./export"})) == key_of(Variant())
    assert dataset_key(CORPUS.model_copy(update={"sources": ("moved.json",)}), []) == dataset_key(CORPUS, [])


def test_making_a_corpus_public_changes_its_networks_and_not_its_dataset():
    assert dataset_key(CORPUS.model_copy(update={"public": True}), []) == dataset_key(CORPUS, [])
    assert network_key(VARIANT, "bits_per_byte", "dataset", public=True) != key_of(VARIANT)
