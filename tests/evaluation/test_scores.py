from collections import Counter

import numpy as np
import pytest

from olai.evaluation import accuracy
from olai.evaluation.scores import baseline, held_out_scores, loss
from olai.inference.predictors.mixture import ComponentOutputs, component_weights
from olai.packaging import fit_gate
from olai.schemas.errors import BadRecipe
from tests.toys import held_out, toy_bundle, toy_recipe


def test_house_has_three_examples():
    assert list(accuracy.examples("house")) == [("hou", "s"), ("hous", "e"), ("house", " ")]


def test_the_prefix_table_backs_off_to_an_ending_that_it_knows():
    table = accuracy.PrefixTable(Counter({"house": 3, "hound": 1}))
    assert table.ranks(["house hound"]).tolist() == [0, 0, 0, 1, 0, 0]
    assert table.ranks(["mouse"]).tolist() == [0, 0, 0]


def test_accuracy_counts_the_examples_and_a_tie_is_no_hit(tmp_path):
    letters = {"tuned": {"tokenizer": {"kind": "letters"}, "network": {"units": 8}}}
    recipe = toy_recipe(tmp_path, variants=letters, objective="accuracy")
    bundle, texts = toy_bundle(tmp_path, recipe, scale=0), held_out(recipe, tmp_path)
    assert accuracy.ranks(bundle.scorer, ["house of cards"]).tolist() == [26] * 6
    assert loss(held_out_scores(bundle, texts), "accuracy") == 1
    assert baseline(recipe, texts)["baseline_accuracy"] == 1


@pytest.mark.parametrize("variant", ["tuned", "windowed", "mixed"])
def test_ranks_are_those_of_reading_the_text_letter_by_letter(tmp_path, variant):
    letters, window = {"kind": "letters"}, {"structure": "many-to-one", "window": 4, "padding": "right"}
    variants = {
        "tuned": {"tokenizer": letters, "network": {"units": 8}},
        "windowed": {"tokenizer": letters, "network": {"units": 8, **window}},
        "mixed": {"mix": {"of": "tuned"}},
    }
    bundle = toy_bundle(tmp_path, toy_recipe(tmp_path, variants=variants, objective="accuracy"), variant)
    text, expected = "heath oak juniper heath a houses cedar", []
    for prefix, letter in (example for word in text.split() for example in accuracy.examples(word)):
        state = bundle.predictor.start(np.zeros(1, np.int32))
        for symbol in bundle.tokenizer.encode(f" {prefix}"):
            (logits,) = bundle.predictor.step(state, np.array([symbol]))
        expected.append((logits >= logits[bundle.tokenizer.encode(letter)]).sum() - 1)
    assert accuracy.ranks(bundle.scorer, [text]).tolist() == expected


def test_a_mix_with_a_useless_network_does_about_as_well_as_the_baseline(tmp_path):
    recipe = toy_recipe(tmp_path, public=True)
    texts = held_out(recipe, tmp_path)
    alone, mixed = (held_out_scores(toy_bundle(tmp_path, recipe, name), texts) for name in ("tuned", "mixed"))
    assert mixed["test_bits_per_byte"] == pytest.approx(baseline(recipe, texts)["baseline_bits_per_byte"], rel=0.05)
    assert loss(mixed, "bits_per_byte") < loss(alone, "bits_per_byte") / 3


def test_each_component_is_weighted_where_it_is_right():
    sure = np.tile(np.array([0, 1], np.float32), 500)
    features = np.column_stack([np.ones_like(sure), sure, np.zeros_like(sure), np.zeros_like(sure)])
    gate_weights = fit_gate(ComponentOutputs(np.column_stack([0.1 + 0.8 * sure, 0.9 - 0.8 * sure]), features))
    assert component_weights(features[:2], gate_weights)[:, 0] == pytest.approx([0, 1], abs=0.05)


def test_accuracy_of_a_text_with_no_english_words_is_refused(tmp_path):
    letters = {"tuned": {"tokenizer": {"kind": "letters"}}}
    recipe = toy_recipe(tmp_path, [f"{n} {n % 7}" for n in range(10, 99)], variants=letters, objective="accuracy")
    with pytest.raises(BadRecipe, match="no word"):
        baseline(recipe, held_out(recipe, tmp_path))
