import random

import pytest

from olai.corpus.ingest import ingest
from olai.evaluation.evaluate import evaluate
from olai.evaluation.held_out import HeldOut
from olai.evaluation.scores import baseline
from olai.inference.fingerprints import Fingerprints
from olai.recipes.loading import load_recipe
from olai.report.heatmaps import document_starts
from olai.schemas.errors import BadSource
from tests.toys import MANY_WORDS, held_out, toy_bundle, toy_lines, toy_recipe

LINES = toy_lines(400, words=MANY_WORDS)
EDITS = {
    "retyped": lambda line: f"1. {line.upper()}".replace(" ", ", "),
    "a word added": lambda line: f"{line} oak",
    "a letter changed": lambda line: f"{line[:3]}x{line[4:]}",
}


@pytest.mark.parametrize("split", ["validation", "test"])
@pytest.mark.parametrize("edit", EDITS)
def test_a_light_edit_of_a_training_document_is_not_held_out(tmp_path, edit, split):
    twin = {line: EDITS[edit](line) for line in LINES} | {EDITS[edit](line): line for line in LINES}
    texts = held_out(toy_recipe(tmp_path, list(twin)), tmp_path)
    trained, all_of_it = ({d.text for d in texts.dataset.documents(each)} for each in ("train", split))
    assert set(texts.texts(split)) == {text for text in all_of_it if twin[text] not in trained} != all_of_it


def test_the_table_the_baseline_and_the_report_leave_out_what_an_ancestor_trained_on(tmp_path):
    recipe = toy_recipe(tmp_path, LINES, sampling={"length": 20})
    dataset = ingest(recipe.corpus, tmp_path)
    old = toy_bundle(tmp_path / "old", toy_recipe(tmp_path / "old", [f"{line} oak" for line in LINES]))
    bundle = toy_bundle(tmp_path, recipe, "mixed", parent=old)
    trained = {document.text for document in ingest(old.recipe.corpus, tmp_path).documents("train")}
    new = {s: [d.text for d in dataset.documents(s) if f"{d.text} oak" not in trained] for s in ("validation", "test")}
    metrics, texts = evaluate(bundle, dataset).metrics, HeldOut(dataset, [bundle.fingerprints])
    for split, own in new.items():
        assert 0 < len(own) < dataset.manifest.splits[split].documents / 2
        assert metrics[f"{split}_bits_per_byte"] == pytest.approx(bundle.scorer.total(own).bits_per_byte)
    assert document_starts(texts, "test", 10_000, each=100) == new["test"]
    assert baseline(recipe, texts) != baseline(recipe, held_out(recipe, tmp_path))
    cold = toy_bundle(tmp_path, recipe, seed=1)
    shared = evaluate(cold, dataset, [old.fingerprints]).metrics["test_bits_per_byte"]
    assert shared == pytest.approx(cold.scorer.total(new["test"]).bits_per_byte)


@pytest.mark.parametrize("count", [300, 3000])
def test_lines_of_one_template_are_no_edits_of_each_other(tmp_path, count):
    chance, towns = random.Random(0), ["Leeds", "York", "Bristol", "Glasgow", "Cardiff", "Belfast", "Dundee"]
    template = "Order {} was shipped from the depot at {} to {} on day {}"
    lines = [
        template.format(chance.randrange(10**5), *chance.sample(towns, 2), chance.randrange(30)) for _ in range(count)
    ]
    texts = held_out(toy_recipe(tmp_path, lines), tmp_path)
    assert len(texts.sample("test")) > 0.9 * texts.dataset.manifest.splits["test"].documents


def test_a_document_that_grows_every_night_does_not_pass_for_stock_phrases():
    fingerprints = None
    for night in range(5, 25):
        fingerprints = Fingerprints.of([" ".join(LINES[:night])], fingerprints)
    assert fingerprints.resembles(" ".join(LINES[:26]))
    assert fingerprints.resembles(" ".join(LINES[:200]))


def test_the_other_split_stands_in_for_one_with_nothing_new_and_with_neither_it_says_so(tmp_path):
    dataset = ingest(toy_recipe(tmp_path, LINES).corpus, tmp_path)
    texts = HeldOut(dataset, [Fingerprints.of(document.text for document in dataset.documents("test"))])
    assert texts.sample("test") == list(dataset.documents("validation"))
    with pytest.raises(BadSource, match=r"no text to score on.*corpus\.test"):
        HeldOut(dataset, [Fingerprints.of(LINES)]).sample("test")


def test_other_spellings_of_the_tang_poems_are_not_held_out(corpora, home):
    texts = held_out(load_recipe("poems", [corpora / "poems" / "tang300.json"]), home.path)
    kept = sum(len(texts.sample(split)) for split in ("validation", "test"))
    assert 0.8 < kept / sum(texts.dataset.manifest.splits[split].documents for split in ("validation", "test")) < 1
