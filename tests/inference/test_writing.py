"""Samples of prose are whole sentences, a label steers, and a mix's cache stays out of them."""

import random

import pytest

from olai.evaluation import temperature
from olai.inference.predictors import cache
from olai.inference.scorer import Scorer
from olai.text.sentences import last_break, last_sentence_end, usual_gap
from tests.toys import MANY_WORDS, toy_bundle, toy_lines, toy_recipe


@pytest.fixture(scope="module")
def prose(tmp_path_factory):
    folder, sentences = tmp_path_factory.mktemp("prose"), [f"{line.capitalize()}." for line in toy_lines(1500)]
    paragraphs = [" ".join(sentences[at : at + 5]) + "\n" for at in range(0, len(sentences), 5)]
    return toy_bundle(folder, toy_recipe(folder, paragraphs, layout="running"), "mixed")


@pytest.mark.parametrize(
    "text",
    [
        "It rained.| Then",
        'She said, "Go."| He',
        '"Why?" she asked.| "Because',
        "It was!| Mr. Ash met J. Elm at St. Ives for 3.5 days",
        "it rained.| then",
        "«Wohin?»| Er",
        "वह आया।| फिर",
        "他來了。」|她",
        "|No end yet.",
    ],
)
def test_where_the_last_sentence_ends(text):
    assert last_sentence_end(text.replace("|", "")) == text.index("|")


def test_a_text_with_no_sentence_breaks_after_a_line_or_else_a_word():
    assert [text[: last_break(text)] for text in ("a b \nc d", "a b c", "abc")] == ["a b", "a b", "abc"]


def test_the_gap_before_a_paragraph_is_preferred_to_that_before_a_sentence():
    assert usual_gap(["One. Two. Three.\nFour. Five.\n\nSix"]) == ".\n\n"
    assert usual_gap(["One. Two. Three"]) == ". "
    assert usual_gap(["GATTACA " * 500 + "End. Of"]) == ""


def test_prose_starts_and_ends_with_a_sentence_within_the_recipes_length(prose):
    samples = prose.generate(n=40, seed=0)
    assert all(s.text.endswith(".") and s.finish == "stop" and 0 < s.tokens == len(s.text) <= 400 for s in samples)
    assert sum(sample.text[0].isupper() for sample in samples) >= 38
    assert prose.job().prompt_tokens == 0


def test_a_length_that_is_asked_for_is_filled_and_never_passed(prose):
    assert {(len(sample.text), sample.finish) for sample in prose.generate(n=9, length=55)} == {(55, "length")}


@pytest.mark.parametrize("stop", [(), "k e", ". Oak"])
def test_a_stream_never_shows_the_sentence_that_is_cut_off(prose, stop):
    batch, job, texts = prose.batch(), prose.job(n=20, seed=0, stop=stop), [""] * 20
    batch.add(job)
    while batch:
        for piece in batch.step():
            texts[piece.index] += piece.text
    assert texts == [sample.completion for sample in job.samples]


@pytest.mark.parametrize("in_samples", [False, True])
def test_the_cache_predicts_always_and_writes_only_if_the_recipe_says_so(tmp_path, monkeypatch, in_samples):
    mix = {"of": "tuned", "cache": True, "cache_in_samples": in_samples}
    recipe = toy_recipe(tmp_path, variants={"tuned": {"network": {"units": 8}}, "mixed": {"mix": mix}})
    bundle, fed, feed = toy_bundle(tmp_path, recipe, "mixed"), [], cache.DocumentCache.feed
    monkeypatch.setattr(cache.DocumentCache, "feed", lambda own, symbol: fed.append(symbol) or feed(own, symbol))
    bundle.generate("oak")
    assert bool(fed) == in_samples
    fed.clear()
    bundle.complete("oak")
    assert fed


def test_a_label_steers_a_mix_whose_ngram_outweighs_its_network(tmp_path):
    variants = {"tuned": {"network": {"units": 16, "structure": "one-to-many"}}, "mixed": {"mix": {"of": "tuned"}}}
    bundle = toy_bundle(tmp_path, toy_recipe(tmp_path, variants=variants), "mixed", scale=1)

    def lead_of_one(label):
        texts = [sample.text for sample in bundle.generate(n=60, label=label, seed=0, length=40, temperature=1)]
        one, two = (Scorer(bundle.tokenizer, bundle.network, False).total(texts, [n] * 60) for n in (1, 2))
        return two.bits_per_char - one.bits_per_char

    assert lead_of_one("one") > lead_of_one(None) + 0.2 > lead_of_one("two") + 0.4
    batch, plain = bundle.batch(), bundle.job(n=3, seed=1)
    batch.run(bundle.job(n=3, label="one"), plain)
    assert plain.samples == bundle.generate(n=3, seed=1)


def test_a_version_that_invents_words_gets_a_lower_temperature_unless_the_recipe_sets_one(tmp_path):
    chance = random.Random(0)
    novel = [" ".join("".join(chance.choices("abcdefghijklmnop", k=5)) for _ in range(6)) for _ in range(300)]

    def chosen(name, lines, **sampling):
        bundle = toy_bundle(tmp_path / name, toy_recipe(tmp_path / name, lines, sampling=sampling), "mixed")
        return bundle.manifest.recipe.sampling.temperature

    closed = toy_lines(150, words=MANY_WORDS)  # real text has few new words
    assert chosen("closed", closed) < chosen("open", novel) == max(temperature.TEMPERATURES)
    assert chosen("set", closed, temperature=1.1) == 1.1
