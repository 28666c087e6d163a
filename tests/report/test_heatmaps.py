import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from olai.corpus.ingest import ingest
from olai.evaluation.held_out import HeldOut
from olai.report.heatmaps import LETTER, SHOWN_LETTERS, Excerpts, document_starts, letter_bits, mark
from tests.report.toy_reports import marked_up_lines
from tests.toys import toy_bundle, toy_recipe

TEXTS = st.text("கொஷஸ்ரீ a\n<é\u0301😀\u200d", max_size=40)


def test_a_mark_that_touches_a_sign_takes_its_whole_letter():
    assert mark("பூனை", [(1, 2)], 10) == [("பூ", 1), ("னை", 0)]
    assert mark("ரிக்ஷா", [(4, 5)], 10) == [("ரி", 0), ("க்ஷா", 1)]
    assert mark("abcdef", [(4, 6)], 3) == [("abc", 0), (" …", 0)]


@given(TEXTS, st.lists(st.tuples(st.integers(0, 40), st.integers(0, 40))))
def test_marking_keeps_every_letter_whole(text, spans):
    runs = mark(text, spans, 100)
    assert [letter for run in runs for letter in LETTER.findall(run.text)] == LETTER.findall(text)


@given(st.lists(st.tuples(TEXTS.filter(bool), st.integers(1, 40)), min_size=1, max_size=4))
def test_any_documents_give_a_few_lines_to_show(parts):
    sheet = Excerpts([text * times for text, times in parts])
    assert 0 < len(sheet.letters[sheet.best_lines(lambda lines: lines.start)]) <= SHOWN_LETTERS


@pytest.mark.parametrize("kind", ["characters", "words", "bpe"])
def test_the_letters_bits_add_up_to_the_score(tmp_path, kind):
    variants = {"tuned": {"tokenizer": {"kind": kind}, "network": {"units": 8}}}
    bundle = toy_bundle(tmp_path, toy_recipe(tmp_path, marked_up_lines(), variants=variants))
    letters = LETTER.findall(text := "<b>பூனை</b> 猫 தோட்டம்")
    (bits,) = letter_bits(bundle, [letters])
    assert bits.sum() == pytest.approx(bundle.score(text).bits)
    assert letters[np.argmax(bits)] == "猫"  # never seen, and so spelled in bytes


def test_only_the_start_of_a_split_is_read(tmp_path):
    dataset = ingest(toy_recipe(tmp_path).corpus, tmp_path)
    documents = list(dataset.documents("test"))
    left = iter(documents)
    dataset.documents = lambda split: left
    texts = document_starts(HeldOut(dataset, []), "test", 100, each=100)
    assert 80 < sum(map(len, texts)) <= 100
    assert all(document.text.startswith(text) for document, text in zip(documents, texts, strict=False))
    assert len(list(left)) >= len(documents) - 5
