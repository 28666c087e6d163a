import html
import json
import re
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from olai.inference.bundle import LEXICON_FILE, NGRAM_FILE, PIECES_FILE
from olai.report.card import Lineage, card, training_text_held, with_notes
from olai.report.templating import plain
from olai.schemas.dataset import SourceRecord
from olai.schemas.versions import Version
from tests.report.toy_reports import toy_run
from tests.toys import WORDS, toy_bundle, toy_recipe


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return toy_run(tmp_path_factory.mktemp("run"))


def card_of(entry, dataset, lineage=None, **tags):
    version = Version(name="toy", number=entry.outcome.version, run_id="", created=datetime.now(UTC), tags=tags)
    return card(version, entry.folder, entry.manifest, dataset, entry.metrics, lineage or Lineage())


def test_a_card_gives_data_lineage_scores_and_verdict(run):
    _, _, (tuned, mixed), dataset = run
    text = card_of(mixed, dataset.manifest, Lineage(network="toy/1"), gate="refused", gate_reason="It is no better.")
    assert text.startswith(f"mixed: {mixed.metrics['test_bits_per_byte']:.3f} bits per byte")
    assert "**Refused.** It is no better." in text
    assert f"Dataset `{dataset.manifest.name}`: 300 documents" in text
    assert "mixed with an n-gram" in text and "that of toy/1" in text and "that occurs more than once.**" in text
    text = card_of(tuned, None, Lineage(parent="toy/7"))
    assert "Not judged" in text and "started from toy/7" in text and "**It holds no n-gram" in text
    assert "It trained on only under 1%" in text


def test_an_ngram_a_lexicon_and_a_vocabulary_of_words_are_training_text(run, tmp_path):
    tuned, mixed = run[2]
    assert training_text_held(tuned.folder, tuned.manifest) == {}
    assert list(training_text_held(mixed.folder, mixed.manifest)) == [NGRAM_FILE]
    variants = {"tuned": {"tokenizer": {"kind": "words"}, "network": {"units": 8}}}
    bundle = toy_bundle(tmp_path, toy_recipe(tmp_path, variants=variants))
    (bundle.path / LEXICON_FILE).write_text("{}")  # as Java's is
    assert list(training_text_held(bundle.path, bundle.manifest)) == [PIECES_FILE]
    assert (
        f"{2 * len(WORDS)} words" in training_text_held(bundle.path, bundle.manifest)[PIECES_FILE]
    )  # with and without a space
    (bundle.path / LEXICON_FILE).write_text(json.dumps({"a": ["oak", "elm"], "b": ["oak"], "base": ["yew"]}))
    assert "2 words" in training_text_held(bundle.path, bundle.manifest)[LEXICON_FILE]


def test_odd_names_stay_text_and_many_sources_leave_room_for_notes(run):
    source = SourceRecord(name="<img src=x> **a**\n# [b](c)" + "x" * 500, sha256="0" * 64, files=1, bytes=1)
    text = card_of(run[2][1], run[3].manifest.model_copy(update={"sources": (source,) * 100}))
    assert "<" not in text and "**a**" not in text and "[b]" not in text
    assert "<img src=x> **a** # [b](c)" in html.unescape(text)
    assert len(text) < 3500


@given(st.text("ab_ *`<>[]|&#;\\\n@:/~-1.கொ"))
def test_escaped_text_reads_the_same_and_has_no_markup(text):
    assert html.unescape(plain(text)) == " ".join(text.split())
    assert not re.search(r"[*`<>\[\]|\\\n@~]|:/|\b_|_\b", plain(text))


def test_ordinary_words_are_left_readable():
    assert plain("test_bits_per_byte: 0.83, for kural/3 (n-gram)") == "test_bits_per_byte: 0.83, for kural/3 (n-gram)"


def test_notes_outlast_a_new_card():
    first = with_notes("first card", "Written before any card.")
    second = with_notes("second card", first + "\n\nAnd after one.")
    assert second.startswith("second card") and "first card" not in second
    assert second.endswith("Written before any card.\n\nAnd after one.")
    assert with_notes("second card", second) == second
