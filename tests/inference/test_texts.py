"""Scoring and classifying many texts."""

import itertools
import math
import random

import numpy as np
import pandas
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import olai
from olai.inference import texts
from olai.inference.bundle import LABELS_FILE, Bundle
from olai.inference.predictors import cache, ngram
from olai.inference.stream import join
from olai.packaging import write_manifest
from olai.schemas.errors import BadRequest
from tests.toys import LABEL_WORDS, labelled_bundle, toy_bundle, toy_lines, toy_recipe


@pytest.fixture(scope="module", params=["characters", "bpe", "letters"])
def model(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    variants = {
        "tuned": {"network": {"units": 12}, "tokenizer": {"kind": request.param}},
        "mixed": {"mix": {"of": "tuned", "cache": True}},
    }
    return olai.load(toy_bundle(folder, toy_recipe(folder, variants=variants), "mixed").path)


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    return olai.load(labelled_bundle(tmp_path_factory.mktemp("labelled")).path)


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(texts, "PART_CHARACTERS", 400)
    monkeypatch.setattr(texts, "CONTEXT_CHARACTERS", 150)


def test_each_text_of_a_list_scores_exactly_as_it_does_alone(model, small_parts):
    listed = [*toy_lines(40, seed=4), "é€ 🌿", "oak\r\nelm\n", " ", " ".join(toy_lines(30))]
    assert model.score(listed) == [model.score(text) for text in listed]


def test_any_column_of_strings_will_do_and_an_empty_one_keeps_its_place(model):
    listed = ["oak", "", "elm"]
    expected = model.score(listed)
    assert [score.bits_per_char > 0 for score in expected] == [True, False, True]
    for column in (pandas.Series(listed, [9, 8, 7]), pa.array(listed), np.array(listed), iter(listed)):
        assert model.score(column) == expected
    assert model.score([]) == []


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (pandas.Series(["oak", None]), "Text 2 of 2 is .*missing.*dropna"),
        (["oak", "elm", 3], "Text 3 of 3 is 3"),
        (pandas.DataFrame({"text": ["oak"]}), "one column of a table"),
        (None, "Give a list of strings"),
    ],
)
def test_what_is_no_text_is_named(labelled, given, message):
    for call in (labelled.score, labelled.classify):
        with pytest.raises(BadRequest, match=message):
            call(given)


@pytest.mark.parametrize("odd", ["xqzvy", "Ωμέγα"])
def test_the_span_is_the_word_that_does_not_belong(model, odd):
    found = model.score(text := f"juniper nettle birch {odd} cedar glade heath larch")
    assert (found.span, found.span_start) == (odd, text.index(odd))


def test_a_long_text_is_cut_the_same_however_it_arrives_and_loses_little(model, monkeypatch):
    text = " ".join(toy_lines(60, seed=2)) + "\noak qzx elm\n" + " ".join(toy_lines(20))
    uncut = model.score(text)
    monkeypatch.setattr(texts, "PART_CHARACTERS", 400)
    monkeypatch.setattr(texts, "CONTEXT_CHARACTERS", 150)
    cut, blocks = model.score(text), [text[at : at + 77] for at in range(0, len(text), 77)]
    assert list(model.bundle.text_scorer.each([(blocks, 0)])) == [cut]
    assert (cut.characters, cut.bytes) == (len(text), len(text)) and cut.bits == pytest.approx(uncut.bits, rel=0.02)
    assert text[cut.span_start :].startswith(cut.span)


def test_results_flow_before_the_input_has_ended(model, small_parts):
    endless = (([line], 0) for line in itertools.cycle(toy_lines(10)))
    assert next(model.bundle.text_scorer.each(endless, threads=2)) == model.score(toy_lines(10)[0])


@given(st.lists(st.lists(st.integers(1, 3), max_size=40), min_size=1, max_size=4))
def test_a_stream_gets_from_the_cache_what_steps_would(documents):
    stream, counts = join(np.array(each, np.int32) for each in documents), []
    for symbol, following in itertools.pairwise(stream.tolist()):
        own = cache.DocumentCache() if symbol == 0 else own  # noqa: F821
        counts.append([(seen.get(following, 0), sum(seen.values()), len(seen)) for seen in own.feed(symbol)])
    hits, totals, kinds = np.array(counts).transpose(2, 0, 1)
    probabilities, features = cache.score_stream(stream)
    assert probabilities == pytest.approx(hits / np.maximum(totals, 1))
    assert features == pytest.approx(cache._gate_features(totals, kinds))


def test_an_ngram_scores_the_same_in_slices(monkeypatch):
    stream = np.random.default_rng(0).integers(4, size=500, dtype=np.int32)
    counted = ngram.Ngram.count(stream, 4, order=5)
    whole = counted.score_stream(stream)
    monkeypatch.setattr(ngram, "_SLICE_POSITIONS", 37)
    assert all(map(np.array_equal, counted.score_stream(stream), whole))


@pytest.mark.parametrize("text", ["oak juniper", "oak é🌿 elm", "oak\n\nelm ash\n"])
def test_the_characters_logprobs_add_up_to_the_score(model, text):
    found = model.bundle.logprob_reader(top=2).read(text)
    assert "".join(each.text for each in found) == text
    assert -sum(each.logprob for each in found) / math.log(2) == pytest.approx(model.score(text).bits, rel=1e-4)
    assert all(each.top[each.text] == each.logprob for each in found)
    assert all(sum(map(math.exp, each.top.values())) < 1.001 for each in found if not each.text.isspace())


def test_a_label_counts_in_scores_and_completions(labelled):
    scores = [labelled.score("oak", label) for label in (None, "one", "two")]
    assert len({score.bits for score in scores}) == 3
    assert labelled.score(["oak"] * 3, [None, "one", "two"]) == scores
    assert labelled.score(["oak"], "two") == scores[2:]
    after = labelled.complete("oa", top=99, label="two").candidates
    by_scores = 2 ** (labelled.score("oa", "two").bits - scores[2].bits)
    assert next(each.probability for each in after if each.text == "k") == pytest.approx(by_scores, rel=1e-3)
    with pytest.raises(BadRequest, match="2 labels for 1 texts"):
        labelled.score(["oak"], ["one", "two"])


def test_texts_get_their_labels_alone_or_together(labelled, small_parts):
    cases = [(line, label) for label, words in LABEL_WORDS.items() for line in toy_lines(15, seed=9, words=words)]
    cases.append((" ".join(toy_lines(40, words=LABEL_WORDS["two"])), "two"))
    random.Random(0).shuffle(cases)
    found = labelled.classify([text for text, _ in cases])
    assert [each.label for each in found] == [label for _, label in cases]
    assert found == [labelled.classify(text) for text, _ in cases]
    assert sum(each.probability for each in found[0].labels) == pytest.approx(1)


def test_a_bundle_from_before_labels_were_counted_classifies_by_its_network(tmp_path):
    ((new := labelled_bundle(tmp_path)).path / LABELS_FILE).unlink()
    write_manifest(new.path, new.manifest)
    old = Bundle.open(new.path)
    (found,), bits = old.classify([["oak"]]), [old.score("oak\n", label).bits for label in ("one", "two")]
    assert found.probability == pytest.approx(1 / (1 + 2 ** -abs(bits[0] - bits[1])), rel=1e-4)


def test_a_version_without_labels_says_how_to_get_one(model):
    with pytest.raises(BadRequest, match="one-to-many"):
        model.classify(["oak"])
