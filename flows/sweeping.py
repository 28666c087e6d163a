"""From a recipe's ranges to its best settings."""

from typing import cast

from prefect import flow
from prefect.futures import PrefectFuture, as_completed
from prefect.states import Completed

from olai.flows.runners import InTurn, tasks_at_once
from olai.schemas.recipe import Recipe
from olai.schemas.trials import Search, SweepOutcome, Trial
from olai.tasks.attendance import attending
from olai.tasks.datasets import ingest
from olai.tasks.search import next_trial
from olai.tasks.space import Space
from olai.tasks.trials import conclude, open_search, run_trial
from olai.tasks.watching import tell


@flow(name="olai-sweep", flow_run_name="{recipe.name}", task_runner=InTurn(), persist_result=False)
def sweep(recipe: Recipe) -> SweepOutcome:
    """Train the variant with settings from the recipe's `[sweep]`, and find the best by validation."""
    space = Space.of(recipe)
    with attending(recipe.name):
        search, ended = open_search(recipe, ingest(recipe.corpus))
        if ended:
            tell(f"This sweep has ended {len(ended)} of its trials already.")
        outcome = conclude(search, _run_the_rest(space, search, ended))
    return cast(SweepOutcome, Completed(message=outcome.headline, data=outcome))


def _run_the_rest(space: Space, search: Search, ended: list[Trial]) -> list[Trial]:
    """Each trial is drawn as a place falls free, so that it learns from all that have ended by then."""
    running: dict[PrefectFuture[Trial], Trial] = {}
    while True:
        trial = next_trial(space, [*ended, *running.values()])
        if trial and len(running) < tasks_at_once():
            running[run_trial.submit(search, trial, ended if space.sweep.prune else [])] = trial
        elif running:
            del running[done := next(as_completed(list(running)))]
            ended = [*ended, done.result()]
            tell(ended[-1].headline)
        else:
            return ended
