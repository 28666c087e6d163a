import json
from dataclasses import replace

import pytest

import olai
from olai.corpus.ingest import ingest
from olai.evaluation.checks import check_metrics, load_checks, measured_checks
from olai.evaluation.evaluate import evaluate
from olai.evaluation.gate import Contender, judge
from olai.keys import bundle_key
from olai.schemas.errors import BadRecipe
from olai.schemas.recipe import Gate
from tests.toys import MANY_WORDS, toy_bundle, toy_lines, toy_recipe


def recipe_with(folder, code, **settings):
    (folder / "own.py").write_text(code)
    recipe = 'name = "toy"\n[corpus]\nkind = "text"\n[checks]\nok = "own.py:ok"\n[variants.tuned]\n'
    (folder / "recipe.toml").write_text(recipe)
    return olai.load_recipe(folder / "recipe.toml", settings=settings)


def test_a_check_is_measured_on_samples_raw_samples_and_real_text(tmp_path):
    bundle, checks = toy_bundle(tmp_path), {"has_tree": lambda text: "a" in text, "size": len}
    dataset = ingest(bundle.recipe.corpus, tmp_path)
    metrics = evaluate(bundle, dataset, checks=checks).metrics
    for group, raw in (("samples", False), ("raw", True)):
        sizes = [len(sample.text) for sample in bundle.generate(n=256, seed=0, raw=raw)]
        assert metrics[f"{group}_size"] == pytest.approx(sum(sizes) / 256)
    assert 20 < metrics["real_size"] < 50 and 0 < metrics["samples_has_tree"] < 1
    assert measured_checks(metrics) == ["has_tree", "size"]


def test_a_check_is_found_beside_its_recipe_and_keyed_by_its_code(tmp_path):
    (tmp_path / "beside_check.py").write_text("SIZE = 3")
    first = recipe_with(tmp_path, "from beside_check import SIZE\ndef ok(text): return len(text) == SIZE")
    key = bundle_key("network", "tuned", first)
    assert check_metrics(load_checks(first.checks), ["oak", "pine", ""]) == {"ok": 0.5}
    edited = recipe_with(tmp_path, "def ok(text): return 7")
    assert check_metrics(load_checks(edited.checks), ["oak"]) == {"ok": 7}
    assert bundle_key("network", "tuned", edited) != key


@pytest.mark.parametrize(
    ("code", "settings", "message"),
    [
        ("def ok(text): return 1 / 0", {}, "The check ok failed on 'oak': ZeroDivisionError"),
        ("def ok(text): pass", {}, "The check ok gave None"),
        ("def ok(text): return '1'", {}, "gave '1'"),
        ("def ok(text): return float('nan')", {}, "gave nan"),
        ("\nimport not_installed", {}, r"cannot be imported: ModuleNotFoundError.*line 2"),
        ("def other(text): pass", {}, "has no function ok"),
        ("", {"checks.ok": "nowhere.py:ok"}, r"nowhere\.py cannot be read"),
        ("", {"checks.ok": "own.py"}, r"write it as"),
        ("", {"checks.copies": "own.py:ok"}, "needs another name"),
        ("", {"objective": "okay"}, "choose from bits_per_byte, accuracy, ok"),
    ],
)
def test_a_faulty_check_is_named(tmp_path, code, settings, message):
    with pytest.raises(BadRecipe, match=message):
        check_metrics(load_checks(recipe_with(tmp_path, code, **settings).checks), ["oak"])


@pytest.fixture(scope="module")
def contenders(tmp_path_factory):
    """One that predicts well, and one that does not."""
    recipe = toy_recipe(folder := tmp_path_factory.mktemp("gate"), toy_lines(600, words=MANY_WORDS))
    return [
        Contender(name, toy_bundle(folder, recipe, name), ingest(recipe.corpus, folder)) for name in ("mixed", "tuned")
    ]


@pytest.mark.parametrize(
    ("predicts_better", "value", "kind", "words"),
    [
        (False, 0.6, "passed", "better by the check ok"),
        (True, 0.4, "refused", "worse by the check ok"),
        (True, 0.49, "passed", "bits per byte"),
        (False, 0.51, "refused", "bits per byte"),
        (True, None, "undecided", "has no samples_ok"),
    ],
)
def test_the_check_decides_at_the_gate_unless_it_is_level(contenders, predicts_better, value, kind, words):
    own, its = contenders if predicts_better else contenders[::-1]
    measured = [{"samples_ok": each, "samples_ok_error": 0.02} if each else {} for each in (value, 0.5)]
    verdict = judge(Gate(), replace(own, metrics=measured[0]), replace(its, metrics=measured[1]), check="ok")
    assert verdict.kind == kind and words in verdict.reason


def test_a_recipes_grammar_is_read_beside_it_and_checked_before_training(tmp_path):
    (tmp_path / "own.json").write_text(schema := json.dumps({"type": "integer"}))
    (file := tmp_path / "recipe.toml").write_text(
        'name = "toy"\n[corpus]\nkind = "text"\n[sampling]\ngrammar = "own.json"\n[variants.tuned]\n'
    )
    assert olai.load_recipe(file).sampling.grammar == schema
    with pytest.raises(olai.OlaiError, match="unclosed group"):
        olai.load_recipe("text", settings={"sampling.pattern": "(a"})
