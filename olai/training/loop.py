"""The training loop: step, validate, checkpoint, and recover from a loss that is not finite."""

import itertools
import math
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from olai.inference.stream import Weights
from olai.schemas.errors import TrainingFailed
from olai.schemas.progress import Progress, Report
from olai.training import plan
from olai.training.calibration import calibrate
from olai.training.checkpoint import Checkpoint, Standing
from olai.training.engine import Engine
from olai.training.lesson import Lesson
from olai.training.validation import Validation

_REPORT_SECONDS = 0.25
_CHECKPOINT_SECONDS = 30  # between validations
_MOST_SETBACKS = 3
_SETBACK_RATE = 0.3


class Loop:
    def __init__(self, lesson: Lesson, validate: Callable[[Weights], Validation], folder: Path, report: Report) -> None:
        self._lesson, self._validate, self._folder, self._report = lesson, validate, folder, report
        self._engine = Engine(lesson.first_weights, lesson.variant)

    def run(self) -> Checkpoint:
        """Train to the end, from the folder's checkpoint if there is one."""
        fresh = self._engine.snapshot()
        self._rehearse(0)  # compiles
        checkpoint = Checkpoint.find(self._folder)
        if checkpoint is None or _shapes(checkpoint.snapshot) != _shapes(fresh):
            checkpoint = Checkpoint(self._begin(), fresh, self._lesson.first_weights)
            checkpoint.save(self._folder)
        while not _finished(checkpoint.standing):
            checkpoint = self._leg(checkpoint)
        return checkpoint

    def _begin(self) -> Standing:
        began = time.perf_counter()
        settings = calibrate(self._lesson, self._rehearse, lambda: self._validate(self._lesson.first_weights))
        return Standing(settings=settings, seconds=time.perf_counter() - began)

    def _rehearse(self, step: int) -> None:
        """A step whose effects the next `restore` undoes."""
        self._engine.step(self._lesson.batches(step), step, cold=True, rate=0, dropout=0, decay=0)

    def _leg(self, last: Checkpoint) -> Checkpoint:
        """From one checkpoint to the next."""
        began = time.perf_counter()
        self._engine.restore(last.snapshot)
        progress = self._advance(last.standing)
        snapshot = self._engine.snapshot()
        if not (math.isfinite(progress.metrics["train_loss"]) and all(np.isfinite(v).all() for v in snapshot.values())):
            return self._set_back(last, progress.step)
        stepping_seconds = last.standing.stepping_seconds + time.perf_counter() - began
        changes: dict[str, float] = {"step": progress.step, "stepping_seconds": stepping_seconds}
        best, found = last.best, None
        if progress.step == _next_validation(last.standing):
            weights = self._engine.weights()
            if not math.isfinite((found := self._validate(weights)).loss):
                return self._set_back(last, progress.step)
            changes["stale_validations"] = last.standing.stale_validations + 1
            if last.standing.best_loss is None or found.loss < last.standing.best_loss:
                best = weights
                changes |= {"best_step": progress.step, "best_loss": found.loss, "stale_validations": 0}
        changes["seconds"] = last.standing.seconds + time.perf_counter() - began
        checkpoint = Checkpoint(last.standing.model_copy(update=changes), snapshot, best)
        checkpoint.save(self._folder)
        if found:
            self._report(replace(progress, validation=found.metrics, samples=found.samples))
        return checkpoint

    def _advance(self, standing: Standing) -> Progress:
        """Step until the next validation, the next checkpoint, or a loss that is not finite."""
        network, training, batches = standing.settings.network, standing.settings.training, self._lesson.batches
        began = reported = time.perf_counter()
        last, losses = _next_validation(standing), []
        for step in itertools.count(standing.step):
            rate = plan.rate(training, step) * _SETBACK_RATE**standing.setbacks
            cold, dropout, decay = batches.starts_cold(step), network.dropout or 0, training.weight_decay or 0
            losses.append(self._engine.step(batches(step), step, cold, rate, dropout, decay))
            now = time.perf_counter()
            done = step + 1 == last or now - began > _CHECKPOINT_SECONDS or not math.isfinite(losses[-1])
            if done or now - reported > _REPORT_SECONDS:
                metrics = {"train_loss": sum(losses) / len(losses), "learning_rate": rate}
                progress = Progress(step + 1, training.steps or 0, standing.seconds + now - began, metrics)
                if done:
                    break
                self._report(progress)
                reported, losses = now, []
        return progress

    def _set_back(self, last: Checkpoint, step: int) -> Checkpoint:
        standing = last.standing
        if standing.setbacks == _MOST_SETBACKS:
            raise TrainingFailed(
                f"The loss stopped being finite at step {step}, even after the rate was cut {_MOST_SETBACKS} times. "
                f"Set training.learning_rate well below {standing.settings.training.learning_rate}."
            )
        checkpoint = replace(last, standing=standing.model_copy(update={"setbacks": standing.setbacks + 1}))
        checkpoint.save(self._folder)
        return checkpoint


def _next_validation(standing: Standing) -> int:
    steps, validations = standing.settings.training.steps or 0, standing.settings.training.validations
    return math.ceil((standing.step * validations // steps + 1) * steps / validations)


def _finished(standing: Standing) -> bool:
    training = standing.settings.training
    return standing.step == training.steps or standing.stale_validations == training.patience


def _shapes(arrays: Weights) -> dict[str, tuple[int, ...]]:
    return {name: values.shape for name, values in arrays.items()}
