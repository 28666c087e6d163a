"""The forms that are learned from a corpus. The networks here are random, so only the mask keeps the form."""

import json
import random
import re

import pytest

from olai.forms import Budget, Example
from olai.forms.lines import LinesForm, are_regular
from olai.forms.words import WordsForm
from olai.schemas.recipe import Recipe
from tests.toys import WORDS, toy_bundle, toy_lines, toy_recipe

CHARACTERS = "山水風月花鳥雲天江春秋夜日人心"


def poem(chance, size, lines):
    return "\n".join(
        "{}，{}。".format(*("".join(chance.choices(CHARACTERS, k=size)) for _ in "ab")) for _ in range(lines)
    )


def line_lengths(text):
    return {len(part) for part in re.findall(r"\w+", text)}


@pytest.fixture(scope="module")
def poet(tmp_path_factory):
    folder, chance = tmp_path_factory.mktemp("poet"), random.Random(0)
    sizes = {"one": 5, "two": 7}
    poems = [
        {"text": poem(chance, sizes[k], chance.choice((2, 4))), "kind": k} for k in chance.choices([*sizes], k=200)
    ]
    (folder / "poems.json").write_text(json.dumps(poems))
    corpus = {"kind": "poems", "sources": [str(folder / "poems.json")], "text": "text", "label": "kind"}
    variants = {"tuned": {"network": {"units": 8, "structure": "one-to-many"}}}
    return toy_bundle(folder, Recipe(name="poet", corpus=corpus, variants=variants))


def test_poems_of_regular_shapes_keep_them_by_default(poet):
    samples = poet.generate(n=50, seed=0)
    assert poet.manifest.recipe.sampling.form == "lines"
    assert all(line_lengths(s.text) in ({5}, {7}) and s.text.count("\n") in (1, 3) for s in samples)
    assert not any(poet.form.describe(sample.text).faults for sample in samples)
    assert all(poet.form.describe(sample.text).faults for sample in poet.generate(n=9, seed=0, raw=True))


@pytest.mark.parametrize(("label", "size"), [("one", 5), ("two", 7)])
def test_a_label_picks_among_the_shapes(poet, label, size):
    assert all(line_lengths(sample.text) == {size} for sample in poet.generate(n=30, label=label, seed=0))


def test_a_prompt_picks_a_shape_and_one_that_fits_none_is_continued_freely(poet):
    assert all(line_lengths(s.text) == {7} for s in poet.generate("山水風月花鳥", n=9, label="one", seed=0))
    assert all(s.completion and not s.problem for s in poet.generate("山水，", n=9, seed=0))


def test_lists_and_free_verse_have_no_shapes_and_a_shape_of_one_poem_is_not_kept():
    assert not are_regular(["anna", "emma", "otto"] * 9)
    assert not are_regular(["\n".join(toy_lines(4, seed)) for seed in range(200)])
    assert LinesForm.learn(map(Example, ["ab,\ncd.", "ef!\ngh?", "a\nb"]), 1) == {"shapes": ["xx.\nxx.$"] * 2}


@pytest.mark.parametrize("kind", ["characters", "bpe"])
def test_the_words_form_writes_only_words_of_the_corpus(tmp_path, kind):
    variants = {"tuned": {"network": {"units": 8}, "tokenizer": {"kind": kind, "size": 40}}}
    bundle = toy_bundle(tmp_path, toy_recipe(tmp_path, variants=variants, sampling={"form": "words", "length": 3000}))

    def written(*prompt, **options):
        return {word for sample in bundle.generate(*prompt, n=20, seed=0, **options) for word in sample.text.split()}

    assert written() <= {*WORDS} and written("oak jun") <= {*WORDS}
    assert written(raw=True) - {*WORDS}
    assert all(word.startswith("Zq") for word in written("Zq") - {*WORDS})


def test_the_words_mask_ignores_case_and_marks_and_knows_the_words_of_a_base():
    form = WordsForm({"words": ["don", "oak", "t"], "base": ["elm"]})
    mask = form.mask("An O", Budget())
    assert mask.after("ak, DON’t 12 el") and mask.after("ak elm").after("")
    assert not (mask.after("a ") or mask.after("ak x") or mask.after("a").after(""))
    assert form.describe("Oak and elm").faults == ["and is no known word."]
