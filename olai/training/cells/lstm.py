"""The LSTM. Its gates are input, forget, candidate and output."""

from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from olai.inference.stream import Floats
from olai.training.cells import Tensors, memory_bias, sigmoid


def forward(inputs: tf.Tensor, product: tf.Tensor, before: Tensors) -> tuple[Tensors, Tensors]:
    activations = sigmoid, sigmoid, tf.tanh, sigmoid
    gates = [activate(each) for activate, each in zip(activations, tf.split(inputs + product, 4, axis=1), strict=True)]
    input_gate, forget_gate, candidate, output_gate = gates
    cell = forget_gate * before[1] + input_gate * candidate
    return [output_gate * tf.tanh(cell), cell], gates


def backward(saved: Tensors, before: Tensors, after: Tensors, d_after: Tensors) -> tuple[Tensors, list[tf.Tensor]]:
    (input_gate, forget_gate, candidate, output_gate), (d_hidden, d_cell) = saved, d_after
    cell_tanh = tf.tanh(after[1])
    d_cell += d_hidden * output_gate * (1 - cell_tanh * cell_tanh)
    d_gates = [
        d_cell * candidate * input_gate * (1 - input_gate),
        d_cell * before[1] * forget_gate * (1 - forget_gate),
        d_cell * input_gate * (1 - candidate * candidate),
        d_hidden * cell_tanh * output_gate * (1 - output_gate),
    ]
    return [tf.concat(d_gates, axis=1)], [tf.zeros_like(d_hidden), d_cell * forget_gate]


def initial_bias(units: int, as_keras: bool) -> NDArray[np.float64]:
    input_gate, forget_gate, _, _ = gates = np.zeros((4, units))
    if as_keras:
        forget_gate[:] = 1
    else:
        input_gate[:], forget_gate[:] = -memory_bias(units), memory_bias(units)
    return gates.ravel()


def keras_layer(kernel: Floats, recurrent: Floats, bias: Floats, **options: Any) -> tuple[Any, list[Floats]]:
    import keras

    return keras.layers.LSTM(len(recurrent), **options), [kernel, recurrent, bias]
