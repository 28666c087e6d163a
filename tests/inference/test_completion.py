import pytest

from olai.schemas.errors import BadRequest
from tests.toys import toy_bundle, toy_recipe


def test_a_begun_word_gets_its_next_letter_and_its_end(tmp_path):
    bundle = toy_bundle(tmp_path, variant="mixed")
    completion = bundle.complete("oak juni", top=3)
    assert (completion.candidates[0].text, completion.words[0].text) == ("p", "juniper")
    assert 0.5 < completion.words[0].probability <= completion.candidates[0].probability
    with pytest.raises(BadRequest, match="top 0"):
        bundle.complete("oak", top=0)


def test_after_a_space_the_candidates_are_whole_words(tmp_path):
    variants = {"tuned": {"network": {"units": 8}, "tokenizer": {"kind": "words"}}}
    candidates = toy_bundle(tmp_path, toy_recipe(tmp_path, variants=variants)).complete("oak ", top=99).candidates
    assert all(candidate.text.isalpha() for candidate in candidates)
    assert sum(candidate.probability for candidate in candidates) == pytest.approx(1)
