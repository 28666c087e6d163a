import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from olai.text.tokenizer import BOUNDARY, BYTE, learn_tokenizer

JAVA = 'class Box {\n    int size = 0x1Fp-3;\n    String name() { return size >>>= 2 > 1 ? "a b" : null; }\n}\n'
TAMIL = "மாலை நேரம் காற்று வீசும்\nகாலை நேரம் பூக்கள் பேசும்\n"
TEXTS = [JAVA, TAMIL, "the cat sat on the mat\n"] * 3
KINDS = ["characters", "letters", "words", "java", "bpe"]
TOKENIZERS = {kind: learn_tokenizer(TEXTS, kind, 200) for kind in KINDS}

any_text = st.lists(st.text(st.characters(exclude_categories=())) | st.sampled_from([JAVA, TAMIL, "\r\n", " "]))


def pieces(tokenizer, text):
    return [tokenizer.pieces[token] for token in tokenizer.encode(text)]


@pytest.mark.parametrize("kind", KINDS)
@given(any_text.map("".join))
def test_any_text_comes_back_whole(kind, text):
    tokenizer = TOKENIZERS[kind]
    assert tokenizer.decode(tokenizer.encode(text)) == text


def test_an_unseen_character_falls_back_to_its_bytes():
    tokenizer = TOKENIZERS["characters"]
    tokens = tokenizer.encode("€")
    assert [-1 - token for token in tokens] == list("€".encode())
    assert tokenizer.symbols(tokens).tolist() == [BYTE] * 3


def test_java_tokens_keep_case_layout_and_operators():
    found = pieces(TOKENIZERS["java"], "class Box {\n    int size >>>= 0x1Fp-3;")
    assert found == ["class", " Box", " {", "\n    ", "int", " size", " >>>=", " 0x1Fp-3", ";"]


def test_a_rare_word_is_spelled_from_known_pieces():
    assert pieces(TOKENIZERS["words"], "the cats") == ["the", " cat", "s"]


def test_bpe_keeps_tamil_signs_with_their_letters():
    tokenizer = learn_tokenizer(TEXTS, "bpe", 90)
    assert len(tokenizer) == 90
    assert not [piece for piece in tokenizer.pieces if piece and unicodedata.category(piece[0]).startswith("M")]
    assert len(tokenizer.encode(TAMIL)) < len(TAMIL) * 2 / 3
    assert tokenizer.encode(TAMIL).min() > BYTE


def test_the_letters_are_27_and_the_space_ends_a_word():
    assert len(TOKENIZERS["letters"]) == 27
    assert TOKENIZERS["letters"].encode("az a").tolist() == [1, 26, BOUNDARY, 1]


@pytest.mark.parametrize("kind", ["characters", "words", "bpe"])
def test_a_grown_vocabulary_keeps_its_ids(kind):
    parent = TOKENIZERS[kind]
    grown = learn_tokenizer(["Ωμέγα και άλφα"] * 3, kind, 200, parent)
    assert grown.pieces[: len(parent)] == parent.pieces
    assert grown.encode("Ωμέγα").min() >= len(parent)


def test_most_characters_that_occur_once_can_still_be_written():
    once = "".join(map(chr, range(0x4E00, 0x4E64)))
    assert len(learn_tokenizer([once], "characters")) == 2 + 75
