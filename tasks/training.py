"""Training a job into its MLflow run, for variants and sweep trials alike."""

import shutil
import time
from contextlib import suppress
from pathlib import Path

from olai.environment import without_keras
from olai.evaluation.held_out import recipe_fingerprints
from olai.home import Home
from olai.inference.bundle import Bundle, read_fingerprints
from olai.inference.fingerprints import Fingerprints
from olai.planning import Job, Plan
from olai.progress import current_reporter
from olai.registry import runs
from olai.registry.artifacts import drop_checkpoint, fetch_checkpoint, open_dataset, share_checkpoint
from olai.registry.bundles import fetch_bundle
from olai.registry.loading import as_folder, load
from olai.registry.runs import CURVE
from olai.registry.versions import resolve
from olai.schemas.errors import OlaiError
from olai.schemas.faults import ServiceDown
from olai.tasks.step import log, notify
from olai.training.checkpoint import CHECKPOINT_FILE, TrainingProgress

TRAINING_SAMPLES_TABLE = "samples_in_training.json"
CURVE_POINTS = 200


class CurveRecorder:
    """Carries progress to the screen and to MLflow. It writes only at checkpoints, so no step is logged twice."""

    def __init__(self, title: str, run_id: str, job: Job) -> None:
        self.title, self.run_id, self._checkpoint = title, run_id, work_folder(job) / CHECKPOINT_FILE
        self._points: list[tuple[int, float, dict[str, float]]] = []
        self._samples = runs.read_table(run_id, TRAINING_SAMPLES_TABLE)
        self._last_step, self._detail, self._is_shared = 0, "", True

    def __call__(self, progress: TrainingProgress) -> None:
        if progress.validation or progress.step - self._last_step >= progress.steps / CURVE_POINTS:
            metrics = {"seconds": progress.seconds, **progress.metrics, **progress.validation}
            self._points.append((progress.step, time.time(), {CURVE + key: value for key, value in metrics.items()}))
            self._last_step = progress.step
        if progress.validation:
            self._checkpointed(progress)
        current_reporter().update(f"Training {self.title}", progress.step, progress.steps, self._detail)

    def flush(self) -> None:
        runs.log_points(self.run_id, self._points)
        self._points = []
        runs.log_table(self.run_id, TRAINING_SAMPLES_TABLE, self._samples)

    def _checkpointed(self, progress: TrainingProgress) -> None:
        self._detail = f"{progress.validation['validation_bits_per_byte']:.3f} bits/byte"
        log(f"Step {progress.step:,} of {progress.steps:,}: {self._detail} on validation text.")
        self._samples += [{"step": progress.step, "text": text} for text in progress.samples]
        with suppress(ServiceDown):  # training goes on, and the next checkpoint sends these points too
            self.flush()
            self._share()

    def _share(self) -> None:
        try:
            if self._is_shared:
                share_checkpoint(self.run_id, self._checkpoint)
        except OlaiError as error:
            self._is_shared = False
            notify(f"Training goes on, but only this machine can resume it. {error}")


def train_job(job: Job, recorder: CurveRecorder) -> Bundle:
    """From its checkpoint if it has one, on this machine or in its run."""
    current_reporter().update(f"Training {recorder.title}")
    with without_keras():
        from olai.training.trainer import train  # TensorFlow

    checkpoint = work_folder(job) / CHECKPOINT_FILE
    with suppress(OlaiError):  # which costs only the training so far
        fetch_checkpoint(recorder.run_id, checkpoint)
    if checkpoint.exists():
        notify(f"{recorder.title} resumes from its checkpoint.")
    parent = load(job.parent).bundle if job.parent else None
    recipe = job.recipe.model_copy(update={"variants": {job.variant: job.settings}})
    network = train(recipe, job.variant, open_dataset(job.dataset.name), work_folder(job), parent, recorder)
    recorder.flush()
    return network


def run_fingerprints(work: Plan | Job) -> list[Fingerprints]:
    """Of all that the run's variants and their ancestors train on. They and the baseline are scored on the rest."""
    inherited = (read_fingerprints(as_folder(model) or fetch_bundle(resolve(model))) for model in work.lineage)
    return [recipe_fingerprints(work.recipe, open_dataset(work.dataset.name)), *inherited]


def work_folder(job: Job) -> Path:
    return Home.open().work / job.folder


def clean_up(job: Job, run_id: str) -> None:
    """Delete what only served to resume the job."""
    if not job.mix_of:
        drop_checkpoint(run_id)
    shutil.rmtree(work_folder(job), ignore_errors=True)
