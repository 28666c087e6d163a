"""An LSTM layer with its own gradient.

Only `hidden @ recurrent` stays inside the loop over time. The input's projection is made before it, and the recurrent
kernel's gradient is one large product after the backward loop. Arrays are time-major; gates are in Keras's order.
"""

from collections.abc import Callable
from typing import Any

import tensorflow as tf


def lstm(
    inputs: tf.Tensor, recurrent: tf.Tensor, hidden: tf.Tensor, cell: tf.Tensor, keep: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns all outputs, (time, batch, units), and the last cell.

    `inputs` is (time, batch, 4 * units). `keep` is (time, batch, 1): 0 where the state is cleared before a step.
    No gradient flows into the first state or out of the last cell: training is truncated there.
    """

    def with_gradient(inputs: tf.Tensor, recurrent: tf.Tensor) -> tuple[Any, Callable[..., Any]]:
        outputs, cells, gates = _forward(inputs, recurrent, hidden, cell, keep)

        def gradient(d_outputs: tf.Tensor, _d_cell: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            d_gates = _backward(d_outputs, gates, cells, _before(cell, cells, keep), keep, recurrent)
            return d_gates, tf.matmul(flat(_before(hidden, outputs, keep)), flat(d_gates), transpose_a=True)

        return (outputs, cells[-1]), gradient

    outputs, last_cell = tf.custom_gradient(with_gradient)(inputs, tf.convert_to_tensor(recurrent))
    return outputs, last_cell


def flat(sequence: tf.Tensor) -> tf.Tensor:
    """(time, batch, width) as (time * batch, width)."""
    return tf.reshape(sequence, [-1, sequence.shape[-1]])


def _forward(inputs: tf.Tensor, recurrent: tf.Tensor, hidden: tf.Tensor, cell: tf.Tensor, keep: tf.Tensor) -> Any:
    def step(state: Any, now: Any) -> Any:
        (hidden, cell, _), (projected, keep) = state, now
        entry, forget, candidate, exit_ = tf.split(projected + (hidden * keep) @ recurrent, 4, axis=1)
        gates = entry, forget, candidate, exit_ = (
            tf.sigmoid(entry),
            tf.sigmoid(forget),
            tf.tanh(candidate),
            tf.sigmoid(exit_),
        )
        cell = forget * cell * keep + entry * candidate
        return exit_ * tf.tanh(cell), cell, gates

    return tf.scan(step, (inputs, keep), (hidden, cell, (cell,) * 4))


def _backward(
    d_outputs: tf.Tensor, gates: Any, cells: tf.Tensor, cells_before: tf.Tensor, keep: tf.Tensor, recurrent: tf.Tensor
) -> tf.Tensor:
    transposed = tf.transpose(recurrent)

    def step(later: Any, now: Any) -> Any:
        (d_hidden, d_cell, _), (d_output, (entry, forget, candidate, exit_), cell, cell_before, keep) = later, now
        d_hidden += d_output
        squashed = tf.tanh(cell)
        d_cell += d_hidden * exit_ * (1 - squashed * squashed)
        d_gates = tf.concat(
            [
                d_cell * candidate * entry * (1 - entry),
                d_cell * cell_before * forget * (1 - forget),
                d_cell * entry * (1 - candidate * candidate),
                d_hidden * squashed * exit_ * (1 - exit_),
            ],
            axis=1,
        )
        return d_gates @ transposed * keep, d_cell * forget * keep, d_gates

    zeros = tf.zeros_like(cells[0])
    first = zeros, zeros, tf.tile(zeros, [1, 4])
    return tf.scan(step, (d_outputs, gates, cells, cells_before, keep), first, reverse=True)[2]


def _before(first: tf.Tensor, after: tf.Tensor, keep: tf.Tensor) -> tf.Tensor:
    """The state that each step starts from."""
    return tf.concat([first[None], after[:-1]], axis=0) * keep
