from typing import get_args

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
from olai.training.cells import lstm, trainable_cell
from olai.training.network import Dropout, forward
from olai.training.recurrence import recur
from tests.toys import random_weights


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("kind", get_args(CellKind))
def test_outputs_and_gradients_are_those_of_the_keras_layer(kind, compiled):
    random, gates = np.random.default_rng(0), 5 * cell_class(kind).gates
    shapes = [(7, 3, 4), (7, 3, 5), (4, gates), (5, gates), (gates,), *[(3, 5)] * len(cell_class(kind).states)]
    inputs, pull, kernel, recurrent, bias, *first = (tf.constant(random.normal(0, 0.6, s), tf.float32) for s in shapes)
    layer, values = trainable_cell(kind).keras_layer(kernel, recurrent, bias, return_sequences=True, return_state=True)
    layer.build((3, 7, 4))
    layer.set_weights(values)

    def stock():
        outputs, *last = layer(tf.transpose(inputs, [1, 0, 2]), initial_state=first)
        return tf.transpose(outputs, [1, 0, 2]), last

    def own():
        return recur(trainable_cell(kind), inputs @ kernel + bias, recurrent, first, tf.ones([7, 3, 1]))

    def with_gradients(run, weights):
        with tf.GradientTape() as tape:
            tape.watch([inputs, *weights])
            outputs, last = run()
            total = tf.reduce_sum(outputs * pull)
        *gradients, d_bias = tape.gradient(total, [inputs, *weights])
        return [outputs, *last, *gradients, tf.reshape(d_bias, [-1, gates])[0]]  # Keras's GRU has a second bias

    found = tf.function(lambda: with_gradients(own, [kernel, recurrent, bias]), jit_compile=compiled)()
    for ours, theirs in zip(found, with_gradients(stock, [each.value for each in layer.weights]), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-5)


def test_a_cleared_state_cuts_the_gradient_as_two_separate_sequences_would():
    random = np.random.default_rng(0)
    inputs, recurrent = (tf.Variable(random.standard_normal(s), dtype=tf.float32) for s in [(6, 1, 12), (3, 12)])
    zeros, keep = tf.zeros([1, 3]), tf.constant([1.0, 1, 1, 0, 1, 1])[:, None, None]
    with tf.GradientTape(persistent=True) as tape:
        joined = tf.reduce_sum(recur(lstm, inputs[:], recurrent, [zeros, zeros], keep)[0])
        apart = sum(
            tf.reduce_sum(recur(lstm, half, recurrent, [zeros, zeros], keep[:3])[0]) for half in tf.split(inputs, 2)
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
    positions, from_numpy = np.sort(positions), from_numpy[positions.argsort()]
    inputs = windows(stream, positions, shape.window, shape.padding).T if shape.window else stream[:-1, None]
    batch = Batch(inputs, labels[:-1, None], inputs[-1:] if shape.window else inputs, None)
    state = tf.zeros([shape.layers, len(cell_class(cell).states), inputs.shape[1], 8])
    from_tensorflow, _ = forward(tf.nest.map_structure(tf.constant, weights), shape, batch, state, Dropout(0.0, 0))
    # NumPy rounds outputs to 2 ** -9, and the plain RNN has no gate to damp that.
    np.testing.assert_allclose(from_numpy, from_tensorflow, atol=6e-3 if cell == "rnn" else 3e-3)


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
