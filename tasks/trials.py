"""The steps of a sweep. A trial may run on another machine. None of them reads the test split."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from prefect.runtime import flow_run

from olai.evaluation import scores
from olai.recipes.writing import recipe_toml
from olai.registry import files, runs
from olai.registry.loading import load
from olai.registry.trials import end_trial, ended_trials, open_sweep
from olai.schemas.errors import BadRecipe, TrainingFailed
from olai.schemas.faults import ServiceDown
from olai.schemas.outcome import DatasetReference, Job
from olai.schemas.progress import Progress
from olai.schemas.recipe import Recipe
from olai.schemas.trials import Search, SweepOutcome, Trial
from olai.stack.home import Home
from olai.stack.watcher import current_watcher
from olai.tasks.curves import CURVE, Recorder
from olai.tasks.datasets import open_dataset
from olai.tasks.planning import Planner, digest
from olai.tasks.search import is_behind
from olai.tasks.space import Space
from olai.tasks.step import step

LOSS_CURVE = f"{CURVE}validation_loss_by_percent"  # trials differ in their steps, so these are what to overlay


class Pruned(Exception):
    """Ends the training of a trial that is behind."""


@step("open the sweep")
def open_search(recipe: Recipe, dataset: DatasetReference) -> tuple[Search, list[Trial]]:
    """The sweep of these ranges on this dataset, and the trials that it has ended so far."""
    space = Space.of(recipe)
    job = Planner(recipe, dataset, [], [], refresh=False).network_job(space.variant)
    key = digest(job.folder, space.sweep.model_dump(mode="json", exclude={"trials", "variant"}))
    name = f"sweep of {space.variant} on {dataset.name[:8]}"
    run = open_sweep(recipe.name, name, key, {runs.FLOW_RUN_TAG: flow_run.id or ""})
    runs.log_settings(run.run_id, {"sweep": space.sweep.model_dump(exclude={"trials"}, exclude_defaults=True)})
    runs.log_dataset(run.run_id, recipe.name, open_dataset(dataset.name).manifest)
    return Search(job=job, run=run), ended_trials(run)


@step("trial {trial.number}")
def run_trial(search: Search, trial: Trial, rivals: Sequence[Trial]) -> Trial:
    """Train into the trial's own MLflow run, from its checkpoint if it has one. No version is made."""
    if ended := [each for each in ended_trials(search.run) if each.number == trial.number]:
        return ended[0]
    job = _job(search, trial)
    trial = trial.model_copy(update={"run_id": _open_run(search, job, trial.number)})
    folder = Home.open().work / job.folder
    referee = Referee(job, trial, folder, rivals)
    try:
        metrics = _train(job, trial.run_id, folder, referee)
        result = {"state": "complete", "loss": scores.loss(metrics, job.recipe.objective), "metrics": metrics}
    except Pruned as pruning:
        result = {"state": "pruned", "reason": str(pruning)}
    except (TrainingFailed, BadRecipe) as error:  # these settings diverge, or do not fit the warm start
        result = {"state": "failed", "reason": str(error), "curve": {}}
    end_trial(trial := trial.model_copy(update={"curve": referee.curve, **result}))
    files.drop_checkpoint(trial.run_id)
    shutil.rmtree(folder, ignore_errors=True)
    return trial


@step("pick the winner")
def conclude(search: Search, trials: Sequence[Trial]) -> SweepOutcome:
    """A tie goes to the earlier trial, and so to the recipe as it stands."""
    job, trials = search.job, sorted(trials, key=lambda trial: trial.number)
    if not (complete := [trial for trial in trials if trial.loss is not None]):
        raise TrainingFailed(f"Every trial failed. The first: {trials[0].reason}")
    best = min(complete, key=lambda trial: trial.loss or 0)
    runs.log_text(search.run.run_id, "recipe.toml", recipe_toml(_job(search, best).recipe))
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


class Referee(Recorder):
    """A `Report` that also ends the trial, by raising `Pruned`, once it is behind its rivals."""

    def __init__(self, job: Job, trial: Trial, folder: Path, rivals: Sequence[Trial]) -> None:
        super().__init__(f"trial {trial.number}", trial.run_id, folder)
        self._objective, self._rivals = job.recipe.objective, rivals
        self.curve = runs.read_curve(trial.run_id, LOSS_CURVE)

    def __call__(self, progress: Progress) -> None:
        percent = 100 * progress.step // progress.steps
        if progress.validation:
            self.curve[percent] = scores.loss(progress.validation, self._objective)
            with suppress(ServiceDown):  # training goes on
                runs.log_metrics(self._run_id, {LOSS_CURVE: self.curve[percent]}, percent)
        super().__call__(progress)
        if progress.validation and percent < 100 and is_behind(self.curve, self._rivals):
            raise Pruned(f"At {percent}% of its budget it was behind the median of the complete trials.")


def _job(search: Search, trial: Trial) -> Job:
    recipe = Space.of(search.job.recipe).recipe_with(trial.settings)
    folder = f"trial-{digest(search.run.run_id, trial.number, trial.settings)}"
    return search.job.model_copy(update={"recipe": recipe, "folder": folder})


def _open_run(search: Search, job: Job, number: int) -> str:
    tags = {runs.PARENT_TAG: search.run.run_id, runs.FLOW_RUN_TAG: flow_run.id or "", "trial": str(number)}
    run_id = runs.open_run(job.recipe.name, f"trial {number}", job.folder, tags).run_id
    runs.log_settings(run_id, job.recipe.variants[job.variant].model_dump())
    return run_id


def _train(job: Job, run_id: str, folder: Path, referee: Referee) -> dict[str, float]:
    """The best checkpoint's figures, on the validation text by which `olai run` picks among variants."""
    current_watcher().doing("Preparing")
    from olai.training import trainer  # TensorFlow

    files.fetch_checkpoint(run_id, folder)
    dataset, parent = open_dataset(job.dataset.name), load(job.parent).bundle if job.parent else None
    bundle = trainer.train(job.recipe, job.variant, dataset, folder, referee, parent)
    referee.flush()
    runs.log_settings(run_id, bundle.manifest.settings.model_dump())
    texts = [document.text for document in scores.held_out(dataset, "validation")]
    size = {"parameters": bundle.manifest.parameters, "train_seconds": bundle.manifest.training.seconds}
    return scores.measure(bundle.scorer, texts, job.recipe.objective, "validation") | size
