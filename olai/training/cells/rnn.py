"""The plain tanh RNN."""

from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from olai.inference.stream import Floats
from olai.training.cells import Tensors


def forward(inputs: tf.Tensor, product: tf.Tensor, before: Tensors) -> tuple[Tensors, Tensors]:
    return [tf.tanh(inputs + product)], []


def backward(saved: Tensors, before: Tensors, after: Tensors, d_after: Tensors) -> tuple[Tensors, list[tf.Tensor]]:
    return [d_after[0] * (1 - after[0] * after[0])], [tf.zeros_like(d_after[0])]


def initial_bias(units: int, as_keras: bool) -> NDArray[np.float64]:
    return np.zeros(units)


def keras_layer(kernel: Floats, recurrent: Floats, bias: Floats, **options: Any) -> tuple[Any, list[Floats]]:
    import keras

    return keras.layers.SimpleRNN(len(recurrent), **options), [kernel, recurrent, bias]
