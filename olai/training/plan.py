"""The choices that a recipe may leave open: size, rate and regularisation, and the rate at each step."""

import math
from typing import NamedTuple

from olai.schemas.variant import Network, Training, Variant

DEFAULT_SECONDS = 60.0
_NOMINAL_FLOPS = 1.2e11  # sizes must not depend on the machine, so they assume this much useful work a second
_UNITS = (32, 64, 96, 128, 192, 256, 384, 512, 768, 1024)
_READ_PER_PARAMETER = 12  # tokens that a budget must read
_PARAMETERS_PER_TOKEN = 3  # the most that a corpus can fill
_RATE, _RATE_STEPS = 0.07, 1500  # the best peak rate for runs of up to this many steps
_RATE_OVER_DECAY = 4.7  # this ratio sets the size that weights settle at
_KNOWN_TEXT_RATE = 0.2  # of the rate, on text that the parent has learned: the full rate would undo that learning
_WARM_UP_STEPS = 10
_DECAY_SHARE = 0.7


class Start(NamedTuple):
    """What a warm start takes over from its parent, besides the weights."""

    dropout: float = 0
    """It rereads what the parent read, so it needs at least as much."""
    known_share: float = 0
    """Of the training documents."""


def changed(variant: Variant, **sections: dict[str, object]) -> Variant:
    changes = {name: getattr(variant, name).model_copy(update=keys) for name, keys in sections.items()}
    return variant.model_copy(update=changes)


def sized(variant: Variant, tokens: int, symbols: int) -> Variant:
    """The largest network that the budget can train and the corpus can fill."""
    network, training = variant.network, variant.training

    def fits(units: int) -> bool:
        recurrent = _recurrent_parameters(network, units)
        if training.steps or training.passes:
            read = (training.steps or 0) * training.batch_size * training.unroll + (training.passes or 0) * tokens
        else:
            read = (training.seconds or DEFAULT_SECONDS) * _NOMINAL_FLOPS / (6 * (recurrent + units * symbols))
        return recurrent <= min(read / _READ_PER_PARAMETER, _PARAMETERS_PER_TOKEN * tokens)

    return changed(variant, network={"units": network.units or max(filter(fits, _UNITS), default=_UNITS[0])})


def settled(variant: Variant, steps: int, passes: float, parameters_per_token: float, start: Start) -> Variant:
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
    return changed(
        variant,
        network={"dropout": _given(variant.network.dropout, dropout)},
        training={**budget, "learning_rate": peak, "weight_decay": _given(training.weight_decay, decay)},
    )


def rate(training: Training, step: int) -> float:
    """A short warm-up, a plateau, then a straight line to zero."""
    assert training.steps and training.learning_rate
    if training.optimizer == "rmsprop":
        return training.learning_rate
    return training.learning_rate * min((step + 1) / _WARM_UP_STEPS, 1, (1 - step / training.steps) / _DECAY_SHARE)


def _recurrent_parameters(network: Network, units: int) -> int:
    return 4 * units**2 * (2 * network.layers - 1)


def _given(value: float | None, otherwise: float) -> float:
    return otherwise if value is None else value
