"""The table of recurrent cells, in TensorFlow: a module for each `CellKind`, beside its twin in inference/cells/."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any, Protocol, cast

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from olai.inference.stream import Floats
from olai.schemas.kinds import CellKind

Tensors = Sequence[tf.Tensor]


class TrainableCell(Protocol):
    """States are (batch, units), and the first is the output. Gates are (batch, gates * units), in Keras's order."""

    def forward(self, inputs: tf.Tensor, product: tf.Tensor, before: Tensors) -> tuple[Tensors, Tensors]:
        """One step. `product` is the output before it times the recurrent kernel.

        Returns the states after it, and what to save for `backward`.
        """

    def backward(
        self, saved: Tensors, before: Tensors, after: Tensors, d_after: Tensors
    ) -> tuple[Tensors, list[tf.Tensor]]:
        """The gradients of `inputs` and `product`, given once if they are equal, and those of the states before."""

    def initial_bias(self, units: int, as_keras: bool) -> NDArray[np.floating]:
        """(gates * units). `as_keras` asks for the default of Keras's layer."""

    def keras_layer(self, kernel: Floats, recurrent: Floats, bias: Floats, **options: Any) -> tuple[Any, list[Floats]]:
        """The stock layer that computes the same, and the weights to set in it."""


def trainable_cell(kind: CellKind) -> TrainableCell:
    return cast(TrainableCell, import_module(f"{__name__}.{kind}"))


def sigmoid(values: tf.Tensor) -> tf.Tensor:
    """XLA makes its own from two kernels."""
    return 0.5 + 0.5 * tf.tanh(0.5 * values)


def memory_bias(units: int) -> NDArray[np.float64]:
    """For a gate that keeps the state. A quarter of the units keep theirs for 4 to 55 tokens: without them, a short run
    never learns to count.
    """
    return np.append(np.linspace(1, 4, units // 4), np.zeros(units - units // 4))
