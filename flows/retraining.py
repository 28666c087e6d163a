"""What a schedule runs."""

from prefect import flow

from olai.flows.pipeline import as_state, carry_out
from olai.flows.runners import InTurn
from olai.schemas.outcome import Outcome
from olai.tasks import planning
from olai.tasks.attendance import attending
from olai.tasks.datasets import ingest
from olai.tasks.upkeep import absorb_missed_runs, measure_drift, read_recipe, refuse_shrunken


@flow(name="olai-retrain", flow_run_name="{name}", task_runner=InTurn(), persist_result=False)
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
    with attending(name):
        absorb_missed_runs()
        loaded = read_recipe(name, recipe, sources or [], settings or [])
        dataset = ingest(loaded.corpus)
        refuse_shrunken(name, dataset)
        plan = planning.plan(loaded, dataset, variants or [], rerun, refresh=True)
        return as_state(carry_out(loaded, dataset, plan, measure_drift(name, dataset) if plan.pending else {}))
