"""The GRU, with the reset gate applied after the recurrent product. Its gates are update, reset and candidate."""

from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from olai.inference.stream import Floats
from olai.training.cells import Tensors, memory_bias, sigmoid


def forward(inputs: tf.Tensor, product: tf.Tensor, before: Tensors) -> tuple[Tensors, Tensors]:
    update_input, reset_input, candidate_input = tf.split(inputs, 3, axis=1)
    update_product, reset_product, candidate_product = tf.split(product, 3, axis=1)
    update_gate, reset_gate = sigmoid(update_input + update_product), sigmoid(reset_input + reset_product)
    candidate = tf.tanh(candidate_input + reset_gate * candidate_product)
    return [candidate + update_gate * (before[0] - candidate)], [update_gate, reset_gate, candidate, candidate_product]


def backward(saved: Tensors, before: Tensors, after: Tensors, d_after: Tensors) -> tuple[Tensors, list[tf.Tensor]]:
    (update_gate, reset_gate, candidate, candidate_product), (d_hidden,) = saved, d_after
    d_update = d_hidden * (before[0] - candidate) * update_gate * (1 - update_gate)
    d_candidate = d_hidden * (1 - update_gate) * (1 - candidate * candidate)
    d_reset = d_candidate * candidate_product * reset_gate * (1 - reset_gate)
    d_inputs = tf.concat([d_update, d_reset, d_candidate], axis=1)
    d_product = tf.concat([d_update, d_reset, d_candidate * reset_gate], axis=1)
    return [d_inputs, d_product], [d_hidden * update_gate]


def initial_bias(units: int, as_keras: bool) -> NDArray[np.float64]:
    return np.append(np.zeros(units) if as_keras else memory_bias(units), np.zeros(2 * units))


def keras_layer(kernel: Floats, recurrent: Floats, bias: Floats, **options: Any) -> tuple[Any, list[Floats]]:
    """Keras has a second bias, for the recurrent product."""
    import keras

    return keras.layers.GRU(len(recurrent), **options), [kernel, recurrent, np.stack([bias, np.zeros_like(bias)])]
