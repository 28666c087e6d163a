"""Carrying training's progress to the screen and to MLflow."""

import time
from contextlib import suppress
from pathlib import Path

from olai.registry import runs
from olai.registry.files import share_checkpoint
from olai.schemas.faults import ServiceDown
from olai.schemas.progress import Progress
from olai.stack.watcher import current_watcher
from olai.tasks.watching import log

CURVE = "curve/"  # apart from the final figures, which are the best checkpoint's and not the last step's
SAMPLES_TABLE = "samples_in_training.json"
POINTS = 200


class Recorder:
    """A `Report`. It writes only at checkpoints, so that a resumed run's curves go on with no step twice."""

    def __init__(self, variant: str, run_id: str, folder: Path) -> None:
        self._activity, self._run_id, self._folder = f"Training {variant}", run_id, folder
        self._points: list[tuple[int, float, dict[str, float]]] = []
        self._samples = runs.read_table(run_id, SAMPLES_TABLE)
        self._last_step, self._detail = 0, ""

    def __call__(self, progress: Progress) -> None:
        if progress.validation or progress.step - self._last_step >= progress.steps / POINTS:
            metrics = {"seconds": progress.seconds, **progress.metrics, **progress.validation}
            self._points.append((progress.step, time.time(), {CURVE + key: value for key, value in metrics.items()}))
            self._last_step = progress.step
        if progress.validation:
            self._checkpointed(progress)
        current_watcher().doing(self._activity, progress.step, progress.steps, self._detail)

    def flush(self) -> None:
        runs.log_points(self._run_id, self._points)
        self._points = []
        runs.log_table(self._run_id, SAMPLES_TABLE, self._samples)

    def _checkpointed(self, progress: Progress) -> None:
        self._detail = f"{progress.validation['validation_bits_per_byte']:.3f} bits/byte"
        log(f"Step {progress.step:,} of {progress.steps:,}: {self._detail} on validation text.")
        self._samples += [{"step": progress.step, "text": text} for text in progress.samples]
        with suppress(ServiceDown):  # training goes on, and the next checkpoint sends these points too
            self.flush()
            share_checkpoint(self._run_id, self._folder)
