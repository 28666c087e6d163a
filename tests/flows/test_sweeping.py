import pytest
from prefect.client.schemas.filters import TaskRunFilter

import olai
from olai.cli.sweep import _settings, _write
from olai.corpus.dataset import Dataset
from olai.progress import Reporter, reporting_to
from olai.recipes.writing import recipe_toml
from olai.registry import runs
from olai.registry.runs import find_runs
from olai.registry.versions import list_versions
from olai.schemas.errors import TrainingFailed
from olai.sweeps import Trial
from tests.stack_fixtures import call_olai, eventually, run_olai
from tests.toys import toy_recipe

SLOW_LEARNER = {"steps": 40, "batch_size": 8, "unroll": 16, "validations": 4, "learning_rate": 0.002}
VARIANTS = {"tuned": {"network": {"units": 16}, "training": SLOW_LEARNER}}
RATES = {"learning_rate": {"low": 0.0001, "high": 0.1, "log": True}}


def swept(folder, trials=3, **ranges):
    return toy_recipe(folder, variants=VARIANTS, sweep={"trials": trials, **(ranges or {"training": RATES})})


def saved(recipe, folder):
    (file := folder / "toy.toml").write_text(recipe_toml(recipe), "utf-8")
    return file


@pytest.fixture
def sweep(home, prefect):
    from olai.flows.sweeping import sweep

    return sweep


def test_trials_are_nested_runs_and_tasks_that_never_read_the_test_split(sweep, home, prefect, tmp_path, monkeypatch):
    splits, read = set(), Dataset.documents
    monkeypatch.setattr(Dataset, "documents", lambda dataset, split: splits.add(split) or read(dataset, split))
    outcome = sweep(swept(tmp_path, trials=2))
    assert splits == {"train", "validation"}
    assert outcome.best.loss == min(trial.loss for trial in outcome.trials)
    children = find_runs(outcome.run.experiment_id, {runs.PARENT_TAG: outcome.run.run_id}, "status = 'FINISHED'")
    assert {run.data.metrics["validation_bits_per_byte"] for run in children} == {t.loss for t in outcome.trials}
    trials = TaskRunFilter.model_validate({"name": {"like_": "trial"}})
    eventually(lambda: {"trial 0", "trial 1"} <= {run.name for run in prefect.read_task_runs(task_run_filter=trials)})
    assert not list_versions("toy")
    assert not list(home.work.iterdir())


def test_a_trial_that_is_behind_is_stopped_half_way(sweep, tmp_path):
    from olai.tasks.datasets import ingest
    from olai.tasks.sweeps import open_search, run_trial

    recipe = swept(tmp_path)
    search, _ = open_search(recipe, ingest(recipe.corpus))
    rivals = [Trial(number=n, settings={}, state="complete", loss=1, curve={25: 1, 50: 1}) for n in range(3)]
    trial = run_trial(search, Trial(number=3, settings={"training.learning_rate": 0.0001}), rivals)
    assert (trial.state, trial.loss, list(trial.curve)) == ("pruned", None, [25, 50])
    assert max(runs.read_curve(trial.run_id, "curve/train_loss")) == 20
    assert run_trial(search, trial, []) == trial  # as when a cluster runs a task again


def test_a_sweep_in_which_all_diverge_says_so(sweep, tmp_path, monkeypatch):
    def diverge(*arguments):
        raise TrainingFailed("The loss stopped being finite.")

    monkeypatch.setattr("olai.training.trainer.train", diverge)
    with pytest.raises(TrainingFailed, match=r"Every trial failed.*finite"):
        sweep(swept(tmp_path))


@pytest.mark.slow
def test_an_interrupted_sweep_goes_on_to_the_same_result(sweep, tmp_path):
    class Interrupter(Reporter):
        def update(self, activity, done=0, total=None, detail=""):
            if activity == "Training trial 1" and done >= 20:
                raise KeyboardInterrupt

    recipe = swept(tmp_path)
    with pytest.raises(KeyboardInterrupt), reporting_to(Interrupter()):
        sweep(recipe)
    resumed, unbroken = sweep(recipe), sweep(recipe.model_copy(update={"name": "unbroken"}))
    assert [(t.settings, t.curve, t.loss) for t in resumed.trials] == [
        (t.settings, t.curve, t.loss) for t in unbroken.trials
    ]
    assert [run.info.status for run in find_runs(resumed.run.experiment_id, {})] == ["FINISHED"] * 4
    longer = sweep(swept(tmp_path, trials=4))
    assert (longer.run, longer.trials[:3], len(longer.trials)) == (resumed.run, resumed.trials, 4)


@pytest.mark.slow
def test_the_winner_is_a_recipe_that_trains_to_the_same_loss(home, prefect, tmp_path):
    recipe = swept(tmp_path, trials=8, training=RATES, network={"units": [8, 64]})
    found = run_olai("sweep", saved(recipe, tmp_path), "--set", "network.units=16", "--json", cwd=tmp_path)
    assert {key for trial in found["trials"] for key in trial["settings"]} == {"training.learning_rate"}
    assert "pruned" in {trial["state"] for trial in found["trials"]}
    assert found["best"]["loss"] < found["trials"][0]["loss"]
    assert found["recipe"] == str(tmp_path / "toy-best.toml")
    (variant,) = olai.run(found["recipe"]).variants
    assert variant.metrics["validation_bits_per_byte"] == pytest.approx(found["best"]["loss"])


def test_a_mistake_is_refused_before_a_dataset_is_made(home, tmp_path):
    file = saved(swept(tmp_path), tmp_path)
    assert "exists already" in call_olai("sweep", file, "--output", file, status=2)
    assert "Did you mean network.units?" in call_olai("sweep", file, "--set", "sweep.network.unit=[8, 9]", status=2)
    assert not list(home.datasets.iterdir())


def test_the_winner_replaces_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "toy-best.toml").write_text("mine")
    recipe = swept(tmp_path)
    assert _write(recipe, None).name == _write(recipe, None).name == "toy-best-2.toml"
    assert (tmp_path / "toy-best.toml").read_text() == "mine"
    assert olai.load_recipe("toy-best-2.toml") == recipe


def test_a_budget_given_with_set_holds_for_every_trial(tmp_path):
    file = saved(swept(tmp_path, training=RATES | {"passes": [1, 2]}), tmp_path)
    recipe = olai.load_recipe(file, settings=_settings(["training.seconds=5"], None, None))
    assert list(recipe.sweep.ranges) == ["training.learning_rate"]
