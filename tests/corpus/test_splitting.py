import itertools

from hypothesis import given
from hypothesis import strategies as st

from olai.corpus.dataset import Document
from olai.corpus.decoding import lines_of
from olai.corpus.passages import passages
from olai.corpus.reading import RawDocument, ReadLog
from olai.corpus.splitting import assign
from olai.evaluation.held_out import not_trained_on
from olai.inference.fingerprints import Fingerprints
from olai.schemas.corpus import Poems, Text
from tests.corpus.samples import paragraphs, poems

PASSAGE_CHARACTERS = 600
SEEDS = st.integers(0, 10**6)


def splits(texts, corpus=None, running=False):
    entries = (RawDocument(text, "a") for text in texts)
    rows = assign(entries, corpus or Poems(kind="poems"), ReadLog(running=running), "a")
    return {entry.text: entry.split for _, entry in rows}


def book(parts):
    # Shares this large leave no split empty, so no document is lent.
    corpus = Text(kind="text", validation=0.3, test=0.3)
    return splits(passages(lines_of(["".join(parts)]), PASSAGE_CHARACTERS), corpus, running=True)


@given(SEEDS)
def test_appending_to_a_book_moves_only_its_last_passage_and_that_is_not_scored_if_it_was_trained_on(seed):
    before, after = book(paragraphs(150, seed)), book(paragraphs(165, seed))
    *kept, (last, split) = before.items()
    assert kept == list(after.items())[: len(kept)]
    trained = Fingerprints.of(text for text, split in before.items() if split == "train")
    held_out = [Document("", text, None, "") for text, split in after.items() if split != "train"]
    scored = "\0".join(document.text for document in not_trained_on(held_out, [trained], running=True))
    assert split != "train" or not any(last[at : at + 100] in scored for at in range(len(last) - 100))
    assert all(text in scored for text, split in kept if split != "train")


@given(SEEDS, st.integers(0, 150))
def test_inserting_a_paragraph_changes_only_the_documents_at_that_place(seed, index):
    parts = paragraphs(150, seed)
    before, after = book(parts), book([*parts[:index], *paragraphs(1, seed + 1), *parts[index:]])
    edit, near = len("".join(parts[:index])), PASSAGE_CHARACTERS // 2
    for (text, split), end in zip(before.items(), itertools.accumulate(map(len, before)), strict=True):
        assert after.get(text) == split or end - len(text) - near <= edit <= end + near


@given(SEEDS)
def test_adding_poems_moves_none(seed):
    assert splits(poems(200, seed)).items() <= splits(poems(220, seed)[::-1]).items()


@given(SEEDS, st.integers(10, 30))
def test_a_small_corpus_fills_every_split_and_never_holds_out_trained_text(seed, count):
    before, after = splits(poems(count, seed)), splits(poems(count + 3, seed))
    assert set(before.values()) == {"train", "validation", "test"}
    assert all(after[text] == "train" for text, split in before.items() if split == "train")


def test_the_test_split_stays_when_the_validation_share_changes():
    narrow, wide = (splits(poems(500), Poems(kind="poems", validation=share)) for share in (0.05, 0.3))
    assert [split == "test" for split in narrow.values()] == [split == "test" for split in wide.values()]
    assert 120 < list(wide.values()).count("validation") < 180


def test_editions_of_a_poem_share_a_split():
    plain, other = poems(200), [poem.replace(",", ";").upper() for poem in poems(200)]
    found = splits(plain + other)
    assert [found[poem] for poem in plain] == [found[poem] for poem in other]
