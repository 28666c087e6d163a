"""The network's forward pass and loss. Every structure is this one function on different batches."""

import tensorflow as tf

from olai.schemas.bundle import Architecture
from olai.text.tokenizer import BOUNDARY
from olai.training.batches import Batch
from olai.training.cells import trainable_cell
from olai.training.recurrence import dense, flat, recur

NamedTensors = dict[str, tf.Tensor]


class Dropout:
    """Masks that depend only on the seed and the step, so that a resumed run draws the same ones."""

    def __init__(self, rate: tf.Tensor, key: tf.Tensor) -> None:
        self._rate = rate
        self._key = tf.cast(key, tf.uint32)

    def __call__(self, values: tf.Tensor, shape: list[int] | None = None, share: float = 1.0) -> tf.Tensor:
        # An integer hash of the position fuses into the product; XLA's own generators cost as much as a layer.
        self._key = _scramble(self._key + 0x9E3779B9)
        size = tf.TensorShape(shape or values.shape)
        noise = _scramble(tf.reshape(tf.cast(tf.range(size.num_elements()), tf.uint32), size) + self._key)
        kept = tf.cast(tf.bitwise.right_shift(noise, 8), tf.int32) >= tf.cast(share * self._rate * 2**24, tf.int32)
        return values * tf.where(kept, 1 / (1 - share * self._rate), 0.0)


def forward(
    weights: NamedTensors, shape: Architecture, batch: Batch, state: tf.Tensor, dropout: Dropout
) -> tuple[tf.Tensor, tf.Tensor]:
    """Logits for the batch's targets, flattened, and the next state. A state is (layers, states, batch, units)."""
    keep = tf.cast(tf.not_equal(batch.inputs, BOUNDARY) | (shape.window is not None), tf.float32)[..., None]
    inputs = _first_inputs(weights, batch, dropout)
    cell, states = trainable_cell(shape.cell), []
    for layer in range(shape.layers):
        recurrent = dropout(weights[f"layer{layer}.recurrent"])
        outputs, last_states = recur(cell, inputs, recurrent, tf.unstack(state[layer]), keep)
        states.append(last_states)
        outputs = dropout(outputs[-batch.targets.shape[0] :] if layer + 1 == shape.layers else outputs)
        if layer + 1 < shape.layers:
            inputs = _project(outputs, weights[f"layer{layer + 1}.kernel"]) + weights[f"layer{layer + 1}.bias"]
    if shape.tied:
        logits = dense(dense(flat(outputs), weights["output.projection"]), tf.transpose(weights["embedding"]))
    else:
        logits = dense(flat(outputs), weights["output.kernel"])
    return logits + weights["output.bias"], tf.stack(states)


def loss(logits: tf.Tensor, batch: Batch) -> tf.Tensor:
    """Mean nats per target."""
    nats = tf.nn.sparse_softmax_cross_entropy_with_logits(tf.reshape(batch.targets, [-1]), logits)
    return tf.reduce_mean(nats * tf.reshape(batch.counted, [-1]))


def _first_inputs(weights: NamedTensors, batch: Batch, dropout: Dropout) -> tf.Tensor:
    if "embedding" in weights:
        embedded = dropout(tf.gather(weights["embedding"], batch.inputs))
        inputs = _project(embedded, weights["layer0.kernel"]) + weights["layer0.bias"]
    else:  # a one-hot vector times a matrix is a row of it
        inputs = tf.gather(weights["layer0.kernel"] + weights["layer0.bias"], batch.inputs)
    return inputs + tf.gather(weights["labels"], batch.labels) if "labels" in weights else inputs


def _project(sequence: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    return tf.reshape(dense(flat(sequence), kernel), [*sequence.shape[:2], -1])


def _scramble(bits: tf.Tensor) -> tf.Tensor:
    for multiplier in (0x85EBCA6B, 0xC2B2AE35):  # MurmurHash3's
        bits = tf.bitwise.bitwise_xor(bits, tf.bitwise.right_shift(bits, 15)) * multiplier
    return bits
