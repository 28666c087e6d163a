import string
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from olai.inference.sampler import BURST_STEPS, MAX_ROWS
from olai.schemas.errors import BadRequest
from tests.toys import toy_bundle, toy_lines, toy_recipe

NETWORK = {"units": 16}
VARIANTS = {
    "plain": {"network": {"units": 48}},
    "stacked": {"network": NETWORK | {"layers": 2, "embedding": 8}},
    "windowed": {"network": NETWORK | {"window": 4, "structure": "many-to-one"}},
    "labelled": {"network": NETWORK | {"structure": "one-to-many"}},
    "words": {"network": NETWORK, "tokenizer": {"kind": "words"}},
    "letters": {"network": NETWORK, "tokenizer": {"kind": "letters"}},
    "mixed": {"mix": {"of": "plain", "cache": True}},
    "words-mixed": {"mix": {"of": "words"}},
}


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("items")
    recipe = toy_recipe(folder, variants=VARIANTS, sampling={"length": 80})
    return lambda variant="plain": toy_bundle(folder, recipe, variant)


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("running")
    return toy_bundle(folder, toy_recipe(folder, toy_lines(1500), layout="running"), "mixed")


def streamed(batch):
    pieces = []
    while batch:
        pieces += batch.step()
    return pieces


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_seed_gives_one_text_whatever_else_is_in_the_batch(bundle, variant):
    model = bundle(variant)
    options = {"seed": 7, "top_p": 0.95, "temperature": 0.9, "length": 70}
    alone = model.generate("oak ", n=3, **options)
    batch, job = model.batch(), model.job("oak ", n=20, **options)
    batch.add(model.job("fern", n=9, top_k=3, length=200))
    batch.step()
    batch.add(job)
    batch.step()
    batch.run(model.job("elm " * 100, n=2, raw=True, length=5))
    assert job.samples[:3] == alone
    assert model.generate("oak ", **options) == alone[:1]
    assert model.generate("oak ", n=3, **options | {"seed": -7}) != alone


def test_without_a_seed_samples_differ(running):
    assert running.generate(length=60) != running.generate(length=60)


@pytest.mark.parametrize("temperature", [0.5, 1.0])
def test_draws_follow_the_tempered_distribution(bundle, temperature):
    model = bundle("mixed")
    weights = {c.text: c.probability ** (1 / temperature) for c in model.complete("oak ", top=99).candidates}
    samples = model.generate("oak ", n=4000, length=1, temperature=temperature, seed=0, raw=True)
    drawn = Counter(sample.completion for sample in samples)
    expected = np.array(list(weights.values())) / sum(weights.values())
    assert np.array([drawn[text] / 4000 for text in weights]) == pytest.approx(expected, abs=0.025)


def test_top_k_and_top_p_keep_only_the_likeliest(bundle):
    model = bundle()
    ranked = model.complete("oak", top=99).candidates
    mass = np.cumsum([c.probability for c in ranked]) / sum(c.probability for c in ranked)

    def drawn(**options):
        return {s.completion for s in model.generate("oak", n=300, length=1, temperature=1, seed=0, **options)}

    assert drawn(top_k=3) == {c.text for c in ranked[:3]}
    assert drawn(top_p=float(mass[2:4].mean())) == {c.text for c in ranked[:4]}
    assert drawn(top_p=1e-9) == drawn(top_k=1) == {ranked[0].text}
    assert model.generate("oak", length=1, temperature=0)[0].completion == ranked[0].text


def test_running_text_fills_its_length_with_known_characters(running):
    for sample in running.generate("oak", n=20, length=75, temperature=10, seed=0):
        assert (len(sample.completion), sample.tokens, sample.finish) == (75, 75, "length")


def test_documents_end_by_themselves_and_are_never_empty(bundle):
    samples = bundle().generate(n=100, length=2000, temperature=5, seed=0)
    assert all(sample.finish == "stop" and sample.completion for sample in samples)


def test_a_model_of_letters_finishes_one_word(bundle):
    for sample in bundle("letters").generate("The Hou", n=20, length=500, seed=0):
        assert sample.finish == "stop"
        assert sample.text.startswith("The Hou") and set(sample.completion) <= set(string.ascii_lowercase)


