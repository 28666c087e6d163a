"""What a schedule runs."""

from prefect import flow

from olai.flows.pipeline import execute
from olai.schemas.outcome import Outcome
from olai.stack.runners import SequentialRunner
from olai.tasks.alerts import report_outcome
from olai.tasks.datasets import ingest
from olai.tasks.liveness import run_lock
from olai.tasks.planning import plan
from olai.tasks.retraining import cancel_missed_runs, load_scheduled_recipe, tidy
from olai.tasks.step import completed


@flow(name="olai-retrain", flow_run_name="{name}", task_runner=SequentialRunner(), persist_result=False)
def retrain(
    name: str,
    recipe: str | None = None,
    sources: list[str] | None = None,
    settings: list[str] | None = None,
    variants: list[str] | None = None,
    rerun: bool = False,
) -> Outcome:
    """If the data or the recipe has changed, train on from the champion's networks and put the best through the gate.

    Args:
        name: The registered model.
        recipe: A built-in name, or the path of a .toml file on the worker. It is read anew for each run.
        sources: Files, folders, globs, archives or URLs, in place of the recipe's.
        settings: Changes to the recipe, such as training.seconds=30.
        variants: Only these variants.
        rerun: Train even if nothing has changed.
    """
    with run_lock(name, scheduled=True):
        cancel_missed_runs()
        loaded = load_scheduled_recipe(name, recipe, sources or [], settings or [])
        dataset = ingest(loaded.corpus)
        outcome = execute(plan(loaded, dataset, variants or [], rerun, scheduled=True))
        tidy(loaded, outcome)
        report_outcome(outcome)
    return completed(outcome, outcome.headline, outcome.state)
