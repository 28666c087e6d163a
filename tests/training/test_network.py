from typing import get_args

import keras
import numpy as np
import pytest
import tensorflow as tf

from olai.inference.cells import cell_class
from olai.inference.layers import weight_shapes
from olai.inference.predictors.network import network_of
from olai.inference.stream import join, windows
from olai.schemas.bundle import Architecture
from olai.schemas.kinds import CellKind
from olai.training.batches import Batch
from olai.training.cells import lstm
from olai.training.network import Dropout, forward
from tests.toys import random_weights


@pytest.mark.parametrize("compiled", [False, True])
def test_outputs_and_gradients_are_those_of_the_keras_layer(compiled):
    random = np.random.default_rng(0)
    inputs, hidden, cell, pull = (
        tf.constant(random.standard_normal(shape), tf.float32) for shape in [(7, 3, 4), (3, 5), (3, 5), (7, 3, 5)]
    )
    layer = keras.layers.LSTM(5, return_sequences=True, return_state=True)
    layer.build((3, 7, 4))
    kernel, recurrent, bias = variables = [weight.value for weight in layer.weights]

    def stock():
        outputs, _, last_cell = layer(tf.transpose(inputs, [1, 0, 2]), initial_state=[hidden, cell])
        return tf.transpose(outputs, [1, 0, 2]), last_cell

    def own():
        outputs, (_, last_cell) = lstm.run(inputs @ kernel + bias, recurrent, [hidden, cell], tf.ones([7, 3, 1]))
        return outputs, last_cell

    def with_gradients(run):
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            outputs, last_cell = run()
            total = tf.reduce_sum(outputs * pull)
        return [outputs, last_cell, *tape.gradient(total, [inputs, *variables])]

    found = tf.function(lambda: with_gradients(own), jit_compile=compiled)()
    for ours, theirs in zip(found, with_gradients(stock), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_a_cleared_state_cuts_the_gradient_as_two_separate_sequences_would():
    random = np.random.default_rng(0)
    inputs, recurrent = (tf.Variable(random.standard_normal(s), dtype=tf.float32) for s in [(6, 1, 12), (3, 12)])
    zeros, keep = tf.zeros([1, 3]), tf.constant([1.0, 1, 1, 0, 1, 1])[:, None, None]
    with tf.GradientTape(persistent=True) as tape:
        joined = tf.reduce_sum(lstm.run(inputs[:], recurrent, [zeros, zeros], keep)[0])
        apart = sum(
            tf.reduce_sum(lstm.run(half, recurrent, [zeros, zeros], keep[:3])[0]) for half in tf.split(inputs, 2)
        )
    for variable in (inputs, recurrent):
        np.testing.assert_allclose(tape.gradient(joined, variable), tape.gradient(apart, variable), atol=1e-5)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"layers": 2, "embedding": 6},
        {"embedding": 6, "tied": True},
        {"structure": "one-to-many"},
        {"structure": "many-to-one", "window": 4},
        {"structure": "many-to-one", "window": 4, "padding": "right"},
    ],
    ids=str,
)
@pytest.mark.parametrize("cell", get_args(CellKind))
def test_numpy_gives_the_logits_of_tensorflow(cell, settings):
    shape = Architecture(units=8, cell=cell, **settings)
    weights = random_weights(shape, symbols=9, labels=2)
    stream = join(np.random.default_rng(0).integers(1, 9, size, np.int32) for size in (12, 2, 20))
    labels = np.repeat(np.array([1, 0, 2], np.int32), [13, 3, 22])
    positions, from_numpy = map(
        np.concatenate, zip(*network_of(weights, shape).stream_logits(stream, labels), strict=True)
    )
    inputs = windows(stream, positions, shape.window, shape.padding).T if shape.window else stream[:-1, None]
    batch = Batch(inputs, labels[:-1, None], inputs[-1:] if shape.window else inputs, None)
    state = tf.zeros([shape.layers, len(cell_class(cell).states), inputs.shape[1], 8])
    from_tensorflow, _ = forward(tf.nest.map_structure(tf.constant, weights), shape, batch, state, Dropout(0.0, 0))
    np.testing.assert_allclose(from_numpy, from_tensorflow, atol=3e-3)  # NumPy rounds outputs to 2 ** -9


@pytest.mark.parametrize(
    ("settings", "symbols", "published"),
    [({"units": 16}, 27, 3275), ({"units": 128}, 1180, 822_428), ({"units": 128, "layers": 2}, 1180, 954_012)],
)
def test_parameter_counts_are_the_published_ones(settings, symbols, published):
    assert sum(map(np.prod, weight_shapes(Architecture(**settings), symbols).values())) == published


def test_dropout_drops_its_share_keeps_the_mean_and_differs_by_step_and_use():
    ones = tf.ones([200, 200])
    dropout = Dropout(tf.constant(0.3), tf.constant(1))
    first, second = dropout(ones).numpy(), dropout(ones).numpy()
    later = Dropout(tf.constant(0.3), tf.constant(2))(ones).numpy()
    assert (first == 0).mean() == pytest.approx(0.3, abs=0.01)
    assert first.mean() == pytest.approx(1, abs=0.02)
    for other in (second, later):
        assert ((first == 0) & (other == 0)).mean() == pytest.approx(0.09, abs=0.01)
