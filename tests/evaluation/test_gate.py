from dataclasses import replace

import pytest

from olai.corpus.ingest import ingest
from olai.evaluation.changes import Difference, Inspection
from olai.evaluation.evaluate import evaluate
from olai.evaluation.gate import Contender, judge
from olai.inference.scorer import Scorer
from olai.recipes.loading import load_recipe
from olai.schemas.recipe import Gate, Recipe
from tests.toys import MANY_WORDS, toy_bundle, toy_lines, toy_recipe

LINES = toy_lines(1000, words=MANY_WORDS)
SUSPECT = Inspection(Difference(1, 0.5), {}, {"strange": "The new text is strange."})


def contender(folder, recipe=None, variant="mixed", **options):
    recipe = recipe or toy_recipe(folder, LINES)
    return Contender("toy/9", toy_bundle(folder, recipe, variant, **options), ingest(recipe.corpus, folder))


def costing(version, factor, only=lambda document: True):
    """The same version, but that it needs so many times the bits."""

    class Scaled(Scorer):
        def token_bits(self, documents, labels=None):
            spent = super().token_bits(documents, labels)
            return [bits * (factor if only(own) else 1) for own, bits in zip(documents, spent, strict=True)]

    bundle = type(version.bundle)(version.bundle.path)
    bundle.scorer = Scaled(bundle.tokenizer, bundle.predictor, bundle.scorer.ends)
    return replace(version, bundle=bundle)


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    return contender(tmp_path_factory.mktemp("gate"))


@pytest.mark.parametrize(
    ("factor", "changed", "kind", "words"),
    [
        (0.98, False, "passed", "It is better"),
        (1, False, "refused", "no better"),
        (1, True, "passed", "not worse"),
        (1.009, True, "passed", "not worse"),
        (1.02, True, "refused", "It is worse"),
    ],
)
def test_a_change_need_only_be_not_worse_and_anything_else_needs_a_gain(good, factor, changed, kind, words):
    verdict = judge(Gate(), costing(good, factor), good, changed=changed)
    assert (verdict.kind, words in verdict.reason, verdict.unfit) == (kind, True, False)
    assert ("olai promote toy/9 --force" in verdict.advice) == (kind != "passed")


@pytest.mark.parametrize(("factor", "changed", "words"), [(0, False, "may be luck"), (4, True, "may be worse")])
def test_a_difference_in_one_document_is_too_little_to_tell(good, factor, changed, words):
    first = good.bundle.tokenizer.encode(next(good.dataset.documents("test")).text).tolist()
    verdict = judge(Gate(), costing(good, factor, lambda own: own.tolist() == first), good, changed=changed)
    assert (verdict.kind, words in verdict.reason) == ("undecided", True)


def test_small_losses_do_not_add_up(good):
    champion, kinds = good, []
    for night in (1, 2):
        candidate = costing(good, 1.008**night)
        kinds.append((verdict := judge(Gate(), candidate, champion, anchor=good, changed=True)).kind)
        champion = candidate
    assert (kinds, "lost ground since the anchor" in verdict.reason) == (["passed", "refused"], True)
    assert judge(Gate(), champion, champion, anchor=good, changed=True).kind == "passed"  # it adds no loss


def test_a_gain_on_new_text_does_not_pay_for_a_loss_on_the_anchors(good, tmp_path):
    grown = contender(tmp_path, toy_recipe(tmp_path, [*LINES, *toy_lines(1000)]))
    assert judge(Gate(), costing(grown, 1.1), good, changed=True).kind == "passed"
    assert judge(Gate(), costing(grown, 1.1), good, anchor=good, changed=True).kind == "refused"


def test_text_that_an_earlier_release_misread_does_not_anchor_the_gate(good, tmp_path):
    misread = contender(tmp_path, toy_recipe(tmp_path, [line[::-1] for line in LINES]))
    assert judge(Gate(), good, misread, anchor=misread, changed=True).kind == "refused"
    misread.dataset.manifest = misread.dataset.manifest.model_copy(update={"readers": 0})
    assert judge(Gate(), good, misread, anchor=misread, changed=True).kind == "passed"


def test_forgetting_removed_text_may_cost_a_little(good, tmp_path):
    smaller = contender(tmp_path, toy_recipe(tmp_path, LINES[5:]))
    assert [judge(Gate(), costing(smaller, n), good, good, changed=True).kind for n in (1.03, 1.1)] == [
        "passed",
        "refused",
    ]


def test_one_book_with_two_test_passages_is_enough(tmp_path):
    book = contender(tmp_path, toy_recipe(tmp_path, LINES, layout="running"))
    assert book.dataset.manifest.splits["test"].documents <= 2
    assert judge(Gate(), costing(book, 0.98), book).kind == "passed"


