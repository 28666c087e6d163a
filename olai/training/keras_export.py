"""A bundle's network as a `.keras` file of stock layers, which Keras loads with no olai."""

from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import layers

from olai.inference.bundle import Bundle
from olai.inference.layers import output_kernel
from olai.inference.stream import Floats, Weights
from olai.training.cells import trainable_cell


def save_keras(bundle: Bundle, file: Path) -> None:
    """Symbols, (batch, time), give logits, (batch, time, symbols); a window gives those of its last position only."""
    weights, shape = bundle.weights, bundle.manifest.settings.network
    inputs, tensor, first_kernel = _inputs(weights, shape.window)
    for n in range(shape.layers):
        kernel, recurrent = weights[f"layer{n}.kernel"] if n else first_kernel, weights[f"layer{n}.recurrent"]
        every_step = not shape.window or n + 1 < shape.layers
        # Its first values are replaced at once, and the default ones take seconds to make for a wide layer.
        options = {"return_sequences": every_step, "recurrent_initializer": "zeros", "name": f"{shape.cell}{n}"}
        layer, values = trainable_cell(shape.cell).keras_layer(kernel, recurrent, weights[f"layer{n}.bias"], **options)
        tensor = _apply_layer(layer, tensor, *values)
    output = layers.Dense(len(weights["output.bias"]), name="logits")
    logits = _apply_layer(output, tensor, output_kernel(weights), weights["output.bias"])
    keras.Model(inputs if len(inputs) > 1 else inputs[0], logits, name="olai").save(file)


def _inputs(weights: Weights, window: int | None) -> tuple[list[Any], Any, Floats]:
    """The model's inputs, what the first recurrent layer reads of them, and its kernel."""
    symbols = keras.Input((window,), dtype="int32", name="symbols")
    kernel = weights["layer0.kernel"]
    vectors, kernel = (weights["embedding"], kernel) if "embedding" in weights else _factored(kernel)
    if "labels" not in weights:
        return [symbols], _look_up(vectors, symbols), kernel
    # Symbol and label fill columns of their own. A sum joins them, as it repeats the label along any length of text.
    label = keras.Input((1,), dtype="int32", name="label")
    label_vectors, label_kernel = _factored(weights["labels"])
    left = _look_up(np.pad(vectors, [(0, 0), (0, len(label_kernel))]), symbols)
    right = _look_up(np.pad(label_vectors, [(0, 0), (len(kernel), 0)]), label)
    return [symbols, label], layers.Add(name="joined")([left, right]), np.concatenate([kernel, label_kernel])


def _factored(table: Floats) -> tuple[Floats, Floats]:
    """Vectors and a kernel whose product is the table. One of them is the identity: whichever is the smaller."""
    identity = np.eye(min(table.shape), dtype=np.float32)
    return (identity, table) if len(table) == len(identity) else (table, identity)


def _look_up(vectors: Floats, numbers: Any) -> Any:
    return _apply_layer(layers.Embedding(*vectors.shape, name=f"{numbers.name}_vectors"), numbers, vectors)


def _apply_layer(layer: Any, tensor: Any, *weights: Floats) -> Any:
    result = layer(tensor)
    layer.set_weights(weights)
    return result
