"""From a job to a version: train or mix, evaluate, register. Each step may run on another machine."""

import shutil
import time
from collections.abc import Mapping

from prefect.runtime import flow_run

from olai.evaluation import mixing, scores
from olai.evaluation.samples import assess
from olai.inference.bundle import Bundle
from olai.recipes.writing import recipe_toml
from olai.registry import files, runs, versions
from olai.registry.catalog import list_versions
from olai.registry.loading import load
from olai.registry.pyfunc import store_model
from olai.schemas.outcome import Job, RunReference
from olai.schemas.progress import CHECKPOINT_FILE
from olai.schemas.versions import Version
from olai.stack.home import Home
from olai.stack.watcher import current_watcher
from olai.tasks.cards import write_card
from olai.tasks.curves import Recorder
from olai.tasks.datasets import open_dataset
from olai.tasks.reports import record_samples
from olai.tasks.step import step
from olai.tasks.watching import tell

STORED_TAG = "olai.stored"
HEADLINE_METRICS = ("test_bits_per_byte", "test_accuracy")


@step("train {job.variant}")
def train(job: Job, parent_run: RunReference) -> RunReference:
    """Train into the job's own MLflow run, from its checkpoint if it has one, and store the model there."""
    run, folder = _open_run(job, parent_run), Home.open().work / job.folder
    if STORED_TAG not in runs.read_tags(run.run_id):
        current_watcher().doing(f"Training {job.variant}")
        from olai.training import trainer  # TensorFlow

        files.fetch_checkpoint(run.run_id, folder)
        if (folder / CHECKPOINT_FILE).exists():
            tell(f"{job.variant} resumes from its checkpoint.")
        recorder, parent = Recorder(job.variant, run.run_id, folder), load(job.parent).bundle if job.parent else None
        bundle = trainer.train(job.recipe, job.variant, open_dataset(job.dataset.name), folder, recorder, parent)
        recorder.flush()
        _store(bundle, run, bundle.manifest.training.seconds)
    files.drop_checkpoint(run.run_id)
    shutil.rmtree(folder, ignore_errors=True)
    return run


@step("mix {job.variant}")
def mix(job: Job, parent_run: RunReference, network: Version) -> RunReference:
    """Join an n-gram to a version's network, which is not trained again."""
    run, folder = _open_run(job, parent_run), Home.open().work / job.folder
    if STORED_TAG not in runs.read_tags(run.run_id):
        current_watcher().doing(f"Mixing {job.variant}")
        started, trained = time.perf_counter(), Bundle.open(files.fetch_bundle(network))
        bundle = mixing.mix(job.recipe, job.variant, open_dataset(job.dataset.name), trained, folder)
        runs.set_tags(run.run_id, {"network": str(network)})
        _store(bundle, run, time.perf_counter() - started)
    shutil.rmtree(folder, ignore_errors=True)
    return run


@step("evaluate {job.variant}")
def evaluate(job: Job, run: RunReference, baseline: Mapping[str, float]) -> dict[str, float]:
    """Score and sample the bundle as the artifact store gives it back."""
    current_watcher().doing(f"Evaluating {job.variant}")
    bundle = Bundle.open(files.fetch_run_bundle(run.run_id))
    dataset = open_dataset(job.dataset.name)
    written = assess(bundle, dataset)
    metrics = {**scores.evaluate(bundle, dataset), **written.metrics, **baseline}
    runs.log_metrics(run.run_id, metrics)
    record_samples(run.run_id, written)
    return metrics


@step("register {job.variant}")
def register(job: Job, run: RunReference, metrics: Mapping[str, float]) -> Version:
    figures = {name: f"{metrics[name]:.4f}" for name in HEADLINE_METRICS if name in metrics}
    versions.ensure_model(job.recipe.name, job.recipe.description)
    tags = {"variant": job.variant, **figures, "dataset": job.dataset.name}
    version = versions.register(job.recipe.name, run.run_id, job.work, tags)
    write_card(version)
    runs.close_run(run.run_id)
    accuracy, bits = metrics.get("test_accuracy"), f"{metrics['test_bits_per_byte']:.3f} test bits per byte"
    tell(f"{version} is {job.variant}: {bits if accuracy is None else f'{accuracy:.1%} test accuracy'}.")
    return version


def _open_run(job: Job, parent_run: RunReference) -> RunReference:
    if made := list_versions(job.recipe.name, work=job.work):  # Dask repeats a task whose result it has lost
        return parent_run.model_copy(update={"run_id": made[0].run_id})
    tags = {runs.PARENT_TAG: parent_run.run_id, runs.FLOW_RUN_TAG: flow_run.id or "", "variant": job.variant}
    tags |= {runs.SHAPE_TAG: job.shape, runs.CHARACTERS_TAG: str(job.dataset.characters)}
    run = runs.open_run(job.recipe.name, job.variant, job.folder, tags | ({"parent": job.parent} if job.parent else {}))
    settings = job.recipe.variants[job.variant]
    runs.log_settings(run.run_id, settings.model_dump(include={"mix"} if settings.mix else None))
    runs.log_dataset(run.run_id, job.recipe.name, open_dataset(job.dataset.name).manifest)
    runs.log_text(run.run_id, "recipe.toml", recipe_toml(job.recipe))
    return run


def _store(bundle: Bundle, run: RunReference, seconds: float) -> None:
    manifest = bundle.manifest
    store_model(run.run_id, bundle)
    runs.log_settings(run.run_id, manifest.settings.model_dump())  # what the recipe left open, the steps among it
    record = manifest.training.model_dump(exclude={"seconds"})
    runs.log_metrics(run.run_id, record | {"parameters": manifest.parameters, "train_seconds": seconds})
    runs.set_tags(run.run_id, {STORED_TAG: "true"})
