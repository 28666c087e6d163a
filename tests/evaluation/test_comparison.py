import numpy as np
import pytest

from olai.evaluation.comparison import Comparison, cumulative_bits
from tests.toys import toy_bundle, toy_recipe

TRIALS = 1000


def share_called_better(documents, size, gain, running=True):
    """Two versions disagree about each byte, and about whole documents: a little for passages, more for files."""
    chance, called = np.random.default_rng(0), 0
    for _ in range(TRIALS):
        rival = np.full((documents, size), 2.0)
        own = (
            rival * (1 - gain)
            + chance.normal(0, 0.7, rival.shape)
            + chance.normal(0, 0.005 if running else 0.1, (documents, 1))
        )
        called += Comparison.of(
            np.append(0, own.cumsum()), np.append(0, rival.cumsum()), None if running else [size] * documents
        ).is_better(0.95)
    return called / TRIALS


@pytest.mark.parametrize(
    ("documents", "size", "running"),
    [(5, 8, False), (5, 3000, False), (40, 100, False), (2, 3000, True), (10, 3000, True)],
)
def test_equal_versions_are_called_better_in_at_most_5_of_100_trials(documents, size, running):
    assert share_called_better(documents, size, 0, running) <= 0.05


def test_a_gain_of_2_percent_is_found_in_the_test_text_of_one_book():
    assert share_called_better(2, 3000, gain=0.02) >= 0.9


def test_a_version_is_neither_better_nor_worse_than_itself():
    losses = np.arange(1000.0)
    same = Comparison.of(losses, losses)
    assert (same.is_better(0.5), same.is_worse(0.5), same.is_within(0)) == (False, False, True)


@pytest.mark.parametrize("kind", ["characters", "bpe"])
def test_bits_by_byte_add_up_to_the_score(tmp_path, kind):
    recipe = toy_recipe(tmp_path, variants={"tuned": {"tokenizer": {"kind": kind}, "network": {"units": 8}}})
    scorer, texts = toy_bundle(tmp_path, recipe).scorer, ["oak žito", "ash"]
    so_far = cumulative_bits(scorer, texts)
    assert (len(so_far) - 1, so_far[-1]) == (scorer.total(texts).bytes, pytest.approx(scorer.total(texts).bits))