def test_a_space_at_the_end_of_a_prompt_starts_the_next_word(bundle):
    samples = bundle("words-mixed").generate("oak elm ", n=30, length=2, seed=0)
    assert all(sample.completion[0].isalpha() and len(sample.text.split(" ")) >= 3 for sample in samples)


@pytest.mark.parametrize("stop", ["k e", ["pine sage", "\nash"], ["oak fern", "k f"], "never said"])
def test_pieces_add_up_to_the_text_before_the_first_stop(running, stop):
    options, stops = {"n": 12, "length": 300, "seed": 1, "raw": True}, [stop] if isinstance(stop, str) else stop
    batch, job = running.batch(), running.job(stop=stop, **options)
    batch.add(job)
    pieces = streamed(batch)
    for index, (whole, cut) in enumerate(zip(running.generate(**options), job.samples, strict=True)):
        found = [(whole.text.index(s) + len(s), whole.text.index(s)) for s in stops if s in whole.text]
        assert cut.text == whole.text[: min(found)[1] if found else None]
        assert (cut.finish, cut.tokens) == ("stop" if found else "length", len(cut.text))
        own = [piece for piece in pieces if piece.index == index]
        assert "".join(piece.text for piece in own) == cut.completion
        assert [piece.sample for piece in own] == [*[None] * (len(own) - 1), cut]


def test_text_streams_long_before_the_sample_ends(running):
    batch = running.batch()
    batch.add(running.job(length=1000, temperature=1.2, seed=0))
    assert len(streamed(batch)) > 20


def test_a_cancelled_job_does_no_more_work(running):
    batch, job = running.batch(), running.job(n=500, length=20_000, raw=True)
    batch.add(job)
    assert batch.step()
    job.cancel()
    assert not batch and batch.step() == []


def test_a_long_prompt_and_a_large_n_hold_nobody_up(running):
    batch, small = running.batch(), running.job("oak", length=BURST_STEPS, raw=True)
    batch.add(running.job("elm " * 5000, n=50))
    batch.add(running.job(n=10_000, length=20_000, raw=True))
    batch.step()
    batch.add(small)
    batch.step()
    assert small.done


def test_more_jobs_than_rows_all_finish(bundle):
    model = bundle()
    jobs = [model.job(n=2, length=3) for _ in range(MAX_ROWS)]
    assert len(model.batch().run(*jobs)) == 2 * MAX_ROWS


def test_a_prompt_is_read_once_however_many_samples_follow(bundle, monkeypatch):
    model, rows = bundle(), []
    advance = model.network.layers.advance
    monkeypatch.setattr(
        model.network.layers, "advance", lambda state, fed: rows.append(len(fed)) or advance(state, fed)
    )
    job = model.job("oak " * 100, n=10, length=1, raw=True)
    model.batch().run(job)
    assert (job.prompt_tokens, sum(rows)) == (400, 400 + 10)


@pytest.mark.parametrize(
    ("typed", "clean"),
    [("oak\r\nelm\r", "oak\nelm\n"), ("cafe\u0301", "café"), ("caf\udcc3\udca9", "café"), ("\ufeffa\ud800", "a\ufffd")],
)
def test_a_prompt_is_taken_as_the_corpus_would_hold_it(bundle, typed, clean):
    assert bundle().generate(typed, seed=0) == bundle().generate(clean, seed=0)


@given(prompt=st.text(st.characters(), max_size=12))
def test_any_prompt_works(running, prompt):
    (sample,) = running.generate(prompt, length=2)
    assert sample.text.encode() and sample.tokens == 2


@pytest.mark.parametrize(
    "options",
    [{"n": 0}, {"temperature": float("nan")}, {"top_p": 0}, {"stop": ""}, {"length": 10**6}, {"colour": 1}],
    ids=str,
)
def test_a_bad_setting_is_named(bundle, options):
    with pytest.raises(BadRequest, match=next(iter(options))):
        bundle().generate(**options)


def test_a_label_changes_the_text(bundle):
    model = bundle("labelled")
    assert model.generate(n=5, label="one", seed=0) != model.generate(n=5, label="two", seed=0)
    with pytest.raises(BadRequest, match="The nearest: one"):
        model.generate(label="on")
