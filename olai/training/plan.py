"""The choices that a recipe may leave open: size, step count and regularisation, and the rate at each step."""

import math

from olai.schemas.variant import Training, Variant

DEFAULT_SECONDS = 60.0
_NOMINAL_FLOPS = 1e11  # sizes must not depend on the machine, so they assume this much useful work a second
_UNITS = (32, 64, 96, 128, 192, 256, 384, 512, 768, 1024)
_TOKENS_PER_PARAMETER = 12
_WARM_UP_STEPS = 10
_DECAY_SHARE = 0.7


def changed(variant: Variant, **sections: dict[str, object]) -> Variant:
    return variant.model_copy(
        update={name: getattr(variant, name).model_copy(update=keys) for name, keys in sections.items()}
    )


def sized(variant: Variant, tokens: int, symbols: int) -> Variant:
    """The largest network that the budget can train and the corpus can fill."""
    network, training = variant.network, variant.training

    def fits(units: int) -> bool:
        parameters = units * (4 * units * (2 * network.layers - 1) + symbols)
        if training.steps or training.passes:
            read = (training.steps or 0) * training.batch_size * training.unroll + (training.passes or 0) * tokens
        else:
            read = (training.seconds or DEFAULT_SECONDS) * _NOMINAL_FLOPS / (6 * parameters)
        return read >= _TOKENS_PER_PARAMETER * parameters and 4 * units**2 <= 4 * tokens

    return changed(variant, network={"units": network.units or max(filter(fits, _UNITS), default=_UNITS[0])})


def settled(variant: Variant, steps: int, steps_per_pass: int) -> Variant:
    """The variant with its budget in steps, and regularised by how often it will read the same text."""
    doublings = max(math.log2(steps / steps_per_pass) - 1, 0)
    dropout, decay = variant.network.dropout, variant.training.weight_decay
    if variant.training.optimizer == "rmsprop":
        dropout, decay = dropout or 0.0, decay or 0.0
    return changed(
        variant,
        network={"dropout": round(min(0.06 * doublings, 0.5), 3) if dropout is None else dropout},
        training={"steps": steps, "seconds": None, "passes": None, "weight_decay": 0.015 if decay is None else decay},
    )


def rate(training: Training, step: int) -> float:
    """A short warm-up, a plateau, then a straight line to zero."""
    assert training.steps is not None
    if training.optimizer == "rmsprop":
        return training.learning_rate
    return training.learning_rate * min((step + 1) / _WARM_UP_STEPS, 1, (1 - step / training.steps) / _DECAY_SHARE)
