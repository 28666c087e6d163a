"""Muon, Adam and RMSprop, written as tensor arithmetic so that they compile into the step."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
import tensorflow as tf

from olai.inference.stream import Positions
from olai.schemas.variant import Variant
from olai.text.tokenizer import BY_LETTER
from olai.training.network import NamedTensors
from olai.training.weights import is_table

_MOMENTUM = 0.9
_SQUARES = 0.99
_DENSE_RATE = 1 / 6  # under Adam, a matrix that multiplies takes smaller steps than a table
_OWN_RATE, _GROUP_RATE = 0.7, 0.65  # of a token's own step, and of its group's
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # Keller Jordan's coefficients
_NEWTON_SCHULZ_STEPS = 3  # five cost a tenth of the training time more, and learn no faster


class Optimizer:
    def __init__(self, weights: dict[str, tf.Variable], variant: Variant, pieces: Sequence[str]) -> None:
        self._weights = weights
        self._network, self._training = variant.network, variant.training
        self._groups = {name: groups for name, groups in _token_groups(variant, pieces).items() if name in weights}
        shapes = {name: weight.shape for name, weight in weights.items()}
        for name, groups in self._groups.items():
            shapes[f"{name}/groups"] = (groups.max() + 1, self._by_token(name, weights[name]).shape[1])
        self.moments = {
            f"{moment}/{name}": tf.Variable(tf.zeros(shape))
            for name, shape in shapes.items()
            for moment in ("mean", "square")
        }

    def apply(self, gradients: NamedTensors, step: tf.Tensor, rate: tf.Tensor, decay: tf.Tensor) -> None:
        scale = tf.minimum(1.0, self._training.clip / tf.linalg.global_norm(list(gradients.values())))
        for name, weight in self._weights.items():
            change = self._change(name, gradients[name] * scale, tf.cast(step + 1, tf.float32))
            weight.assign(weight * (1 - rate * decay if weight.shape.rank == 2 else 1) - rate * change)

    def _change(self, name: str, gradient: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
        if self._training.optimizer == "rmsprop":
            return gradient * tf.math.rsqrt(self._average("square", name, gradient**2, 0.9) + 1e-7)
        table = is_table(name, self._network)
        if self._training.optimizer == "muon" and name.startswith("layer") and gradient.shape.rank == 2 and not table:
            mean = self._average("mean", name, gradient, _MOMENTUM)
            return _orthogonalised(_MOMENTUM * mean + (1 - _MOMENTUM) * gradient)
        change = self._adam(name, gradient, count)
        if (groups := self._groups.get(name)) is not None:
            summed = tf.math.unsorted_segment_sum(self._by_token(name, gradient), groups, groups.max() + 1)
            shared = tf.gather(self._adam(f"{name}/groups", summed, count), groups)
            change = _OWN_RATE * change + _GROUP_RATE * self._by_token(name, shared)
        return change * (1 if table else _DENSE_RATE)

    def _adam(self, name: str, gradient: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
        mean = self._average("mean", name, gradient, _MOMENTUM) / (1 - _MOMENTUM**count)
        square = self._average("square", name, gradient**2, _SQUARES) / (1 - _SQUARES**count)
        return mean / (tf.sqrt(square) + 1e-8)

    def _average(self, moment: str, name: str, value: tf.Tensor, decay: float) -> tf.Tensor:
        average = self.moments[f"{moment}/{name}"]
        return average.assign(decay * average + (1 - decay) * value)

    def _by_token(self, name: str, matrix: tf.Tensor) -> tf.Tensor:
        """With a row for each token, or back again."""
        return matrix if is_table(name, self._network) else tf.transpose(matrix)


def _token_groups(variant: Variant, pieces: Sequence[str]) -> dict[str, Positions]:
    """For a matrix, the group of each token. A group takes a step together, so its rare tokens learn from the rest.

    What follows a token depends most on its last character, and whether it comes next on its first.
    """
    if variant.training.optimizer != "muon" or variant.tokenizer.kind in BY_LETTER:
        return {}
    _, last = np.unique([piece[-1:] for piece in pieces], return_inverse=True)
    _, first = np.unique([piece[:1] for piece in pieces], return_inverse=True)
    return {"embedding" if variant.network.embedding else "layer0.kernel": last, "output.kernel": first}


def _orthogonalised(matrix: tf.Tensor) -> tf.Tensor:
    """The matrix with all its singular values near 1.

    It is wide, so the steps are taken on its small Gram matrix, and their product is applied to it once.
    """
    first, third, fifth = _NEWTON_SCHULZ
    matrix /= tf.norm(matrix) + 1e-12
    gram, factors = tf.matmul(matrix, matrix, transpose_b=True), []
    for _ in range(_NEWTON_SCHULZ_STEPS):
        factors.append(first * tf.eye(gram.shape[0]) + third * gram + fifth * gram @ gram)
        gram = factors[-1] @ gram @ factors[-1]
    return reduce(tf.matmul, [*reversed(factors), matrix])
