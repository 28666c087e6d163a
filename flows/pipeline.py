"""From a recipe to a champion."""

from collections.abc import Sequence
from typing import Any, cast

from prefect import flow
from prefect.futures import PrefectFuture
from prefect.states import Completed

from olai.flows.runners import InTurn
from olai.schemas.outcome import DatasetReference, Outcome, Plan, RunReference
from olai.schemas.recipe import Recipe
from olai.tasks import planning
from olai.tasks.attendance import attending
from olai.tasks.datasets import ingest
from olai.tasks.notices import publish
from olai.tasks.promotion import promote_best
from olai.tasks.records import compare, measure_baseline, open_record, sum_up
from olai.tasks.reports import write_report
from olai.tasks.results import gather
from olai.tasks.variants import evaluate, mix, register, train


@flow(name="olai-run", flow_run_name="{recipe.name}", task_runner=InTurn(), persist_result=False)
def pipeline(recipe: Recipe, variants: Sequence[str] = (), rerun: bool = False) -> Outcome:
    """Ingest, train the variants that are not finished, register them, and put the best through the gate."""
    with attending(recipe.name):
        dataset = ingest(recipe.corpus)
        return as_state(carry_out(recipe, dataset, planning.plan(recipe, dataset, variants, rerun), {}))


def carry_out(recipe: Recipe, dataset: DatasetReference, plan: Plan, drift: dict[str, float]) -> Outcome:
    run = open_record(recipe, dataset, plan, drift) if plan.pending or plan.interrupted else None
    chains = _submit(plan, run, measure_baseline(recipe, dataset, run)) if run else {}
    versions, failures = gather(plan, chains)
    variants = compare(plan, versions)
    decision = None if plan.settled else promote_best(recipe, variants)
    outcome = sum_up(recipe, dataset, plan, variants, failures, decision, drift)
    if run is None:
        return outcome
    write_report(recipe, outcome, run)
    return publish(outcome, run)


def _submit(plan: Plan, run: RunReference, baseline: dict[str, float]) -> dict[str, list[PrefectFuture[Any]]]:
    """The tasks of each unfinished variant, the one that gives its version last."""
    chains: dict[str, list[PrefectFuture[Any]]] = {}
    versions: dict[str, Any] = {job.variant: job.finished for job in plan.jobs}
    for job in plan.pending:  # Prefect hands a task a future's result, which its types do not say
        partner = job.recipe.variants[job.variant].mix
        stored: Any = mix.submit(job, run, versions[partner.of]) if partner else train.submit(job, run)
        metrics: Any = evaluate.submit(job, stored, baseline)
        versions[job.variant] = version = register.submit(job, stored, metrics)
        chains[job.variant] = [*chains.get(partner.of if partner else "", []), stored, metrics, version]
    return chains


def as_state(outcome: Outcome) -> Outcome:
    """Give the flow run's state a name and a message that say what happened. Its caller gets the outcome."""
    name = "Partial" if outcome.failures else "Skipped" if outcome.skipped and not outcome.decision else "Completed"
    return cast(Outcome, Completed(name=name, message=outcome.headline, data=outcome))
