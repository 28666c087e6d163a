"""The training loop: step, validate, checkpoint, and restart after divergence."""

import itertools
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from olai.evaluation import scores
from olai.evaluation.held_out import HeldOut
from olai.inference.fingerprints import Fingerprints
from olai.inference.job import SamplingJob, SamplingModel
from olai.inference.predictors.network import NetworkPredictor, network_of
from olai.inference.sampler import SamplingBatch
from olai.inference.scorer import Scorer
from olai.inference.stream import Weights
from olai.schemas.errors import TrainingFailed
from olai.schemas.recipe import Recipe
from olai.schemas.sampling import Request
from olai.training.checkpoint import Checkpoint, OnTrainingProgress, TrainingProgress, TrainingState
from olai.training.engine import Engine
from olai.training.hyperparameters import calibrate, learning_rate
from olai.training.inputs import TrainingInputs

_VALIDATION_CHARACTERS = 30_000  # of the validation split, for picking checkpoints
_SAMPLE_TOKENS = 120

_REPORT_SECONDS = 0.25
_CHECKPOINT_SECONDS = 30  # between validations
_MAX_RESTARTS = 3
_RESTART_RATE = 0.3


@dataclass(frozen=True)
class Validation:
    loss: float
    metrics: dict[str, float]
    samples: tuple[str, ...]


class Validator:
    def __init__(self, recipe: Recipe, inputs: TrainingInputs, held_out: HeldOut) -> None:
        self._recipe, self._inputs = recipe, inputs
        self._ends = not held_out.dataset.manifest.running
        # A window is read anew for each prediction, so less text takes as long.
        characters = _VALIDATION_CHARACTERS * 10 // max(inputs.variant.network.window or 0, 10)
        self._texts = held_out.texts("validation", characters)

    def __call__(self, weights: Weights) -> Validation:
        network = network_of(weights, self._inputs.variant.network.architecture())
        scorer = Scorer(self._inputs.tokenizer, network, self._ends)
        metrics = scores.measure(scorer, self._texts, self._recipe.objective, "validation")
        return Validation(scores.loss(metrics, self._recipe.objective), metrics, (self._sample(network),))

    def _sample(self, network: NetworkPredictor) -> str:
        """The same prompt and seed each time, so that only the learning shows."""
        sampling = self._recipe.sampling
        model = SamplingModel(self._inputs.tokenizer, network, Fingerprints.of([]), None, sampling, self._ends)
        request = Request(prompt=next(iter(sampling.prompts), ""), length=_SAMPLE_TOKENS, seed=0, raw=True)
        return SamplingBatch(model).run(SamplingJob(model, request, label=0))[0].text


