"""Spending a budget: how many steps fit, how far a step is through the run, and planning anew when the pace changes."""

import math
import statistics
import time
from collections import deque
from collections.abc import Callable
from fractions import Fraction
from typing import Self

from olai.schemas.frozen import Frozen
from olai.schemas.variant import DEFAULT_SECONDS, Training

_WARM_UP_STEPS = 10
_DECAY_SHARE = 0.7

# Shares of a time budget.
_CALIBRATION_SHARE = 0.01
_VALIDATION_SHARE = 0.04  # where validations would take more, there are fewer
_FEW_VALIDATIONS, _FEW_VALIDATIONS_SHARE = 4, 0.15  # but a curve and a sweep's pruning need some, which may take more
_MIN_STEPPING_SHARE = 0.5
_TOLERANCE = 0.02  # a plan that would end further than this from the budget is made anew

_MAX_CALIBRATION_SECONDS = 2
_PACE_STEPS = 20
_PAUSE_SECONDS, _PAUSE_STEPS = 2, 20  # a step that takes longer than both was suspended, as by Ctrl-Z


class Clock(Frozen):
    """The seconds that a training has used."""

    seconds: float = 0
    stepping_seconds: float = 0
    validation_seconds: float = 0
    """Of the latest validation, with its checkpoint."""

    def after_steps(self, seconds: float) -> Self:
        totals = {"seconds": self.seconds + seconds, "stepping_seconds": self.stepping_seconds + seconds}
        return self.model_copy(update=totals)


class TimeBudget(Frozen):
    seconds: float
    max_steps: int | None

    def steps_left(self, clock: Clock, step_seconds: float, validations: int) -> int:
        left = self.seconds - clock.seconds - validations * clock.validation_seconds
        return max(int(max(left, _MIN_STEPPING_SHARE * self.seconds - clock.stepping_seconds) / step_seconds), 1)

    def replan(self, training: Training, step: int, clock: Clock, step_seconds: float) -> Training:
        """The training, with as many steps as now fit if its plan would miss the budget."""
        assert training.steps
        left = self.steps_left(clock, step_seconds, training.validations - validations_by(training, step))
        steps = min(step + left, self.max_steps or step + left)
        if abs(steps - training.steps) * step_seconds <= _TOLERANCE * self.seconds:
            return training
        return training.model_copy(update={"steps": steps, "replans": (*training.replans, (step, training.steps))})


class Pace:
    """Times the steps."""

    def __init__(self) -> None:
        self._timings: deque[float] = deque(maxlen=_PACE_STEPS)

    @property
    def step_seconds(self) -> float:
        return statistics.median(self._timings)

    def add(self, seconds: float) -> float:
        """Returns how much of a step's time counts against the budget."""
        longest = max(_PAUSE_SECONDS, _PAUSE_STEPS * self.step_seconds) if self._timings else seconds
        self._timings.append(seconds)
        return min(seconds, longest)


def calibrate(
    training: Training, max_steps: int | None, step: Callable[[int], object], pace: Pace, validation_seconds: float
) -> tuple[Training, TimeBudget]:
    """The first plan for a time budget, which pays for this and for a validation that has been timed."""
    budget = TimeBudget(seconds=training.seconds or DEFAULT_SECONDS, max_steps=max_steps)
    seconds, number = 0.0, 0
    while number < 3 or seconds < min(_CALIBRATION_SHARE * budget.seconds, _MAX_CALIBRATION_SECONDS):
        started = time.perf_counter()
        step(number := number + 1)
        seconds += pace.add(time.perf_counter() - started)
    fitting = budget.seconds / validation_seconds
    affordable = max(_VALIDATION_SHARE * fitting, min(_FEW_VALIDATIONS_SHARE * fitting, _FEW_VALIDATIONS), 1)
    validations = min(training.validations, int(affordable))
    clock = Clock(seconds=seconds + validation_seconds, validation_seconds=validation_seconds)
    steps = budget.steps_left(clock, pace.step_seconds, validations)
    return training.model_copy(update={"steps": min(steps, max_steps or steps), "validations": validations}), budget


def share_done(training: Training, step: int) -> Fraction:
    """From 0 to 1. Each plan spreads what is left evenly over its steps, and a later one changes no earlier step."""
    assert training.steps
    done, start = Fraction(0), 0
    for until, steps in (*training.replans, (training.steps, training.steps)):
        done += (1 - done) * Fraction(min(step, until) - start, steps - start)
        if step <= until:
            break
        start = until
    return done


def validations_by(training: Training, step: int) -> int:
    return math.floor(share_done(training, step) * training.validations)


def learning_rate(training: Training, step: int) -> float:
    """A short warm-up, a plateau, then a straight line to zero."""
    assert training.learning_rate
    if training.optimizer == "rmsprop":
        return training.learning_rate
    left = float(1 - share_done(training, step))
    return training.learning_rate * min((step + 1) / _WARM_UP_STEPS, 1, left / _DECAY_SHARE)
