"""A recurrent layer over time, for any cell, and the products that it is made of. Arrays are time-major.

Only `hidden @ recurrent` stays inside the loop over time. The input's projection is made before it, and the recurrent
kernel's gradient is one large product after the backward loop.
"""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.compiler.tf2xla.python.xla import optimization_barrier

from olai.training.cells import TrainableCell


def recur(
    cell: TrainableCell, inputs: tf.Tensor, recurrent: tf.Tensor, first: Sequence[tf.Tensor], keep: tf.Tensor
) -> tuple[tf.Tensor, list[tf.Tensor]]:
    """Returns all outputs, (time, batch, units), and the last states.

    `inputs` is (time, batch, gates * units). `keep` is (time, batch, 1): 0 where the state is reset before a step.
    No gradient flows into the first states: training is truncated there.
    """

    def with_gradient(inputs: tf.Tensor, recurrent: tf.Tensor) -> tuple[Any, Callable[..., Any]]:
        transposed = _transposed(recurrent)

        def forward(earlier: Any, now: Any) -> Any:
            projected, keep = now
            before = [state * keep for state in earlier[0]]
            return cell.forward(projected, _product(before[0], transposed), before)

        _, blank = cell.forward(inputs[0], inputs[0], first)  # only its shapes count: a scan starts from a whole result
        states, saved = tf.scan(forward, (inputs, keep), (list(first), _zeros_like(blank)))

        def backward(later: Any, now: Any) -> Any:
            (d_hidden, *d_others), (d_output, saved, before, after, keep) = later[0], now
            d_gates, d_before = cell.backward(saved, before, after, [d_hidden + d_output, *d_others])
            d_before[0] += _product(d_gates[-1], recurrent)
            return [each * keep for each in d_before], d_gates

        def gradient(d_outputs: tf.Tensor, *_: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            before = [tf.concat([a[None], b[:-1]], axis=0) * keep for a, b in zip(first, states, strict=True)]
            d_gates, d_states = _zeros_like(cell.backward(blank, first, first, first))
            steps = d_outputs, saved, before, states, keep
            _, d_gates = tf.scan(backward, steps, (d_states, d_gates), reverse=True)
            return d_gates[0], _transposed(flat(before[0])) @ flat(d_gates[-1])

        return (states[0], *(state[-1] for state in states)), gradient

    outputs, *last = tf.custom_gradient(with_gradient)(inputs, tf.convert_to_tensor(recurrent))
    return outputs, last


def dense(rows: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """`rows @ kernel`, with a quicker gradient."""

    def with_gradient(rows: tf.Tensor, kernel: tf.Tensor) -> tuple[tf.Tensor, Callable[..., Any]]:
        return rows @ kernel, lambda d: (tf.matmul(d, kernel, transpose_b=True), _transposed(rows) @ d)

    return tf.custom_gradient(with_gradient)(rows, tf.convert_to_tensor(kernel))


def flat(sequence: tf.Tensor) -> tf.Tensor:
    """(time, batch, width) as (time * batch, width)."""
    return tf.reshape(sequence, [-1, sequence.shape[-1]])


def _product(rows: tf.Tensor, transposed_kernel: tf.Tensor) -> tf.Tensor:
    """For few rows, XLA is up to 1.7 times as fast with the weights as the left operand. The barrier keeps them so."""
    return tf.transpose(optimization_barrier(tf.matmul(transposed_kernel, rows, transpose_b=True))[0])


def _transposed(matrix: tf.Tensor) -> tf.Tensor:
    """A copy. XLA would fold the transposition into the next product, which then runs at half the speed."""
    return optimization_barrier(tf.transpose(matrix))[0]


def _zeros_like(tensors: Any) -> Any:
    return tf.nest.map_structure(tf.zeros_like, tensors)
