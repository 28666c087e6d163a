import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from olai.corpus.detection import kind_of
from tests.corpus.samples import as_json, as_zip, couplets, java_files, names, poems, prose, words

RNG = random.Random(0)
RUNNING = {
    "paragraphs": prose(),
    "wrapped, with no blank lines": "".join(f"{words(RNG, 14)[:70]}\n" for _ in range(900)),
    "a paragraph a line": "".join(f"{words(RNG, 60)}.\n" for _ in range(150)),
    "verse": "\n\n".join(poems(400)),
    "one line": words(RNG, 9000),
    "no spaces": "".join(chr(0x4E00 + RNG.randrange(900)) + "。" * (RNG.random() < 0.1) for _ in range(50_000)),
    "markdown": "".join(f"# {words(RNG, 2)}\n\n- {words(RNG, 3)}  \n\n{words(RNG, 50)}.\n\n" for _ in range(150)),
}


@pytest.mark.parametrize("name", RUNNING)
def test_passages_concatenate_to_the_text(read, save, name):
    result = read("text", save("a.md", RUNNING[name]))
    assert (result.text, result.manifest.running, result.manifest.separator) == (RUNNING[name], True, None)
    assert 2000 < len(result.text) / len(result.texts) < 4500
    assert min(map(len, result.texts)) >= 1500


def test_passages_end_with_their_paragraphs(read, save):
    assert all(text.endswith("\n\n") for text in read("text", save("a.txt", prose())).texts[:-1])


def test_text_that_repeats_is_still_cut(read, save):
    result = read("text", save("a.txt", prose() + "and so on\n" * 9000))
    assert max(map(len, result.texts)) < 10_000
    assert result.manifest.dropped["duplicate"] > 5


@pytest.mark.parametrize("items", [names(), [words(RNG, RNG.randint(2, 9)).title() for _ in range(50)]])
def test_a_list_gives_a_document_a_line(read, save, items):
    result = read("text", save("a.txt", " \r\n".join([*items, "", items[0]])))
    assert (result.texts, result.manifest.running, result.manifest.separator) == (items, False, "\n")
    assert result.manifest.dropped == {"empty": 1, "duplicate": 1}


def test_names_with_counts_are_a_table_but_names_with_commas_are_not(read, save):
    counted = "".join(f"{name},{'MF'[n % 2]},{n}\n" for n, name in enumerate(names()))
    assert read("text", save("a.txt", counted)).texts == names()
    inverted = [f"{name}, {name[::-1]}" for name in names()]
    assert read("text", save("a.txt", "\n".join(inverted))).texts == inverted


def test_the_layout_can_be_named(read, save):
    text = RUNNING["a paragraph a line"]
    assert read("text", save("a.txt", text), layout="items").texts == text.splitlines()


def test_only_the_first_characters_are_kept(read, save):
    assert read("text", save("a.txt", prose(400)), characters=50_001).text == prose(400)[:50_001]


def test_a_parquet_column_gives_a_document_a_row(read, tmp_path):
    table = pa.table({"n": range(30), "image": [b"\0"] * 30, "a": poems(), "b": poems(seed=1), "by": ["x", "y"] * 15})
    pq.write_table(table, tmp_path / "a.parquet")
    result = read("text", tmp_path / "a.parquet", text="b", label="by")
    assert (result.texts, result.columns["label"]) == (poems(seed=1), ["x", "y"] * 15)


def test_long_rows_are_running_text(read, save):
    articles = [prose(60, seed) for seed in range(4)]
    result = read("text", save("a.jsonl", "\n".join(as_json({"text": text}) for text in articles)))
    assert (result.text, result.manifest.running) == ("".join(articles), True)


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("names.txt", "\n".join(names()), "text"),
        ("novel.txt", prose(), "text"),
        ("book.txt", f"Hello\n\n*** START OF THE PROJECT GUTENBERG EBOOK X ***\n{prose()}", "gutenberg"),
        ("poems.json", as_json(poems()), "poems"),
        ("download", as_json(poems()), "poems"),
        ("kural.txt", "\n\n".join(couplets()), "poems"),
        ("sources.jar", as_zip({**java_files(), **{f"doc/{n}.md": "ReadLog." for n in range(20)}}), "java"),
        ("empty.txt", "", "text"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "bytes",
)
def test_the_kind_is_told_from_the_source(save, home, name, content, kind):
    assert kind_of([str(save(name, content))], home) == kind
