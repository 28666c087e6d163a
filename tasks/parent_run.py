"""The tasks around a run's variants: the parent MLflow run, the baseline, the outcome and the report."""

from collections.abc import Sequence

from olai.evaluation.held_out import HeldOut
from olai.evaluation.scores import baseline
from olai.planning import Plan
from olai.progress import current_reporter
from olai.recipes.writing import recipe_toml
from olai.registry import runs
from olai.registry.artifacts import open_dataset, share_dataset
from olai.registry.registration import read_for_report, read_outcome
from olai.registry.versions import find_model
from olai.report.page import page, run_name, summary
from olai.schemas.frozen import Frozen
from olai.schemas.outcome import Decision, Outcome, RunReference, VariantOutcome
from olai.schemas.recipe import Recipe
from olai.schemas.versions import Alert, Version
from olai.tasks.artifacts import post_summary
from olai.tasks.liveness import flow_run_tags
from olai.tasks.step import best_effort, step
from olai.tasks.training import run_fingerprints


class ParentRun(Frozen):
    reference: RunReference
    baseline: dict[str, float]


@step("start")
def open_parent_run(plan: Plan, drift: dict[str, float]) -> ParentRun:
    """It holds what the variants have in common. One that is resumed has its baseline already."""
    recipe, dataset = plan.recipe, open_dataset(plan.dataset.name)
    share_dataset(dataset.path, recipe.name)
    run = runs.open_run(recipe.name, f"{recipe.name} on {plan.dataset.name[:8]}", plan.key, flow_run_tags())
    corpus = recipe.corpus.model_dump(mode="json", exclude={"sources"})
    runs.log_settings(run.run_id, {"corpus": corpus, "objective": recipe.objective})
    runs.log_dataset(run.run_id, recipe.name, dataset.manifest)
    runs.log_text(run.run_id, runs.RECIPE_FILE, recipe_toml(recipe))
    runs.log_text(run.run_id, "dataset.json", dataset.manifest.model_dump_json(indent=2))
    runs.log_metrics(run.run_id, {f"drift_{name}": value for name, value in drift.items()})
    scores = {key: value for key, value in runs.read_metrics(run.run_id).items() if key.startswith("baseline_")}
    if not scores:
        current_reporter().update("Counting the n-gram baseline")
        runs.log_metrics(run.run_id, scores := baseline(recipe, HeldOut(dataset, run_fingerprints(plan))))
    return ParentRun(reference=run, baseline=scores)


@step("compare")
def compare(plan: Plan, versions: Sequence[Version]) -> list[VariantOutcome]:
    """The results of the chosen variants, from this run or an earlier one."""
    made, fresh = {version.variant: version for version in versions}, {job.variant for job in plan.pending}
    return [read_outcome(made[name], skipped=name not in fresh) for name in plan.chosen if name in made]


@step("report")
def report(
    plan: Plan,
    run: ParentRun | None,
    variants: Sequence[VariantOutcome],
    failures: dict[str, str],
    decision: Decision | None,
    alert: Alert | None,
    drift: dict[str, float],
) -> Outcome:
    """The outcome. A run that had work to do also gets a report in MLflow and a summary in Prefect, and is closed."""
    model = find_model(plan.recipe.name)
    outcome = Outcome(
        model=plan.recipe.name,
        dataset=plan.dataset.name,
        skipped=not plan.pending,
        champion=model.champion if model else None,
        variants=tuple(variants),
        failures=failures,
        passed_over=plan.passed_over,
        decision=decision,
        drift=drift,
        alert=alert,
        run=run.reference if run else None,
    )
    if outcome.run:
        _write_report(plan.recipe, outcome, outcome.run.run_id)
        post_summary(outcome, outcome.run)
        runs.close_run(outcome.run.run_id, "FAILED" if failures else "FINISHED")
    return outcome


@best_effort("The report")
def _write_report(recipe: Recipe, outcome: Outcome, run_id: str) -> None:
    """The page among the run's artifacts, and its first lines as the run's name and description."""
    current_reporter().update("Writing the report")
    if variants := [read_for_report(recipe, variant) for variant in outcome.variants]:
        runs.log_text(run_id, runs.REPORT_FILE, page(recipe, outcome, variants, open_dataset(outcome.dataset)))
        description = summary(recipe, outcome, variants, runs.report_link(run_id))
        runs.set_tags(run_id, {runs.DESCRIPTION_TAG: description, runs.NAME_TAG: run_name(recipe, outcome, variants)})
