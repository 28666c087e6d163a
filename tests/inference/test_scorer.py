import numpy as np
import pytest

from olai.inference.predictors import network
from olai.inference.predictors.ngram import Ngram
from olai.inference.scorer import Scorer
from olai.inference.stream import join, softmax
from olai.schemas.errors import BadRequest
from olai.text.tokenizer import BOUNDARY
from tests.toys import toy_bundle, toy_lines, toy_recipe

VARIANTS = {
    "tuned": {"network": {"units": 12, "layers": 2}},
    "window": {"network": {"units": 12, "window": 5}},
    "prefix": {"network": {"units": 12, "window": 5, "structure": "many-to-one", "padding": "right"}},
    "mixed": {"mix": {"of": "tuned"}},
    "mixed-cache": {"mix": {"of": "window", "cache": True}},
}


@pytest.fixture(scope="module")
def bundles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundles")
    return {name: toy_bundle(folder, toy_recipe(folder, variants=VARIANTS), name) for name in VARIANTS}


@pytest.mark.parametrize("name", VARIANTS)
def test_text_is_scored_by_the_distributions_that_samples_are_drawn_from(bundles, name):
    bundle = bundles[name]
    tokens = bundle.tokenizer.encode("oak pine oak pine oak")
    state = bundle.predictor.start(np.zeros(1, np.int32))
    logits = np.concatenate([bundle.predictor.step(state, np.array([s], np.int32)) for s in [BOUNDARY, *tokens]])
    stepped = -np.log2(softmax(logits)[np.arange(len(logits)), [*tokens, BOUNDARY]])
    assert bundle.scorer.token_bits([tokens])[0] == pytest.approx(stepped, abs=1e-3)


@pytest.mark.parametrize("name", VARIANTS)
def test_a_document_scores_the_same_in_any_company(bundles, name):
    texts = toy_lines(200, seed=5)
    together = bundles[name].scorer.each(texts)
    for index in (0, 99, 199):
        assert together[index].bits == pytest.approx(bundles[name].scorer.total([texts[index]]).bits, rel=1e-5)


def test_a_long_text_in_lanes_scores_as_it_does_in_one(bundles, monkeypatch):
    text = " ".join(toy_lines(200, seed=5))
    in_lanes = bundles["tuned"].score(text).bits
    monkeypatch.setattr(network, "LANE_TOKENS", 10**9)
    assert in_lanes == pytest.approx(bundles["tuned"].score(text).bits, rel=1e-4)


def test_a_uniform_guess_costs_its_entropy_and_a_fallback_byte_eight_bits_more(tmp_path):
    bundle = toy_bundle(tmp_path, scale=0)
    per_symbol = np.log2(len(bundle.tokenizer))
    assert bundle.score("oak").bits_per_char == pytest.approx(per_symbol)
    assert bundle.score("€").bits_per_byte == pytest.approx(per_symbol + 8)


def test_lines_of_a_file_are_scored_as_the_documents_that_they_are(bundles):
    bundle, lines = bundles["mixed"], toy_lines(5, seed=7)
    assert bundle.score("\n".join(lines) + "\n").bits == pytest.approx(bundle.scorer.total(lines).bits)


def test_the_end_of_a_cut_costs_nothing(bundles):
    bundle = bundles["tuned"]
    cut = Scorer(bundle.tokenizer, bundle.predictor, ends=False).total(["oak"])
    assert (cut.bits, cut.bytes) == (pytest.approx(bundle.score("oak").bits), 3)


def test_an_empty_text_is_refused(bundles):
    for text in ("", "\ufeff"):
        with pytest.raises(BadRequest, match="empty"):
            bundles["tuned"].score(text)


def test_an_ngram_alone_is_a_predictor_like_a_mixture(bundles):
    stream = join([bundles["mixed"].tokenizer.encode("oak pine oak")])
    for predictor in (bundles["mixed"].predictor, Ngram.count(stream, len(bundles["mixed"].tokenizer), order=3)):
        state = predictor.start(np.zeros(1, np.int32))
        stepped = softmax(np.concatenate([predictor.step(state, symbol) for symbol in stream[:-1, None]]))
        scored = predictor.probabilities(stream, np.zeros_like(stream))
        assert scored == pytest.approx(stepped[np.arange(len(scored)), stream[1:]], rel=1e-3)


@pytest.mark.parametrize("name", VARIANTS)
def test_reading_leaves_the_state_that_steps_would(bundles, name):
    predictor, symbols = (
        bundles[name].predictor,
        join([bundles[name].tokenizer.encode("oak pine oak pine o")])[:-1, None],
    )
    read, stepped = (predictor.start(np.zeros(1, np.int32)) for _ in range(2))
    for part in (symbols[:0], symbols[:3], symbols[3:-1]):
        predictor.read(read, part)
    assert np.array_equal(predictor.step(read, symbols[-1]), [predictor.step(stepped, each) for each in symbols][-1])
