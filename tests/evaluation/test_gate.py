import numpy as np
import pytest

from olai.corpus.ingest import ingest
from olai.evaluation.gate import Verdict, compare, fair_texts, judge
from olai.evaluation.scores import drift
from olai.schemas.recipe import Gate
from tests.toys import toy_bundle, toy_lines, toy_recipe

WORDS = [f"{first}{vowel}{last}" for first in "bdgklmnprst" for vowel in "aeiou" for last in ("n", "sh", "rt", "ll")]
LINES = toy_lines(400, words=WORDS)


@pytest.fixture(scope="module")
def toys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gate")
    recipe = toy_recipe(folder, LINES)
    return toy_bundle(folder, recipe), toy_bundle(folder, recipe, "mixed"), ingest(recipe.corpus, folder)


def test_a_better_candidate_passes(toys):
    poor, good, dataset = toys
    verdict = judge(Gate(), good, poor, dataset, {})
    assert verdict.passed
    assert verdict.figures["gain"] > verdict.figures["least_gain"] > 0


def test_a_worse_candidate_and_a_copy_are_refused(toys):
    poor, good, dataset = toys
    for candidate in (poor, good):
        verdict = judge(Gate(), candidate, good, dataset, {})
        assert not verdict.passed
        assert "no better" in verdict.reason


def test_a_gain_within_luck_is_refused():
    champion = np.column_stack([np.full(40, 100.0), np.full(40, 50)])
    candidate = champion + np.column_stack([np.tile([10, -10.5], 20), np.zeros(40)])
    verdict = compare(candidate, champion, "bits_per_byte", 0.95)
    assert verdict.figures["gain"] > 0
    assert not verdict.passed
    assert "luck" in verdict.reason


EDITS = {
    "retyped": lambda line: f"1. {line.upper()}".replace(" ", ", "),
    "a word added": lambda line: f"{line} oak",
    "a letter changed": lambda line: f"{line[:3]}x{line[4:]}",
}


@pytest.mark.parametrize("edit", EDITS)
def test_training_on_the_held_out_text_gains_nothing(toys, tmp_path, edit):
    _, good, dataset = toys
    held_out = [document.text for document in dataset.documents("test")]
    cheat = toy_bundle(tmp_path, toy_recipe(tmp_path, [*LINES, *map(EDITS[edit], held_out)]), "mixed")
    trained_on = {document.text for document in ingest(cheat.recipe.corpus, tmp_path).documents("train")}
    leaked = {text for text in held_out if EDITS[edit](text) in trained_on}
    assert len(leaked) > len(held_out) / 2
    assert not leaked & set(fair_texts(dataset, cheat, good))
    assert not judge(Gate(), cheat, good, dataset, {}).passed


def test_with_no_fair_text_it_refuses_and_says_so_even_for_an_ancestor(toys, tmp_path):
    poor, _, dataset = toys
    everything = toy_recipe(tmp_path, [f"{line} {n}" for line in LINES for n in range(5)], name="all")
    ancestor = toy_bundle(tmp_path / "old", everything)
    verdict = judge(
        Gate(), toy_bundle(tmp_path, toy_recipe(tmp_path, LINES), "mixed", parent=ancestor), poor, dataset, {}
    )
    assert not verdict.passed
    assert "no fair text" in verdict.reason


@pytest.mark.parametrize(
    ("metrics", "passed", "words"),
    [
        ({"copies": 0.05}, True, "no champion"),
        ({"copies": 0.5}, False, "above the recipe's limit of 0.1"),
        ({"copies": float("nan")}, False, "above"),
        ({"copied": 0.0}, False, "does not measure"),
    ],
)
def test_limits_hold_even_with_no_champion(toys, metrics, passed, words):
    candidate, _, dataset = toys
    verdict = judge(Gate(limits={"copies": {"max": 0.1}}), candidate, None, dataset, metrics)
    assert verdict.passed == passed
    assert words in verdict.reason


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_candidate_that_fails_the_smoke_test_is_refused(toys, tmp_path):
    broken = toy_bundle(tmp_path, scale=float("inf"))
    assert judge(Gate(), broken, None, toys[2], {}) == Verdict(passed=False, reason="Its weights are not finite.")


def test_drift_shows_that_new_text_is_unlike_the_old(toys, tmp_path):
    _, good, dataset = toys
    grown = ingest(toy_recipe(tmp_path, [*LINES, *toy_lines(40)]).corpus, tmp_path)
    assert drift(good, dataset)["new_documents"] == 0
    figures = drift(good, grown)
    assert (
        figures["new_documents"]
        == grown.manifest.splits["train"].documents - dataset.manifest.splits["train"].documents
    )
    assert figures["new_text_bits_per_byte"] > 1.5 * figures["champion_test_bits_per_byte"]
