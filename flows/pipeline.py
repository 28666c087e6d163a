"""From a recipe to a champion: ingest, then train, package, evaluate and register each variant, then the gate."""

from collections.abc import Sequence
from typing import Any, cast

from prefect import flow

from olai.planning import Job, Plan
from olai.schemas.outcome import Outcome
from olai.schemas.recipe import Recipe
from olai.schemas.versions import Version
from olai.stack.runners import SequentialRunner
from olai.tasks.alerts import check_champion, report_outcome
from olai.tasks.data_check import check_data
from olai.tasks.datasets import ingest
from olai.tasks.liveness import run_lock
from olai.tasks.parent_run import ParentRun, compare, open_parent_run, report
from olai.tasks.planning import plan
from olai.tasks.promotion import promote_best
from olai.tasks.step import completed, step
from olai.tasks.variants import evaluate, gather, mix, open_variant_run, package, register, train


@flow(name="olai-run", flow_run_name="{recipe.name}", task_runner=SequentialRunner(), persist_result=False)
def pipeline(recipe: Recipe, variants: Sequence[str] = (), rerun: bool = False) -> Outcome:
    """Ingest, make the variants that are not finished, and put the best through the gate."""
    with run_lock(recipe.name):
        dataset = ingest(recipe.corpus)
        outcome = execute(plan(recipe, dataset, variants, rerun))
        report_outcome(outcome)
    return completed(outcome, outcome.headline, outcome.state)


def execute(work: Plan) -> Outcome:
    drift = check_data(work.recipe, work.dataset) if work.pending else {}
    run = open_parent_run(work, drift) if work.pending or work.interrupted else None
    futures: dict[str, Any] = {}  # Prefect hands a task a future's result, which its types do not say
    for job in work.pending:
        futures[job.variant] = build.submit(job, cast(ParentRun, run), job.trained or futures.get(job.mix_of or ""))
    versions, failures = gather(work, futures)  # one failed variant does not lose the others
    variants = compare(work, versions)
    decision = promote_best(work.recipe, variants)
    return report(work, run, variants, failures, decision, check_champion(work, variants), drift)


@step("build {job.variant}", retried=False)
def build(job: Job, parent_run: ParentRun, trained: Version | None) -> Version:
    """One variant, on one machine. `trained` is a version that has its network already."""
    run = open_variant_run(job, parent_run, trained)
    if run.version:
        return run.version
    network = trained or train(job, run)
    bundle = mix(job, network) if job.mix_of else package(job, network)
    return register(job, run, bundle, evaluate(job, bundle))
