"""The parent MLflow run, which holds what a run's variants have in common."""

from collections.abc import Sequence

from prefect.runtime import flow_run

from olai.evaluation.baseline import baseline
from olai.recipes.writing import recipe_toml
from olai.registry import runs
from olai.registry.catalog import find_model
from olai.schemas.outcome import DatasetReference, Decision, Outcome, Plan, RunReference, VariantOutcome
from olai.schemas.recipe import Recipe
from olai.schemas.versions import Version
from olai.stack.watcher import current_watcher
from olai.tasks.curves import CURVE
from olai.tasks.datasets import open_dataset
from olai.tasks.step import step


@step("open the MLflow run")
def open_record(recipe: Recipe, dataset: DatasetReference, plan: Plan, drift: dict[str, float]) -> RunReference:
    name, manifest = f"{recipe.name} on {dataset.name[:8]}", open_dataset(dataset.name).manifest
    run = runs.open_run(recipe.name, name, plan.request, {runs.FLOW_RUN_TAG: flow_run.id or ""})
    corpus = recipe.corpus.model_dump(mode="json", exclude={"sources"})
    runs.log_settings(run.run_id, {"corpus": corpus, "objective": recipe.objective})
    runs.log_dataset(run.run_id, recipe.name, manifest)
    runs.log_text(run.run_id, "recipe.toml", recipe_toml(recipe))
    runs.log_text(run.run_id, "dataset.json", manifest.model_dump_json(indent=2))
    runs.log_metrics(run.run_id, {f"drift_{name}": value for name, value in drift.items()})
    return run


@step("baseline")
def measure_baseline(recipe: Recipe, dataset: DatasetReference, run: RunReference) -> dict[str, float]:
    metrics = {key: value for key, value in runs.read_metrics(run.run_id).items() if key.startswith("baseline_")}
    if not metrics:
        current_watcher().doing("Counting the n-gram baseline")
        metrics = baseline(recipe, open_dataset(dataset.name))
        runs.log_metrics(run.run_id, metrics)
    return metrics


@step("compare")
def compare(plan: Plan, versions: Sequence[Version]) -> list[VariantOutcome]:
    """The figures of the chosen variants, from this run or an earlier one."""
    made, fresh = {version.variant: version for version in versions}, {job.variant for job in plan.pending}
    return [_figures(made[name], skipped=name not in fresh) for name in plan.chosen if name in made]


@step("sum up")
def sum_up(
    recipe: Recipe,
    dataset: DatasetReference,
    plan: Plan,
    variants: Sequence[VariantOutcome],
    failures: dict[str, str],
    decision: Decision | None,
    drift: dict[str, float],
) -> Outcome:
    model = find_model(recipe.name)
    return Outcome(
        model=recipe.name,
        dataset=dataset.name,
        skipped=not plan.pending,
        champion=model.champion if model else None,
        variants=tuple(variants),
        failures=failures,
        decision=decision,
        drift=drift,
    )


def _figures(version: Version, skipped: bool) -> VariantOutcome:
    metrics = {key: value for key, value in runs.read_metrics(version.run_id).items() if not key.startswith(CURVE)}
    return VariantOutcome(
        name=version.variant,
        version=version.number,
        run_id=version.run_id,
        parameters=int(metrics.pop("parameters")),
        train_seconds=metrics.pop("train_seconds"),
        tokens_per_second=metrics.pop("tokens_per_second"),
        coverage=metrics.pop("coverage"),
        metrics=dict(sorted(metrics.items())),
        skipped=skipped,
        parent=runs.read_tags(version.run_id).get("parent"),
    )
