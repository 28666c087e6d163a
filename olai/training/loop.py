"""The training loop: step, validate, checkpoint, and restart after divergence."""

import itertools
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from olai.cores import usable_cores
from olai.evaluation import scores
from olai.evaluation.held_out import HeldOut
from olai.inference.job import SamplingJob, SamplingModel
from olai.inference.predictors.network import NetworkPredictor, network_of
from olai.inference.sampler import SamplingBatch
from olai.inference.scorer import Scorer
from olai.inference.stream import Weights
from olai.schemas.bundle import StoredSampling
from olai.schemas.errors import TrainingFailed
from olai.schemas.recipe import Recipe
from olai.schemas.sampling import Request
from olai.training.budget import Clock, Pace, calibrate, learning_rate, validations_by
from olai.training.checkpoint import Checkpoint, OnTrainingProgress, TrainingProgress, TrainingState
from olai.training.engine import Engine
from olai.training.hyperparameters import choose_rates, choose_threads, fixed_steps, max_steps, with_changes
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
        metrics = scores.measure(scorer, self._texts, self._recipe.measure, "validation")
        return Validation(scores.loss(metrics, self._recipe.measure), metrics, (self._sample(network),))

    def _sample(self, network: NetworkPredictor) -> str:
        """The same prompt and seed each time, so that only the learning shows."""
        sampling = StoredSampling.model_validate(self._recipe.sampling.model_dump(exclude_none=True))
        model = SamplingModel(self._inputs.tokenizer, network, sampling, self._ends)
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
        self._found, self._pace = Checkpoint.find(folder), Pace()
        # A resumed run keeps its threads on any machine, since the weights depend on them.
        threads = self._found.state.settings.training.threads if self._found else inputs.variant.training.threads
        self._variant = choose_threads(with_changes(inputs.variant, training={"threads": threads}), usable_cores())
        self._engine = Engine(inputs.initial_weights, self._variant, inputs.tokenizer.pieces)

    def run(self) -> Checkpoint:
        """Train to the end, from the folder's checkpoint if there is one."""
        fresh, checkpoint = self._engine.snapshot(), self._found
        self._dry_step(0)  # compiles
        if checkpoint is None or _shapes(checkpoint.snapshot) != _shapes(fresh):
            checkpoint = Checkpoint(self._plan(), fresh, self._inputs.initial_weights)
            checkpoint.save(self._folder)
        while not _finished(checkpoint.state):
            checkpoint = self._train_to_next_checkpoint(checkpoint)
        return checkpoint

    def _plan(self) -> TrainingState:
        """It also scores the initial weights. A parent's are checkpoint zero, which training has to beat."""
        began, inputs, training, budget = time.perf_counter(), self._inputs, self._variant.training, None
        loss = self._validate(inputs.initial_weights).loss
        validation_seconds = time.perf_counter() - began
        if not fixed_steps(training, inputs.size):
            most = max_steps(training, inputs.size, inputs.start)
            training, budget = calibrate(training, most, self._dry_step, self._pace, validation_seconds)
        variant = self._variant.model_copy(update={"training": training})
        return TrainingState(
            settings=choose_rates(variant, fixed_steps(training, inputs.size), inputs.size, inputs.start),
            clock=Clock(seconds=time.perf_counter() - began, validation_seconds=validation_seconds),
            budget=budget,
            initial_loss=loss,
            best_loss=loss if inputs.is_warm else None,
        )

    def _dry_step(self, step: int) -> None:
        """A step whose effects the next `restore` undoes."""
        self._engine.step(self._inputs.batches(step), step, cold=True, rate=0, dropout=0, decay=0)

    def _train_to_next_checkpoint(self, last: Checkpoint) -> Checkpoint:
        state, progress = self._advance(last)
        began, snapshot, best = time.perf_counter(), self._engine.snapshot(), last.best
        if not (math.isfinite(progress.metrics["train_loss"]) and all(np.isfinite(v).all() for v in snapshot.values())):
            return self._restart(last, state.step)
        training, found = state.settings.training, None
        if validations_by(training, state.step) > validations_by(training, last.state.step):
            weights = self._engine.weights()
            if not math.isfinite((found := self._validate(weights)).loss):
                return self._restart(last, state.step)
            state = _validated(state, found.loss)
            best = weights if state.best_step == state.step else best
        (checkpoint := Checkpoint(state, snapshot, best)).save(self._folder)
        if found:
            self._report(replace(progress, validation=found.metrics, samples=found.samples))
        seconds = time.perf_counter() - began
        clock = {"seconds": state.clock.seconds + seconds} | ({"validation_seconds": seconds} if found else {})
        return replace(checkpoint, state=state.model_copy(update={"clock": state.clock.model_copy(update=clock)}))

    def _advance(self, last: Checkpoint) -> tuple[TrainingState, TrainingProgress]:
        """Step until the next validation, the next checkpoint, or a loss that is not finite."""
        state, batches, ended = last.state, self._inputs.batches, time.perf_counter()
        training, dropout = state.settings.training, state.settings.network.dropout or 0
        validations, seconds, reported, losses = validations_by(training, state.step), 0.0, 0.0, []
        self._engine.restore(last.snapshot)
        for step in itertools.count(state.step):
            rate = learning_rate(training, step) * _RESTART_RATE**state.restarts
            cold, decay = batches.starts_cold(step), training.weight_decay or 0
            losses.append(self._engine.step(batches(step), step, cold, rate, dropout, decay))
            began, ended = ended, time.perf_counter()
            seconds += self._pace.add(ended - began)
            is_due = validations_by(training, step + 1) > validations or seconds > _CHECKPOINT_SECONDS
            if not (is_due or seconds - reported > _REPORT_SECONDS or not math.isfinite(losses[-1])):
                continue
            clock = state.clock.after_steps(seconds)
            if state.budget and step + 1 != training.steps:
                training = state.budget.replan(training, step + 1, clock, self._pace.step_seconds)
            metrics = {"train_loss": sum(losses) / len(losses), "learning_rate": rate}
            progress = TrainingProgress(step + 1, training.steps or 0, clock.seconds, metrics)
            if is_due or not math.isfinite(losses[-1]):
                break
            self._report(progress)
            reported, losses = seconds, []
        settings = state.settings.model_copy(update={"training": training})
        return state.model_copy(update={"step": progress.step, "clock": clock, "settings": settings}), progress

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


def _validated(state: TrainingState, loss: float) -> TrainingState:
    changes = {"stale_validations": state.stale_validations + 1, "trained_loss": min(loss, state.trained_loss or loss)}
    if state.best_loss is None or loss < state.best_loss:
        changes |= {"best_step": state.step, "best_loss": loss, "stale_validations": 0}
    return state.model_copy(update=changes)


def _finished(state: TrainingState) -> bool:
    training = state.settings.training
    return state.step == training.steps or state.stale_validations == training.patience


def _shapes(arrays: Weights) -> dict[str, tuple[int, ...]]:
    return {name: values.shape for name, values in arrays.items()}
