import statistics

import pytest

from olai.recipes.loading import built_in_names, load_recipe
from olai.recipes.writing import recipe_text
from olai.schemas.errors import BadRecipe
from olai.sweeps import Space, Trial, draw, is_behind, next_trial

RECIPE = """
name = "toy"
corpus = { kind = "text" }
training = { seconds = 5 }
variants = { tuned = { network = { units = 16 } }, mixed = { mix = { of = "tuned" } } }
[sweep]
"""


@pytest.fixture
def space(tmp_path):
    def read(lines):
        (file := tmp_path / "toy.toml").write_text(RECIPE + lines, "utf-8")
        return Space.of(load_recipe(file))

    return read


def play(space, loss=lambda settings: 1.0):
    trials = []
    while trial := next_trial(space, trials):
        trials.append(trial.model_copy(update={"state": "complete", "loss": loss(trial.settings)}))
    return trials


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("trials = 3", "no ranges to search"),
        ("network.unit = [1, 2]", "Did you mean network.units"),
        ("training.dropout = [0.1, 0.2]", "Did you mean network.dropout"),
        ("dropout = [0.1, 0.2]", "Did you mean network.dropout"),
        ('training.warm_start = ["a", "b"]', "no setting that a sweep can search"),
        ("network.units = 64", "is no range"),
        ("network.units = []", "give low and high, or a list"),
        ("network.units = { low = 8, hihg = 16 }", "Did you mean high"),
        ("network.units = { low = 16, high = 8 }", "low must be the smaller"),
        ("network.units = { low = 8.5, high = 16 }", "takes in 8.5"),
        ("network.dropout = { low = 0, high = 1 }", "less than 1"),
        ("network.dropout = { low = 0, high = 0.5, log = true }", "no logarithm"),
        ("training.optimizer = { low = 0, high = 1 }", "not a number"),
        ('training.optimizer = ["adam", "sgd"]', "takes in 'sgd'"),
        ("training.steps = [1, 2]\ntraining.passes = [1, 2]", "each a budget"),
        ('variant = "mixed"\nnetwork.units = [8, 16]', "Sweep tuned"),
        ('variant = "tund"\nnetwork.units = [8, 16]', "Did you mean tuned"),
        ("network.tied = [true]", "tied weights need an embedding"),
    ],
)
def test_a_mistake_in_the_ranges_is_named_before_any_work(space, lines, message):
    with pytest.raises(BadRecipe, match=message):
        draw(space(lines), [], 1)


def test_quoted_keys_mean_the_same_as_dotted_ones(space):
    assert space('"network.units" = [8, 16]') == space("network.units = [8, 16]")


@pytest.mark.parametrize("name", [name for name in built_in_names() if load_recipe(name).sweep])
def test_a_built_in_sweep_gives_a_recipe_that_loads_again(name, tmp_path):
    space = Space.of(load_recipe(name))
    winner = space.recipe_with(draw(space, [], 1))
    (file := tmp_path / "best.toml").write_text(recipe_text(winner, file, {}), "utf-8")
    assert load_recipe(file) == winner != space.recipe


def test_settings_change_only_their_variant_and_a_budget_replaces_the_old_one(space):
    searched = space("training.steps = [10, 20]")
    changed = searched.recipe_with({"training.steps": 10}).variants
    assert (changed["tuned"].training.steps, changed["tuned"].training.seconds) == (10, None)
    assert changed["mixed"] == searched.recipe.variants["mixed"]


def test_the_first_trial_is_the_recipe_and_no_settings_are_tried_twice(space):
    first, *others = play(space("network.units = [8, 16, 24, 24.0]"))
    assert first.settings == {}
    assert sorted(trial.settings["network.units"] for trial in others) == [8, 24]


def test_settings_that_do_not_go_together_cost_no_trial(space):
    trials = play(space("network.tied = [true, false]\nnetwork.units = { low = 8, high = 64 }"))
    assert [trial.settings["network.tied"] for trial in trials[1:]] == [False] * 11


def test_the_seed_fixes_the_draws(space):
    ranges = "network.dropout = { low = 0.12345, high = 0.5 }\ntrials = 8\n"
    assert play(space(ranges)) == play(space(ranges)) != play(space(ranges + "seed = 1"))


@pytest.mark.parametrize("best", [0.1, 0.8])
def test_later_trials_gather_where_the_loss_is_low(space, best):
    searched = space("network.dropout = { low = 0, high = 0.9 }\ntrials = 24")
    trials = play(searched, lambda settings: abs(settings.get("network.dropout", 2) - best))
    later = statistics.median(trial.settings["network.dropout"] for trial in trials[12:])
    assert abs(later - best) < abs(later - 0.45)  # which is where draws at random would gather


def test_a_trial_is_pruned_only_from_half_way_and_behind_the_median_of_three():
    rivals = [
        Trial(number=n, settings={}, state="complete", loss=n, curve={25: n + 2, 50: n + 1, 100: n}) for n in (1, 2, 3)
    ]
    assert is_behind({25: 9, 50: 3.1}, rivals)
    assert not is_behind({25: 9, 50: 2.9}, rivals)
    assert not is_behind({25: 9}, rivals)
    assert not is_behind({25: 9, 50: 9}, rivals[:2])


def test_rivals_that_were_validated_at_other_points_are_compared_between_them():
    rivals = [Trial(number=n, settings={}, state="complete", loss=2, curve={60: 4, 100: 2}) for n in range(3)]
    assert is_behind({80: 3.1}, rivals)
    assert not is_behind({80: 2.9}, rivals)
    assert not is_behind({50: 9}, rivals)


@pytest.mark.parametrize("key", ["network.layers", "training.unroll"])
def test_a_number_that_may_be_left_open_can_be_a_range(space, key):
    trials = play(space(f"{key} = {{ low = 2, high = 3 }}"))
    assert {trial.settings[key] for trial in trials[1:]} == {2, 3}  # the first is the recipe as it stands
