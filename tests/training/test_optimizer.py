import numpy as np
import pytest
import tensorflow as tf

from olai.schemas.variant import Variant
from olai.training.optimizer import Optimizer

PIECES = ("", "sea", "tea", "sun", "oak")


def tokens_that_move(name, kind="bpe", optimizer="muon"):
    """After a step in which only "sea" has a gradient."""
    axis = int(name == "output.kernel")
    gradient = np.moveaxis(np.outer(np.array(PIECES) == "sea", np.ones(4)), 0, axis).astype(np.float32)
    weights = {name: tf.Variable(0 * gradient)}
    variant = Variant(tokenizer={"kind": kind}, training={"optimizer": optimizer})
    Optimizer(weights, variant, PIECES).apply({name: tf.constant(gradient)}, tf.constant(0), 0.1, 0.0)
    moved = -weights[name].numpy().sum(axis=1 - axis)
    return [PIECES[token] for token in np.argsort(-moved) if moved[token]]


def test_tokens_share_a_step_by_their_last_character_going_in_and_their_first_coming_out():
    assert tokens_that_move("layer0.kernel") == ["sea", "tea"]
    assert tokens_that_move("output.kernel") == ["sea", "sun"]


@pytest.mark.parametrize("settings", [{"optimizer": "adam"}, {"optimizer": "rmsprop"}, {"kind": "characters"}])
def test_the_plain_optimizers_and_single_characters_share_nothing(settings):
    assert tokens_that_move("layer0.kernel", **settings) == ["sea"]
