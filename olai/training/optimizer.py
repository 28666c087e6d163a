"""Muon, Adam and RMSprop, written as tensor arithmetic so that they compile into the step."""

from functools import reduce

import tensorflow as tf

from olai.schemas.variant import Variant
from olai.training.network import Tensors
from olai.training.weights import is_table

_MOMENTUM = 0.9
_SQUARES = 0.99
_DENSE_RATE = 1 / 6  # under Adam, a matrix that multiplies takes smaller steps than a table
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # Keller Jordan's coefficients
_NEWTON_SCHULZ_STEPS = 3  # five cost a tenth of the training time more, and learn no faster


class Optimizer:
    def __init__(self, weights: dict[str, tf.Variable], variant: Variant) -> None:
        self._weights = weights
        self._network, self._training = variant.network, variant.training
        self.moments = {
            f"{moment}/{name}": tf.Variable(tf.zeros_like(weight))
            for name, weight in weights.items()
            for moment in ("mean", "square")
        }

    def apply(self, gradients: Tensors, step: tf.Tensor, rate: tf.Tensor, decay: tf.Tensor) -> None:
        scale = tf.minimum(1.0, self._training.clip / tf.linalg.global_norm(list(gradients.values())))
        for name, weight in self._weights.items():
            change = self._change(name, gradients[name] * scale, tf.cast(step + 1, tf.float32))
            weight.assign(weight * (1 - rate * decay if weight.shape.rank == 2 else 1) - rate * change)

    def _change(self, name: str, gradient: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
        if self._training.optimizer == "rmsprop":
            return gradient * tf.math.rsqrt(self._average("square", name, gradient**2, 0.9) + 1e-7)
        mean = self._average("mean", name, gradient, _MOMENTUM)
        table = is_table(name, self._network)
        if self._training.optimizer == "muon" and name.startswith("layer") and gradient.shape.rank == 2 and not table:
            return _orthogonalised(_MOMENTUM * mean + (1 - _MOMENTUM) * gradient)
        square = self._average("square", name, gradient**2, _SQUARES) / (1 - _SQUARES**count)
        return mean / (1 - _MOMENTUM**count) / (tf.sqrt(square) + 1e-8) * (1 if table else _DENSE_RATE)

    def _average(self, moment: str, name: str, value: tf.Tensor, decay: float) -> tf.Tensor:
        average = self.moments[f"{moment}/{name}"]
        return average.assign(decay * average + (1 - decay) * value)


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