class Loop:
    def __init__(
        self,
        inputs: TrainingInputs,
        validate: Callable[[Weights], Validation],
        folder: Path,
        report: OnTrainingProgress,
    ) -> None:
        self._inputs, self._validate, self._folder, self._report = inputs, validate, folder, report
        self._engine = Engine(inputs.initial_weights, inputs.variant)

    def run(self) -> Checkpoint:
        """Train to the end, from the folder's checkpoint if there is one."""
        fresh = self._engine.snapshot()
        self._dry_step(0)  # compiles
        checkpoint = Checkpoint.find(self._folder)
        if checkpoint is None or _shapes(checkpoint.snapshot) != _shapes(fresh):
            checkpoint = Checkpoint(self._calibrate(), fresh, self._inputs.initial_weights)
            checkpoint.save(self._folder)
        while not _finished(checkpoint.state):
            checkpoint = self._train_to_next_checkpoint(checkpoint)
        return checkpoint

    def _calibrate(self) -> TrainingState:
        """It also scores the initial weights. A parent's are checkpoint zero, which training has to beat."""
        began, inputs = time.perf_counter(), self._inputs
        loss = self._validate(inputs.initial_weights).loss
        settings = calibrate(inputs.variant, inputs.size, inputs.start, self._dry_step, time.perf_counter() - began)
        best_loss = loss if inputs.is_warm else None
        return TrainingState(
            settings=settings, seconds=time.perf_counter() - began, initial_loss=loss, best_loss=best_loss
        )

    def _dry_step(self, step: int) -> None:
        """A step whose effects the next `restore` undoes."""
        self._engine.step(self._inputs.batches(step), step, cold=True, rate=0, dropout=0, decay=0)

    def _train_to_next_checkpoint(self, last: Checkpoint) -> Checkpoint:
        began = time.perf_counter()
        self._engine.restore(last.snapshot)
        progress = self._advance(last.state)
        snapshot = self._engine.snapshot()
        if not (math.isfinite(progress.metrics["train_loss"]) and all(np.isfinite(v).all() for v in snapshot.values())):
            return self._restart(last, progress.step)
        stepping_seconds = last.state.stepping_seconds + time.perf_counter() - began
        changes: dict[str, float] = {"step": progress.step, "stepping_seconds": stepping_seconds}
        best, found = last.best, None
        if progress.step == _next_validation(last.state):
            weights = self._engine.weights()
            if not math.isfinite((found := self._validate(weights)).loss):
                return self._restart(last, progress.step)
            changes["stale_validations"] = last.state.stale_validations + 1
            changes["trained_loss"] = min(found.loss, last.state.trained_loss or math.inf)
            if last.state.best_loss is None or found.loss < last.state.best_loss:
                best = weights
                changes |= {"best_step": progress.step, "best_loss": found.loss, "stale_validations": 0}
        changes["seconds"] = last.state.seconds + time.perf_counter() - began
        checkpoint = Checkpoint(last.state.model_copy(update=changes), snapshot, best)
        checkpoint.save(self._folder)
        if found:
            self._report(replace(progress, validation=found.metrics, samples=found.samples))
        return checkpoint

    def _advance(self, state: TrainingState) -> TrainingProgress:
        """Step until the next validation, the next checkpoint, or a loss that is not finite."""
        network, training, batches = state.settings.network, state.settings.training, self._inputs.batches
        began = reported = time.perf_counter()
        last, losses = _next_validation(state), []
        for step in itertools.count(state.step):
            rate = learning_rate(training, step) * _RESTART_RATE**state.restarts
            cold, dropout, decay = batches.starts_cold(step), network.dropout or 0, training.weight_decay or 0
            losses.append(self._engine.step(batches(step), step, cold, rate, dropout, decay))
            now = time.perf_counter()
            done = step + 1 == last or now - began > _CHECKPOINT_SECONDS or not math.isfinite(losses[-1])
            if done or now - reported > _REPORT_SECONDS:
                metrics = {"train_loss": sum(losses) / len(losses), "learning_rate": rate}
                progress = TrainingProgress(step + 1, training.steps or 0, state.seconds + now - began, metrics)
                if done:
                    break
                self._report(progress)
                reported, losses = now, []
        return progress

    def _restart(self, last: Checkpoint, step: int) -> Checkpoint:
        state = last.state
        if state.restarts == _MAX_RESTARTS:
            raise TrainingFailed(
                f"The loss stopped being finite at step {step}, even after the rate was cut {_MAX_RESTARTS} times. "
                f"Set training.learning_rate well below {state.settings.training.learning_rate}."
            )
        checkpoint = replace(last, state=state.model_copy(update={"restarts": state.restarts + 1}))
        checkpoint.save(self._folder)
        return checkpoint


def _next_validation(state: TrainingState) -> int:
    steps, validations = state.settings.training.steps or 0, state.settings.training.validations
    return math.ceil((state.step * validations // steps + 1) * steps / validations)


def _finished(state: TrainingState) -> bool:
    training = state.settings.training
    return state.step == training.steps or state.stale_validations == training.patience


def _shapes(arrays: Weights) -> dict[str, tuple[int, ...]]:
    return {name: values.shape for name, values in arrays.items()}
