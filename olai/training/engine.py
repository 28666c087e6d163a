"""The training step, compiled whole by XLA, and the state that it changes."""

import numpy as np
import tensorflow as tf

from olai.inference.stream import Weights
from olai.schemas.variant import Variant
from olai.training.batches import Batch
from olai.training.network import Dropout, forward, loss
from olai.training.optimizer import Optimizer


class Engine:
    def __init__(self, weights: Weights, variant: Variant) -> None:
        self._network, self._seed = variant.network, variant.training.seed
        self._weights = {name: tf.Variable(values) for name, values in weights.items()}
        self._optimizer = Optimizer(self._weights, variant)
        self._state = tf.Variable(tf.zeros([self._network.layers, 2, variant.training.batch_size, self._network.units]))
        self._variables = self._weights | self._optimizer.moments | {"state": self._state}
        self._step = tf.function(self._trace, jit_compile=True, autograph=False)

    def step(self, batch: Batch, number: int, cold: bool, rate: float, dropout: float, decay: float) -> float:
        """Learn from one batch, and return its loss in nats."""
        settings = np.array([not cold, rate, dropout, decay], np.float32)
        return float(self._step(batch, np.array(number, np.int32), settings))

    def weights(self) -> Weights:
        return {name: weight.numpy() for name, weight in self._weights.items()}

    def snapshot(self) -> Weights:
        """All that the next step depends on."""
        return {name: variable.numpy() for name, variable in self._variables.items()}

    def restore(self, snapshot: Weights) -> None:
        for name, variable in self._variables.items():
            variable.assign(snapshot[name])

    def _trace(self, batch: Batch, number: tf.Tensor, settings: tf.Tensor) -> tf.Tensor:
        warm, rate, dropout, decay = tf.unstack(settings)
        weights = {name: tf.convert_to_tensor(weight) for name, weight in self._weights.items()}
        masks = Dropout(dropout, number * 1_000_003 + self._seed)
        with tf.GradientTape() as tape:
            tape.watch(weights)
            logits, state = forward(weights, self._network, batch, self._state * warm, masks)
            nats = loss(logits, batch)
        gradients = {name: tf.convert_to_tensor(found) for name, found in tape.gradient(nats, weights).items()}
        self._optimizer.apply(gradients, number, rate, decay)
        self._state.assign(state)
        return nats
