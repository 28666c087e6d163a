"""An LSTM layer with its own gradient.

Only `hidden @ recurrent` stays inside the loop over time. The input's projection is made before it, and the recurrent
kernel's gradient is one large product after the backward loop. Arrays are time-major; gates are in Keras's order.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from olai.inference.stream import Floats
from olai.training.cells import flat


def run(
    inputs: tf.Tensor, recurrent: tf.Tensor, states: Sequence[tf.Tensor], keep: tf.Tensor
) -> tuple[tf.Tensor, list[tf.Tensor]]:
    hidden, cell = states

    def with_gradient(inputs: tf.Tensor, recurrent: tf.Tensor) -> tuple[Any, Callable[..., Any]]:
        outputs, cells, gates = _forward(inputs, recurrent, hidden, cell, keep)

        def gradient(d_outputs: tf.Tensor, _d_cell: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            d_gates = _backward(d_outputs, gates, cells, _before(cell, cells, keep), keep, recurrent)
            return d_gates, tf.matmul(flat(_before(hidden, outputs, keep)), flat(d_gates), transpose_a=True)

        return (outputs, cells[-1]), gradient

    outputs, last_cell = tf.custom_gradient(with_gradient)(inputs, tf.convert_to_tensor(recurrent))
    return outputs, [outputs[-1], last_cell]


def initial_bias(units: int, as_keras: bool) -> NDArray[np.float64]:
    input_gate, forget_gate, _, _ = gates = np.zeros((4, units))
    if as_keras:
        forget_gate[:] = 1
    else:  # a quarter of the cells keep their value for 4 to 55 tokens: without them, a short run never learns to count
        forget_gate[: units // 4] = np.linspace(1, 4, units // 4)
        input_gate[:] = -forget_gate
    return gates.ravel()


def keras_layer(kernel: Floats, recurrent: Floats, bias: Floats, **options: Any) -> tuple[Any, list[Floats]]:
    import keras

    return keras.layers.LSTM(len(recurrent), **options), [kernel, recurrent, bias]


def _forward(inputs: tf.Tensor, recurrent: tf.Tensor, hidden: tf.Tensor, cell: tf.Tensor, keep: tf.Tensor) -> Any:
    def step(state: Any, now: Any) -> Any:
        (hidden, cell, _), (projected, keep) = state, now
        input_gate, forget_gate, candidate, output_gate = tf.split(projected + (hidden * keep) @ recurrent, 4, axis=1)
        gates = input_gate, forget_gate, candidate, output_gate = (
            tf.sigmoid(input_gate),
            tf.sigmoid(forget_gate),
            tf.tanh(candidate),
            tf.sigmoid(output_gate),
        )
        cell = forget_gate * cell * keep + input_gate * candidate
        return output_gate * tf.tanh(cell), cell, gates

    return tf.scan(step, (inputs, keep), (hidden, cell, (cell,) * 4))


def _backward(
    d_outputs: tf.Tensor, gates: Any, cells: tf.Tensor, cells_before: tf.Tensor, keep: tf.Tensor, recurrent: tf.Tensor
) -> tf.Tensor:
    transposed = tf.transpose(recurrent)

    def step(later: Any, now: Any) -> Any:
        d_hidden, d_cell, _ = later
        d_output, (input_gate, forget_gate, candidate, output_gate), cell, cell_before, keep = now
        d_hidden += d_output
        cell_tanh = tf.tanh(cell)
        d_cell += d_hidden * output_gate * (1 - cell_tanh * cell_tanh)
        d_gates = tf.concat(
            [
                d_cell * candidate * input_gate * (1 - input_gate),
                d_cell * cell_before * forget_gate * (1 - forget_gate),
                d_cell * input_gate * (1 - candidate * candidate),
                d_hidden * cell_tanh * output_gate * (1 - output_gate),
            ],
            axis=1,
        )
        return d_gates @ transposed * keep, d_cell * forget_gate * keep, d_gates

    zeros = tf.zeros_like(cells[0])
    first = zeros, zeros, tf.tile(zeros, [1, 4])
    return tf.scan(step, (d_outputs, gates, cells, cells_before, keep), first, reverse=True)[2]


def _before(first: tf.Tensor, after: tf.Tensor, keep: tf.Tensor) -> tf.Tensor:
    """The state that each step starts from."""
    return tf.concat([first[None], after[:-1]], axis=0) * keep