def test_suspect_data_is_held_however_well_it_scores_until_a_person_accepts_it(good):
    held = judge(Gate(), costing(good, 0.5), good, data=SUSPECT, changed=True)
    assert (held.kind, held.suspicions) == ("held", ("strange",))
    assert held.reason == "The new text is strange. Mend the source. To accept it as it is, run `olai promote toy/9`."
    assert judge(Gate(), costing(good, 1.2), good, data=SUSPECT, changed=True, accepted=True).kind == "passed"
    copying = replace(good, metrics={"samples_copies": 1})
    assert judge(Gate(), copying, good, data=SUSPECT, changed=True, accepted=True).kind == "refused"


def test_training_on_the_held_out_text_gains_nothing(good, tmp_path):
    leaked = [f"{document.text} oak" for document in good.dataset.documents("test")]
    cheat = replace(contender(tmp_path, toy_recipe(tmp_path, [*LINES, *leaked])), dataset=good.dataset)
    test = [text.removesuffix(" oak") for text in leaked]
    assert cheat.bundle.scorer.total(test).bits < 0.9 * good.bundle.scorer.total(test).bits
    assert judge(Gate(), cheat, good).kind != "passed"


def test_with_no_fair_text_it_cannot_tell_even_for_an_ancestor(good, tmp_path):
    everything = toy_recipe(tmp_path, [f"{line} {n}" for line in LINES for n in range(5)], name="all")
    verdict = judge(Gate(), contender(tmp_path, variant="tuned", parent=toy_bundle(tmp_path / "old", everything)), good)
    assert (verdict.kind, "no fair text" in verdict.reason) == ("undecided", True)


@pytest.mark.parametrize(
    ("metrics", "words"),
    [
        ({"test_bits_per_char": 101.7, "baseline_bits_per_char": 3.5}, "far behind the n-gram"),
        ({"samples_copies": 0.61}, "mostly copies"),
        ({"samples_loops": 0.6}, "mostly loops"),
        ({"samples_median_words": 0}, "mostly writes nothing"),
    ],
)
def test_the_floor_holds_for_a_first_version_too(good, metrics, words):
    verdict = judge(Gate(), replace(good, metrics=metrics))
    assert (verdict.kind, verdict.unfit, words in verdict.finding, bool(verdict.advice)) == (
        "refused",
        True,
        True,
        True,
    )


@pytest.mark.parametrize(
    ("metrics", "kind", "words"),
    [
        ({"samples_copies": 0.6}, "passed", "no champion"),
        ({"samples_copies": 0.8}, "refused", "above the recipe's limit of 0.7"),
        ({"samples_copies": float("nan")}, "refused", "above"),
        ({"copied": 0.0}, "refused", "does not measure"),
    ],
)
def test_a_limit_of_the_recipe_replaces_that_of_the_floor(good, metrics, kind, words):
    verdict = judge(Gate(limits={"samples_copies": {"max": 0.7}}), replace(good, metrics=metrics))
    assert (verdict.kind, words in verdict.reason) == (kind, True)


def test_a_version_that_withholds_its_samples_breaks_the_limit_on_copies(tmp_path):
    letters = [chr(0x3B1 + n) for n in range(12)]  # each is a whole document, so there is nothing new to write
    recipe = toy_recipe(tmp_path, letters, public=True, sampling={"temperature": 0.1, "length": 1})
    parrot = contender(tmp_path, recipe, "tuned", scale=0)
    parrot.bundle.fingerprints.arrays.update(parrot.bundle.fingerprints.with_passages([*letters, "\ufffd"]).arrays)
    metrics = evaluate(parrot.bundle, parrot.dataset).metrics
    assert metrics["samples_copies"] == metrics["samples_problems"] > 0.5
    assert "mostly copies" in judge(Gate(), replace(parrot, metrics=metrics)).reason
    assert "limit of 0" in judge(Gate(limits={"samples_copies": {"max": 0}}), replace(parrot, metrics=metrics)).reason


def test_a_candidate_keeps_the_champions_labels_and_form(good, tmp_path):
    labelled = {"tuned": {"network": {"units": 8, "structure": "one-to-many"}}}
    kural = Recipe(
        name="toy",
        corpus=load_recipe("kural").corpus,
        sampling={"form": "kural"},
        variants={"tuned": {"network": {"units": 8}}},
    )
    for name, recipe in (("labels", toy_recipe(tmp_path, LINES, variants=labelled)), ("form", kural)):
        verdict = judge(Gate(), good, contender(tmp_path / name, recipe, "tuned"), changed=True)
        assert (verdict.kind, verdict.unfit, f"champion's {name}" in verdict.reason) == ("refused", True, True)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_candidate_that_fails_the_smoke_test_is_refused(tmp_path):
    verdict = judge(Gate(), contender(tmp_path, variant="tuned", scale=float("inf")))
    assert (verdict.kind, verdict.finding) == ("refused", "Its weights are not finite.")
