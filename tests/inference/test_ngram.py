from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from olai.inference.predictors.ngram import Ngram
from olai.inference.stream import join

SYMBOLS = 6
streams = st.lists(st.lists(st.integers(1, SYMBOLS - 1), min_size=1, max_size=20), min_size=1, max_size=6).map(
    lambda documents: join(np.array(document, np.int32) for document in documents)
)


@given(streams, streams, st.integers(1, 6))
def test_stepping_gives_whole_distributions_that_agree_with_scoring_a_stream(training, text, order):
    counted = Ngram.count(training, SYMBOLS, order)
    state = counted.start(np.zeros(1, np.int32))
    stepped, features = zip(*(counted.predict(state, symbol[None]) for symbol in text[:-1]), strict=True)
    distributions = np.concatenate(stepped)
    scored, scored_features = counted.score_stream(text)
    assert distributions.min() > 0
    assert distributions.sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert scored == pytest.approx(distributions[np.arange(len(scored)), text[1:]], rel=1e-4)
    assert scored_features == pytest.approx(np.concatenate(features))


def test_a_longer_context_overrules_a_shorter_one():
    counted = Ngram.count(join([np.array([1, 2, 3] * 10 + [4, 2, 5] * 30, np.int32)]), SYMBOLS, 3)
    assert counted.score_stream(np.array([0, 1, 2, 3], np.int32))[0][-1] > 0.7
    assert counted.score_stream(np.array([0, 4, 2, 3], np.int32))[0][-1] < 0.1


def test_no_context_reaches_into_the_document_before():
    counted = Ngram.count(join([np.array([1, 2], np.int32), np.array([3, 4], np.int32)] * 9), SYMBOLS, 5)
    after_one, after_other = (
        counted.score_stream(np.array([0, *end, 0, 3], np.int32))[0][-1] for end in ([1, 2], [3, 4])
    )
    assert after_one == after_other


def test_orders_stop_being_added_at_the_bound():
    counted = Ngram.count(np.random.default_rng(0).integers(1, SYMBOLS, 50_000).astype(np.int32), SYMBOLS, 10, 1000)
    assert counted.order == 5


def test_a_long_stream_scores_as_its_documents_do_alone():
    documents = list(np.random.default_rng(0).integers(1, 5, (100, 60), np.int32))
    ngram = Ngram.count(join(documents[::2]), 5, order=6)
    alone = [ngram.score_stream(join([document]))[0] for document in documents]
    assert np.array_equal(ngram.score_stream(join(documents))[0], np.concatenate(alone))


def test_pruning_keeps_just_the_runs_that_are_repeated_and_loses_no_mass():
    stream = np.random.default_rng(0).integers(1, SYMBOLS, 600).astype(np.int32)
    pruned = Ngram.count(stream, SYMBOLS, 5, min_count=2)
    runs = [()]
    for key in pruned.arrays["keys"][1:].tolist():
        runs.append((*runs[key // SYMBOLS], key % SYMBOLS))
    counts = Counter(tuple(stream[at : at + size]) for size in range(1, 6) for at in range(len(stream) - size + 1))
    assert set(runs[1:]) == {run for run, count in counts.items() if count > 1 or len(run) == 1}
    state = pruned.start(np.zeros(1, np.int32))
    assert [pruned.predict(state, fed)[0].sum() for fed in stream[:50, None]] == pytest.approx([1] * 50, abs=1e-5)
