import pytest

from olai.corpus.ingest import ingest
from olai.evaluation.changes import Difference, difference
from olai.planning import ColdStart
from olai.schemas.variant import Training, Variant
from olai.training.retraining import budget_share, reason_to_start_cold
from tests.toys import MANY_WORDS, toy_bundle, toy_lines, toy_recipe

LINES = toy_lines(2000, words=MANY_WORDS)
SIZED_TO_FIT, FIXED = Variant(), Variant(network={"units": 32})


@pytest.mark.parametrize(
    ("variant", "lines", "reason"),
    [
        (SIZED_TO_FIT, LINES[:130], None),
        (SIZED_TO_FIT, LINES, "now call for 192 units"),
        (FIXED, LINES[:140], None),
        (FIXED, LINES[:160], "1.6 times what it was"),
        (FIXED, LINES[5:130], "has been removed"),
    ],
)
def test_when_a_training_starts_cold(tmp_path, variant, lines, reason):
    recipe = toy_recipe(tmp_path, LINES[:100])
    parent, before = toy_bundle(tmp_path, recipe), ingest(recipe.corpus, tmp_path)
    after, last = ingest(toy_recipe(tmp_path, lines).corpus, tmp_path), ColdStart(before.manifest.size.characters, 32)
    found = reason_to_start_cold(variant, parent, after, difference(before, after), last)
    assert reason in found if reason else found is None


def test_a_warm_starts_budget_follows_the_new_text_unless_the_recipe_sets_it():
    shares = [budget_share(FIXED, Difference(1, new_share)) for new_share in (0.001, 0.2, 0.9)]
    assert 0 < shares[0] < shares[1] < shares[2] == 1
    assert budget_share(Variant(training={"retraining_share": 1}), Difference(1, 0.001)) == 1


@pytest.mark.parametrize(
    ("whole", "part"),
    [
        ({}, {"seconds": 15}),
        ({"steps": 2}, {"steps": 1}),
        ({"passes": 8, "most_passes": 4}, {"passes": 2, "most_passes": 1}),
    ],
)
def test_any_budget_can_be_shared(whole, part):
    assert Training(**whole).with_share(0.25) == Training(**part, validations=2)
