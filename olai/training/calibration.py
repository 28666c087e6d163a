"""Turning a budget into a number of steps."""

import math
import statistics
import time
from collections.abc import Callable

from olai.schemas.variant import Variant
from olai.training import plan
from olai.training.lesson import Lesson

_CALIBRATION_SHARE = 0.03  # of a time budget
_LONGEST_CALIBRATION_SECONDS = 5
_VALIDATION_SHARE = 0.15  # where validations would take more, there are fewer


def calibrate(lesson: Lesson, step: Callable[[int], object], validate: Callable[[], object]) -> Variant:
    """The lesson's variant with nothing left open. A time budget pays for this, and for its validations too."""
    variant, per_pass = lesson.variant, lesson.batches.steps_per_pass
    steps = variant.training.steps or math.ceil((variant.training.passes or 0) * per_pass)
    if not steps:
        steps, validations = _affordable(variant, step, validate)
        if most_passes := variant.training.most_passes:
            # Where each symbol has few examples, as in Chinese, the text is learned by heart much sooner.
            steps = min(steps, math.ceil(min(most_passes, lesson.tokens / len(lesson.tokenizer)) * per_pass))
        variant = plan.changed(variant, training={"validations": validations})
    parameters = sum(values.size for values in lesson.first_weights.values())
    return plan.settled(variant, steps, steps / per_pass, parameters / lesson.tokens, lesson.start)


def _affordable(variant: Variant, step: Callable[[int], object], validate: Callable[[], object]) -> tuple[int, int]:
    """How many steps and validations fit."""
    budget = variant.training.seconds or plan.DEFAULT_SECONDS
    timings: list[float] = []
    while len(timings) < 3 or sum(timings) < min(_CALIBRATION_SHARE * budget, _LONGEST_CALIBRATION_SECONDS):
        timings.append(_seconds(lambda: step(len(timings))))
    validation = _seconds(validate)
    validations = min(variant.training.validations, max(int(_VALIDATION_SHARE * budget / validation), 1))
    left = max(budget - sum(timings) - (1 + validations) * validation, budget / 2)
    return max(int(left / statistics.fmean(sorted(timings)[:-1])), 1), validations  # less the slowest, a cold one


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started
