"""From a recipe's ranges to its best settings."""

from prefect import flow
from prefect.futures import PrefectFuture, as_completed

from olai.schemas.recipe import Recipe
from olai.stack.runners import SequentialRunner, tasks_at_once
from olai.sweeps import Space, SweepOutcome, Trial, next_trial
from olai.tasks.datasets import ingest
from olai.tasks.liveness import run_lock
from olai.tasks.step import completed, notify
from olai.tasks.sweeps import Search, open_search, pick_winner, run_trial


@flow(name="olai-sweep", flow_run_name="{recipe.name}", task_runner=SequentialRunner(), persist_result=False)
def sweep(recipe: Recipe) -> SweepOutcome:
    """Train the variant with settings from the recipe's `[sweep]`, and find the best by validation."""
    space = Space.of(recipe)
    with run_lock(recipe.name):
        search, ended = open_search(recipe, ingest(recipe.corpus))
        if ended:
            notify(f"This sweep has ended {len(ended)} of its trials already.")
        outcome = pick_winner(search, _run_the_rest(space, search, ended))
    return completed(outcome, outcome.headline)


def _run_the_rest(space: Space, search: Search, ended: list[Trial]) -> list[Trial]:
    """Each trial is drawn as a thread becomes free, so that it learns from all that have ended by then."""
    running: dict[PrefectFuture[Trial], Trial] = {}
    while True:
        trial = next_trial(space, [*ended, *running.values()])
        if trial and len(running) < tasks_at_once():
            running[run_trial.submit(search, trial, ended if space.sweep.prune else [])] = trial
        elif running:
            del running[done := next(as_completed(list(running)))]
            ended = [*ended, done.result()]
            notify(ended[-1].headline)
        else:
            return ended
