from collections import Counter

import numpy as np
import pytest

from olai.schemas.variant import Variant
from olai.text.tokenizer import learn_tokenizer
from olai.training.batches import Lanes, TokenFile, Windows

LETTERS = learn_tokenizer([], "letters")


def token_file(folder, *texts):
    return TokenFile.write([(text, label) for label, text in enumerate(texts, 1)], LETTERS, folder)


def one_pass(source, number=0):
    return [source(number * source.steps_per_pass + step) for step in range(source.steps_per_pass)]


def test_house_gives_exactly_its_three_examples(tmp_path):
    network = {"structure": "many-to-one", "window": 10, "padding": "right"}
    variant = Variant(network=network, training={"batch_size": 1})
    source = Windows(token_file(tmp_path, "house"), variant, ends=True, examples_only=True)
    found = {(LETTERS.decode(batch.inputs[:, 0]), LETTERS.decode(batch.targets[0])) for batch in one_pass(source)}
    assert source.steps_per_pass == 3
    assert found == {("hou       ", "s"), ("hous      ", "e"), ("house     ", " ")}


def test_many_to_many_targets_are_the_window_shifted_by_one(tmp_path):
    variant = Variant(network={"window": 3}, training={"batch_size": 1, "stride": 3})
    source = Windows(token_file(tmp_path, "abcdefgh"), variant, ends=True, examples_only=False)
    found = {
        (LETTERS.decode(batch.inputs[:, 0]), LETTERS.decode(batch.targets[batch.counted > 0]))
        for batch in one_pass(source)
    }
    assert found == {("   ", "a"), ("abc", "bcd"), ("def", "efg")}


def test_a_pass_of_windows_reads_each_once(tmp_path):
    variant = Variant(network={"structure": "many-to-one", "window": 2}, training={"batch_size": 1})
    source = Windows(token_file(tmp_path, "abcdefghijkl"), variant, ends=True, examples_only=False)
    assert sorted(LETTERS.decode(batch.targets[0]) for batch in one_pass(source)) == sorted(" abcdefghijkl")


def test_a_pass_of_lanes_reads_every_token_once_and_each_lane_runs_on(tmp_path):
    texts = ["abc", "defgh", "ijklmno", "pqrst"]
    source = Lanes(token_file(tmp_path, *texts), Variant(training={"batch_size": 2, "unroll": 4}), ends=True)
    read = one_pass(source)
    assert Counter(LETTERS.decode(np.ravel([batch.targets for batch in read]))) == Counter(" ".join(texts) + " ")
    assert (read[0].targets[-1] == read[1].inputs[0]).all()
    assert [source.starts_cold(step) for step in range(4)] == [True, False, False, True]
    assert any((first.inputs != second.inputs).any() for first, second in zip(read, one_pass(source, 1), strict=True))


@pytest.mark.parametrize("ends", [False, True])
def test_the_end_of_a_document_is_learned_only_where_it_means_something(tmp_path, ends):
    batch = Lanes(token_file(tmp_path, "abc", "de"), Variant(training={"batch_size": 1, "unroll": 7}), ends)(0)
    assert batch.counted.sum() == 5 + 2 * ends


def test_a_document_has_its_own_label_or_none(tmp_path):
    source = Lanes(token_file(tmp_path, "aaa", "bbb"), Variant(training={"batch_size": 1, "unroll": 8}), ends=True)
    pairs = {
        pair for step in range(20) for pair in zip(source(step).inputs.flat, source(step).labels.flat, strict=True)
    }
    assert {pair for pair in pairs if pair[0]} == {(1, 1), (1, 0), (2, 2), (2, 0)}
