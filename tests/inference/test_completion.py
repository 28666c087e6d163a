import pytest

from olai.schemas.errors import BadRequest
from tests.toys import WORDS, toy_bundle, toy_lines, toy_recipe


def test_a_begun_word_gets_its_next_letter_and_its_end(tmp_path):
    bundle = toy_bundle(tmp_path, variant="mixed")
    completion = bundle.complete("oak juni", top=3)
    assert (completion.candidates[0].text, completion.words[0].text) == ("p", "juniper")
    assert 0.5 < completion.words[0].probability <= completion.candidates[0].probability
    with pytest.raises(BadRequest, match="top 0"):
        bundle.complete("oak", top=0)


@pytest.fixture(scope="module", params=["bpe", "words"])
def in_pieces(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    variants = {
        "tuned": {"network": {"units": 8}, "tokenizer": {"kind": request.param}},
        "mixed": {"mix": {"of": "tuned"}},
    }
    return toy_bundle(folder, toy_recipe(folder, variants=variants), "mixed")


def test_after_a_space_the_candidates_are_whole_words(in_pieces):
    candidates = in_pieces.complete("oak ", top=999).candidates
    assert {candidate.text for candidate in candidates[: len(WORDS)]} == set(WORDS)
    assert sum(candidate.probability for candidate in candidates) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("typed", range(1, 7))
def test_a_prompt_that_ends_inside_a_token_goes_on_with_it(in_pieces, typed):
    prompt, rest = f"oak {'juniper'[:typed]}", "juniper"[typed:]
    completion = in_pieces.complete(prompt)
    assert (completion.candidates[0].text, completion.words[0].text) == (rest, "juniper")
    assert completion.words[0].probability > 0.7
    for options in ({}, {"top_k": 1}, {"temperature": 0}):
        samples = in_pieces.generate(prompt, n=8, length=1, seed=0, raw=True, **options)
        assert {sample.completion for sample in samples} == {rest}


def test_a_whole_word_may_end_though_a_longer_token_starts_with_it(tmp_path):
    variants = {"tuned": {"network": {"units": 8}, "tokenizer": {"kind": "words"}}, "mixed": {"mix": {"of": "tuned"}}}
    recipe = toy_recipe(tmp_path, toy_lines(words=["ash", "ashen", "elm", "fern", "oak", "ivy"]), variants=variants)
    bundle = toy_bundle(tmp_path, recipe, "mixed")
    words = {word.text: word.probability for word in bundle.complete("oak ash", top=2).words}
    assert words == pytest.approx({"ash": 0.5, "ashen": 0.5}, abs=0.15)
    samples = bundle.generate("oak ash", n=200, length=1, temperature=1, seed=0, raw=True)
    assert sum(sample.completion == "en" for sample in samples) / 200 == pytest.approx(words["ashen"], abs=0.1)


@pytest.mark.parametrize(("kind", "word"), [("code", "max_size2"), ("text", "max")])
def test_a_word_of_code_holds_underscores_and_digits(tmp_path, kind, word):
    (tmp_path / "files").mkdir()
    for number in range(30):
        lines = toy_lines(8, number, words=[*WORDS[:5], "max_size2"])
        (tmp_path / "files" / f"{number}.{'py' if kind == 'code' else 'txt'}").write_text("\n".join(lines))
    recipe = toy_recipe(tmp_path, corpus={"kind": kind, "sources": [str(tmp_path / "files")]})
    assert toy_bundle(tmp_path, recipe, "mixed").complete("ash ma").words[0].text == word
