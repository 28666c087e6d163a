"""The table of recurrent cells, in TensorFlow: a module for each `CellKind`, beside its twin in inference/cells/."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any, Protocol, cast

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from olai.inference.stream import Floats
from olai.schemas.kinds import CellKind


class TrainableCell(Protocol):
    def run(
        self, inputs: tf.Tensor, recurrent: tf.Tensor, states: Sequence[tf.Tensor], keep: tf.Tensor
    ) -> tuple[tf.Tensor, list[tf.Tensor]]:
        """One layer over time. Returns all outputs, (time, batch, units), and the last states.

        `inputs` is (time, batch, gates * units). `keep` is (time, batch, 1): 0 where the state is reset before a step.
        No gradient flows into the first states: training is truncated there.
        """

    def initial_bias(self, units: int, as_keras: bool) -> NDArray[np.floating]:
        """(gates * units). `as_keras` asks for the default of Keras's layer."""

    def keras_layer(self, kernel: Floats, recurrent: Floats, bias: Floats, **options: Any) -> tuple[Any, list[Floats]]:
        """The stock layer that computes the same, and the weights to set in it."""


def trainable_cell(kind: CellKind) -> TrainableCell:
    return cast(TrainableCell, import_module(f"{__name__}.{kind}"))


def flat(sequence: tf.Tensor) -> tf.Tensor:
    """(time, batch, width) as (time * batch, width)."""
    return tf.reshape(sequence, [-1, sequence.shape[-1]])
