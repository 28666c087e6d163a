"""The tasks of a sweep. A trial may run on another machine. None of them reads the test split."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from olai.evaluation import scores
from olai.evaluation.held_out import HeldOut
from olai.keys import digest
from olai.planning import Job, make_plan
from olai.recipes.writing import recipe_toml
from olai.registry import runs
from olai.registry.artifacts import open_dataset, share_dataset
from olai.registry.runs import CURVE
from olai.schemas.errors import BadRecipe, TrainingFailed
from olai.schemas.faults import ServiceDown
from olai.schemas.frozen import Frozen
from olai.schemas.outcome import DatasetReference, RunReference
from olai.schemas.recipe import Recipe
from olai.sweeps import Space, SweepOutcome, Trial, is_behind
from olai.tasks.liveness import flow_run_tags
from olai.tasks.planning import named_parent
from olai.tasks.step import step
from olai.tasks.training import CurveRecorder, clean_up, run_fingerprints, train_job
from olai.training.checkpoint import TrainingProgress

TRIAL_TAG = "olai.trial"
LOSS_CURVE = f"{CURVE}validation_loss_by_percent"  # trials differ in their steps, so these are what to overlay


class Search(Frozen):
    """A sweep in progress."""

    job: Job
    """The variant as the recipe has it."""
    run: RunReference


class Pruned(Exception):
    """Ends the training of a trial that is behind."""


@step("open the sweep")
def open_search(recipe: Recipe, dataset: DatasetReference) -> tuple[Search, list[Trial]]:
    """The sweep of these ranges on this dataset, and the trials that it has ended so far."""
    space = Space.of(recipe)
    (job,) = make_plan(recipe, dataset, [space.variant], parent_of=partial(named_parent, recipe)).jobs
    key = digest(job.folder, space.sweep.model_dump(mode="json", exclude={"trials", "variant"}, exclude_defaults=True))
    name = f"sweep of {space.variant} on {dataset.name[:8]}"
    runs.reopen_run(recipe.name, key)  # a finished sweep may be given more trials
    run = runs.open_run(recipe.name, name, key, flow_run_tags())
    runs.log_settings(run.run_id, {"sweep": space.sweep.model_dump(exclude={"trials"}, exclude_defaults=True)})
    stored = open_dataset(dataset.name)
    runs.log_dataset(run.run_id, recipe.name, stored.manifest)
    share_dataset(stored.path, recipe.name)
    return Search(job=job, run=run), _ended_trials(run)


@step("trial {trial.number}")
def run_trial(search: Search, trial: Trial, others: Sequence[Trial]) -> Trial:
    """Train into the trial's own MLflow run, from its checkpoint if it has one. No version is made."""
    if ended := [each for each in _ended_trials(search.run) if each.number == trial.number]:
        return ended[0]
    job = _job(search, trial)
    trial = trial.model_copy(update={"run_id": _open_run(search, job, trial.number)})
    recorder = PruningRecorder(job, trial, others)
    try:
        metrics = _train(job, recorder)
        result = {"state": "complete", "loss": scores.loss(metrics, job.recipe.measure), "metrics": metrics}
    except Pruned as pruning:
        result = {"state": "pruned", "reason": str(pruning)}
    except (TrainingFailed, BadRecipe) as error:  # these settings diverge, or do not fit the warm start
        result = {"state": "failed", "reason": str(error), "curve": {}}
    _end_trial(trial := trial.model_copy(update={"curve": recorder.curve, **result}))
    clean_up(job, trial.run_id)
    return trial


@step("pick the winner")
def pick_winner(search: Search, trials: Sequence[Trial]) -> SweepOutcome:
    """A tie goes to the earlier trial, and so to the recipe as it stands."""
    job, trials = search.job, sorted(trials, key=lambda trial: trial.number)
    if not (complete := [trial for trial in trials if trial.loss is not None]):
        raise TrainingFailed(f"Every trial failed. The first: {trials[0].reason}")
    best = min(complete, key=lambda trial: trial.loss or 0)
    runs.log_text(search.run.run_id, runs.RECIPE_FILE, recipe_toml(_job(search, best).recipe))
    runs.log_metrics(search.run.run_id, {f"best_{key}": value for key, value in best.metrics.items()})
    runs.set_tags(search.run.run_id, {"best_trial": str(best.number)})
    runs.close_run(search.run.run_id)
    return SweepOutcome(
        model=job.recipe.name,
        dataset=job.dataset.name,
        variant=job.variant,
        trials=tuple(trials),
        best=best,
        run=search.run,
    )


class PruningRecorder(CurveRecorder):
    """Also ends the trial, by raising `Pruned`, once it is behind the trials that have ended."""

    def __init__(self, job: Job, trial: Trial, others: Sequence[Trial]) -> None:
        super().__init__(f"trial {trial.number}", trial.run_id, job)
        self._objective, self._others = job.recipe.measure, others
        self.curve = runs.read_curve(trial.run_id, LOSS_CURVE)

    def __call__(self, progress: TrainingProgress) -> None:
        percent = 100 * progress.step // progress.steps
        if progress.validation:
            self.curve[percent] = scores.loss(progress.validation, self._objective)
            with suppress(ServiceDown):  # training goes on
                runs.log_metrics(self.run_id, {LOSS_CURVE: self.curve[percent]}, percent)
        super().__call__(progress)
        if progress.validation and percent < 100 and is_behind(self.curve, self._others):
            raise Pruned(f"At {percent}% of its budget it was behind the median of the complete trials.")


def _job(search: Search, trial: Trial) -> Job:
    recipe = Space.of(search.job.recipe).recipe_with(trial.settings)
    folder = f"trial-{digest(search.run.run_id, trial.number, trial.settings)}"
    return search.job.model_copy(update={"recipe": recipe, "folder": folder})


def _open_run(search: Search, job: Job, number: int) -> str:
    tags = {runs.PARENT_TAG: search.run.run_id, "trial": str(number), **flow_run_tags()}
    run_id = runs.open_run(job.recipe.name, f"trial {number}", job.folder, tags).run_id
    runs.log_settings(run_id, job.recipe.variants[job.variant].given())
    return run_id


def _train(job: Job, recorder: PruningRecorder) -> dict[str, float]:
    """The best checkpoint's metrics, on the validation text by which `olai run` picks among variants."""
    network = train_job(job, recorder)
    runs.log_settings(recorder.run_id, network.manifest.settings.model_dump())
    texts = HeldOut(open_dataset(job.dataset.name), run_fingerprints(job)).texts("validation")
    size = {"parameters": network.manifest.parameters, "train_seconds": network.manifest.training.seconds}
    return scores.measure(network.scorer, texts, job.recipe.measure, "validation") | size


def _ended_trials(sweep: RunReference) -> list[Trial]:
    records = [tags[TRIAL_TAG] for tags in runs.finished_children_tags(sweep) if TRIAL_TAG in tags]
    trials = {trial.number: trial for trial in map(Trial.model_validate_json, records)}
    return [trials[number] for number in sorted(trials)]


def _end_trial(trial: Trial) -> None:
    """A trial that was pruned or diverged has finished too, and is not to be resumed."""
    runs.log_metrics(trial.run_id, trial.metrics)
    tags = {"outcome": trial.state, runs.DESCRIPTION_TAG: trial.reason, TRIAL_TAG: trial.model_dump_json()}
    runs.set_tags(trial.run_id, tags)
    runs.close_run(trial.run_id)
