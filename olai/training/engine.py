"""The training step, all of it compiled by XLA, and the state that it changes.

A recurrent layer's products are too small for threads to share well. So the batch is cut into a part for each thread,
each part's gradient is one compiled call that keeps a core to itself, and a last call applies their sum.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import tensorflow as tf

from olai.environment import configure_tensorflow
from olai.inference.cells import cell_class
from olai.inference.stream import Weights
from olai.schemas.bundle import Architecture
from olai.schemas.variant import Variant
from olai.training.batches import Batch
from olai.training.network import Dropout, NamedTensors, forward, loss
from olai.training.optimizer import Optimizer


class Engine:
    def __init__(self, weights: Weights, variant: Variant, pieces: Sequence[str]) -> None:
        configure_tensorflow()
        self._network, self._training = variant.network.architecture(), variant.training
        self._parts = self._training.threads or 1
        self._weights = {name: tf.Variable(values) for name, values in weights.items()}
        self._optimizer = Optimizer(self._weights, variant, pieces)
        layers, states = self._network.layers, len(cell_class(self._network.cell).states)
        self._state = tf.Variable(tf.zeros([layers, states, self._training.batch_size, self._network.units]))
        self._variables = self._weights | self._optimizer.moments | {"state": self._state}
        self._step = tf.function(self._trace, autograph=False)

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
        batches = map(Batch._make, zip(*(tf.split(array, self._parts, axis=1) for array in batch), strict=True))
        states = tf.split(self._state * warm, self._parts, axis=2)
        gradients = _compiled_gradients(self._network.model_copy(update={"dropout": None}), self._parts)
        found = [
            gradients(weights, part, state, dropout, (number * self._parts + index) * 1_000_003 + self._training.seed)
            for index, (part, state) in enumerate(zip(batches, states, strict=True))
        ]
        return tf.function(self._apply, jit_compile=True, autograph=False)(found, number, rate, decay)

    def _apply(
        self,
        found: list[tuple[tf.Tensor, tf.Tensor, NamedTensors]],
        number: tf.Tensor,
        rate: tf.Tensor,
        decay: tf.Tensor,
    ) -> tf.Tensor:
        nats, states, gradients = zip(*found, strict=True)
        self._optimizer.apply(
            {name: sum(part[name] for part in gradients) for name in self._weights}, number, rate, decay
        )
        self._state.assign(tf.concat(states, axis=2))
        return sum(nats)


@lru_cache(maxsize=8)
def _compiled_gradients(network: Architecture, parts: int) -> Any:
    """Trainings of one shape, such as a sweep's trials, share it, and so are traced and compiled only once."""

    def gradients(
        weights: NamedTensors, batch: Batch, state: tf.Tensor, dropout: tf.Tensor, key: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor, NamedTensors]:
        with tf.GradientTape() as tape:
            tape.watch(weights)
            logits, state = forward(weights, network, batch, state, Dropout(dropout, key))
            nats = loss(logits, batch) / parts
        return nats, state, tf.nest.map_structure(tf.convert_to_tensor, tape.gradient(nats, weights))

    return tf.function(gradients, jit_compile=True, autograph=False)
