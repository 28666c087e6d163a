"""The choices that a recipe may leave open: size, steps, learning rate and regularisation."""

import math
import statistics
import time
from collections.abc import Callable
from typing import NamedTuple

from olai.inference.cells import cell_class
from olai.schemas.variant import DEFAULT_SECONDS, Network, Training, Variant

_NOMINAL_FLOPS = 1.2e11  # sizes must not depend on the machine, so they assume this much useful work a second
_UNITS = (32, 64, 96, 128, 192, 256, 384, 512, 768, 1024)
_READ_PER_PARAMETER = 12  # tokens that a budget must read
_PARAMETERS_PER_TOKEN = 3  # the most that a corpus can fill
_RATE, _RATE_STEPS = 0.07, 1500  # the best peak rate for runs of up to this many steps
_RATE_OVER_DECAY = 4.7  # this ratio sets the size that weights settle at
_KNOWN_TEXT_RATE = 0.2  # of the rate, on text that the parent has learned: the full rate would undo that learning
_WARM_UP_STEPS = 10
_DECAY_SHARE = 0.7
_CALIBRATION_SHARE = 0.03  # of a time budget
_MAX_CALIBRATION_SECONDS = 5
_VALIDATION_SHARE = 0.15  # where validations would take more, there are fewer


class TrainingSize(NamedTuple):
    tokens: int
    symbols: int
    parameters: int
    steps_per_pass: int


class WarmStart(NamedTuple):
    """What a warm start takes over from its parent, besides the weights."""

    dropout: float = 0
    """The least that it needs: the parent's, for the share of the text that it rereads."""
    known_share: float = 0
    """Of the training documents."""


def with_changes(variant: Variant, **sections: dict[str, object]) -> Variant:
    changes = {name: getattr(variant, name).model_copy(update=keys) for name, keys in sections.items()}
    return variant.model_copy(update=changes)


def choose_size(variant: Variant, tokens: int, symbols: int) -> Variant:
    """The largest network that the budget can train and the corpus can fill."""
    network, training = variant.network, variant.training

    def fits(units: int) -> bool:
        recurrent = _recurrent_parameters(network, units)
        if training.steps or training.passes:
            read = (training.steps or 0) * training.batch_size * training.unroll + (training.passes or 0) * tokens
        else:
            read = (training.seconds or DEFAULT_SECONDS) * _NOMINAL_FLOPS / (6 * (recurrent + units * symbols))
        return recurrent <= min(read / _READ_PER_PARAMETER, _PARAMETERS_PER_TOKEN * tokens)

    return with_changes(variant, network={"units": network.units or max(filter(fits, _UNITS), default=_UNITS[0])})


def calibrate(
    variant: Variant,
    size: TrainingSize,
    start: WarmStart,
    step: Callable[[int], object],
    validation_seconds: float,
) -> Variant:
    """The variant with nothing left open. A time budget pays for this, and for its validations too."""
    per_pass = size.steps_per_pass
    steps = variant.training.steps or math.ceil((variant.training.passes or 0) * per_pass)
    if not steps:
        steps, validations = _affordable(variant, step, validation_seconds)
        if most_passes := variant.training.most_passes:
            # Where each symbol has few examples, as in Chinese, the text is memorised much sooner.
            steps = min(steps, math.ceil(min(most_passes, size.tokens / size.symbols) * per_pass))
        variant = with_changes(variant, training={"validations": validations})
    return _choose_rates(variant, steps, steps / per_pass, size.parameters / size.tokens, start)


def _choose_rates(
    variant: Variant, steps: int, passes: float, parameters_per_token: float, start: WarmStart
) -> Variant:
    """The variant with its budget in steps. Dropout grows with the rereading of text and the room to memorise it."""
    training = variant.training
    if training.optimizer == "rmsprop":
        peak, decay, dropout = training.learning_rate or 0.001, 0.0, 0.0
    else:
        peak = _RATE * min(_RATE_STEPS / steps, 1) ** (1 / 3) * (1 - (1 - _KNOWN_TEXT_RATE) * start.known_share)
        peak = training.learning_rate or round(peak, 4)
        decay = round(peak / _RATE_OVER_DECAY, 4)
        dropout = 0.07 * math.log2(passes / 2) * parameters_per_token**0.25
        dropout = round(min(max(dropout, start.dropout), 0.55), 2)
    budget = {"steps": steps, "seconds": None, "passes": None}
    return with_changes(
        variant,
        network={"dropout": _given(variant.network.dropout, dropout)},
        training={**budget, "learning_rate": peak, "weight_decay": _given(training.weight_decay, decay)},
    )


def learning_rate(training: Training, step: int) -> float:
    """A short warm-up, a plateau, then a straight line to zero."""
    assert training.steps and training.learning_rate
    if training.optimizer == "rmsprop":
        return training.learning_rate
    return training.learning_rate * min((step + 1) / _WARM_UP_STEPS, 1, (1 - step / training.steps) / _DECAY_SHARE)


def _recurrent_parameters(network: Network, units: int) -> int:
    return cell_class(network.cell).gates * units**2 * (2 * network.layers - 1)


def _given(value: float | None, otherwise: float) -> float:
    return otherwise if value is None else value


def _affordable(variant: Variant, step: Callable[[int], object], validation_seconds: float) -> tuple[int, int]:
    """How many steps and validations fit."""
    budget = variant.training.seconds or DEFAULT_SECONDS
    timings: list[float] = []
    while len(timings) < 3 or sum(timings) < min(_CALIBRATION_SHARE * budget, _MAX_CALIBRATION_SECONDS):
        timings.append(_seconds(lambda: step(len(timings))))
    validations = min(variant.training.validations, max(int(_VALIDATION_SHARE * budget / validation_seconds), 1))
    left = max(budget - sum(timings) - (1 + validations) * validation_seconds, budget / 2)
    return max(int(left / statistics.fmean(sorted(timings)[:-1])), 1), validations  # less the slowest, a cold one


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started
