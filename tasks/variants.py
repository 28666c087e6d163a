"""The tasks that take a variant to a version. Those of one variant run on one machine, and pass bundles by path."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from prefect.futures import PrefectFuture

from olai import packaging
from olai.evaluation import evaluate as evaluating
from olai.evaluation.checks import load_checks
from olai.evaluation.evaluate import Evaluation
from olai.inference.bundle import Bundle
from olai.planning import Job, Plan
from olai.progress import current_reporter
from olai.registry import registration, runs
from olai.registry.artifacts import open_dataset
from olai.registry.bundles import open_version
from olai.schemas.faults import describe
from olai.schemas.frozen import Frozen
from olai.schemas.versions import Version
from olai.tasks.liveness import flow_run_tags
from olai.tasks.parent_run import ParentRun
from olai.tasks.step import best_effort, notify, step
from olai.tasks.training import CurveRecorder, clean_up, run_fingerprints, train_job, work_folder


class VariantRun(Frozen):
    """A variant's MLflow run."""

    run_id: str
    baseline: dict[str, float]
    version: Version | None = None
    """Set if an earlier try has got to the end. Dask repeats a task whose result it has lost."""


@step("start {job.variant}")
def open_variant_run(job: Job, parent: ParentRun, trained: Version | None) -> VariantRun:
    if version := registration.find_registered(job):
        return VariantRun(run_id=version.run_id, baseline=parent.baseline, version=version)
    tags = {runs.PARENT_TAG: parent.reference.run_id, **flow_run_tags()}
    run_id = registration.open_variant_run(job, open_dataset(job.dataset.name).manifest, trained, tags)
    return VariantRun(run_id=run_id, baseline=parent.baseline)


@step("train {job.variant}")
def train(job: Job, run: VariantRun) -> Path:
    return train_job(job, CurveRecorder(job.variant, run.run_id, job)).path


@step("package {job.variant}")
def package(job: Job, network: Path | Version) -> Path:
    current_reporter().update(f"{'Mixing' if job.mix_of else 'Packaging'} {job.variant}")
    trained = Bundle.open(network) if isinstance(network, Path) else open_version(network)
    path = work_folder(job) / job.work / "bundle"
    return packaging.package(job.recipe, job.variant, open_dataset(job.dataset.name), trained, path).path


mix = package.with_options(name="mix", task_run_name="mix {job.variant}")


@step("evaluate {job.variant}")
def evaluate(job: Job, bundle: Path) -> Evaluation:
    current_reporter().update(f"Evaluating {job.variant}")
    dataset, checks = open_dataset(job.dataset.name), load_checks(job.recipe.checks)
    return evaluating.evaluate(Bundle.open(bundle), dataset, run_fingerprints(job), checks)


@step("register {job.variant}")
def register(job: Job, run: VariantRun, bundle: Path, evaluation: Evaluation) -> Version:
    metrics = evaluation.metrics | run.baseline
    version = registration.register(job, run.run_id, Bundle.open(bundle), replace(evaluation, metrics=metrics))
    with best_effort("A model card"):
        registration.write_card(version)
    clean_up(job, run.run_id)
    accuracy, bits = metrics.get("test_accuracy"), f"{metrics['test_bits_per_byte']:.3f} test bits per byte"
    notify(f"{version} is {job.variant}: {bits if accuracy is None else f'{accuracy:.1%} test accuracy'}.")
    return version


def gather(plan: Plan, futures: Mapping[str, PrefectFuture[Version]]) -> tuple[list[Version], dict[str, str]]:
    """The plan's versions, and why each missing one failed. Raises the first error if no chosen variant has one."""
    versions = [job.finished for job in plan.jobs if job.finished]
    errors: dict[str, Exception] = {}
    for job in plan.pending:
        try:
            versions.append(futures[job.variant].result())
        except Exception as error:
            errors[job.variant] = errors.get(job.mix_of or "", error)  # a mix fails for the reason that its network did
    if errors and not any(version.variant in plan.chosen for version in versions):
        raise next(iter(errors.values()))
    return versions, {variant: describe(error) for variant, error in errors.items()}
