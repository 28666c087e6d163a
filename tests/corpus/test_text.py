import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from olai.corpus.detection import kind_of
from tests.corpus.samples import as_json, as_zip, couplets, java_files, names, paragraphs, poems, prose, words

RNG = random.Random(0)
RUNNING = {
    "paragraphs": prose(),
    "wrapped, with no blank lines": "".join(f"{words(RNG, 14)[:70]}\n" for _ in range(900)),
    "a paragraph a line": "".join(f"{words(RNG, 60)}.\n" for _ in range(150)),
    "verse with no gaps": "\n".join(poems(400)),
    "underlined headings": "".join(f"{name}\n{'-' * len(name)}\n\n{words(RNG, 50)}.\n\n" for name in names(150)),
    "scenes": "* * *\n\n".join(prose(6, seed) + "\n" for seed in range(40)),
    "one line": words(RNG, 9000),
    "no spaces": "".join(chr(0x4E00 + RNG.randrange(900)) + "。" * (RNG.random() < 0.1) for _ in range(50_000)),
    "markdown": "".join(f"# {words(RNG, 2)}\n\n- {words(RNG, 3)}  \n\n{words(RNG, 50)}.\n\n" for _ in range(150)),
}
HAIKU = ["\n".join(words(RNG, count) for count in (2, 4, 2)) for _ in range(40)]
STORIES = [f"{words(RNG, 9)}.\n\n{words(RNG, RNG.randint(3, 30))}." for _ in range(40)]
DIVIDED = {
    "haiku, one of them twice": ([*HAIKU, HAIKU[0]], "\n\n"),
    "tunes": ([f"X:{n}\n%\nM:6/8\nK:D" + f"\nABc d{n}e|" * (n % 5) for n in range(30)], "\n\n"),
    "one-liners": ([f"{words(RNG, RNG.randint(3, 9))}{'.!?'[n % 3]}" for n in range(300)], "\n"),
    "double-spaced": ([words(RNG, 5) for _ in range(40)], "\n\n"),
    "end of text": (STORIES, "\n<|endoftext|>\n"),
    "end of text, within a line": (STORIES, "<|endoftext|>"),
    "fortunes": (STORIES, "\n%\n"),
}


@pytest.mark.parametrize("name", RUNNING)
def test_passages_concatenate_to_the_text(read, save, name):
    result = read("text", save("a.md", RUNNING[name]))
    assert (result.text, result.manifest.running, result.manifest.separator) == (RUNNING[name], True, None)
    assert 2000 < len(result.text) / len(result.texts) < 4500
    assert min(map(len, result.texts)) >= 1500


def test_passages_end_with_their_paragraphs(read, save):
    assert all(text.endswith("\n\n") for text in read("text", save("a.txt", prose())).texts[:-1])


def test_text_that_repeats_is_still_cut_and_all_kept(read, save):
    result = read("text", save("a.txt", prose() + "and so on\n" * 9000))
    assert max(map(len, result.texts)) < 10_000
    assert (result.text, result.manifest.dropped) == (prose() + "and so on\n" * 9000, {})


@pytest.mark.parametrize("items", [names(), [words(RNG, RNG.randint(2, 9)).title() for _ in range(50)]])
def test_a_list_gives_a_document_a_line(read, save, items):
    result = read("text", save("a.txt", " \r\n".join([*items, "", items[0]])))
    assert (result.texts, result.manifest.running, result.manifest.separator) == (items, False, "\n")
    assert result.manifest.dropped == {"empty": 1, "duplicate": 1}


@pytest.mark.parametrize("name", DIVIDED)
def test_structure_shows_the_documents(read, save, name):
    documents, divider = DIVIDED[name]
    result = read("text", save("a.txt", (divider.join(documents) + "\n").replace("\n", "\r\n")))
    assert (result.texts, result.manifest.running) == (documents, False)


@pytest.mark.parametrize("kind", ["text", "poems"])
def test_lyrics_keep_their_refrains(read, save, kind):
    verses = [[words(RNG, 6), words(RNG, 6)] for _ in range(60)]
    lines = [line for n, verse in enumerate(verses) for line in (*verse, *verses[n - n % 2])]
    result = read(kind, save("a.txt", "".join(f"{line}\n" for line in lines)))
    assert ("".join if kind == "text" else "\n".join)(result.texts).splitlines() == lines


def test_long_texts_between_markers_are_running_text(read, save):
    stories = [prose(60, seed) for seed in range(4)]
    result = read("text", save("a.txt", "<|endoftext|>\n".join(stories)))
    assert (result.text, result.manifest.running) == ("".join(stories), True)


def test_blocks_and_a_separator_can_be_named(read, save):
    parts = [part.strip() for part in paragraphs()]
    assert read("text", save("a.txt", prose()), layout="blocks").texts == parts
    assert read("text", save("a.txt", "</s>".join(parts)), separator="</s>").texts == parts


@pytest.mark.parametrize("kind", ["text", "gutenberg"])
@pytest.mark.parametrize("characters", [2000, 7000, 20_000])
def test_a_short_text_is_cut_finer(read, save, kind, characters):
    text = prose()[:characters].rstrip() + "\n"
    assert read(kind, save("a.txt", text)).text == text


def test_too_little_text_gets_the_minimum_and_advice_that_applies(refused, save):
    assert refused("text", save("a.txt", prose()[:700])).endswith(
        "it has 700 characters that do not repeat, and needs about 1,500. Add more text."
    )
    assert refused("text", save("a.txt", "\n".join(names(6)))).endswith("6 of the 10 documents needed. Add more.")
    assert "leave corpus.passage_characters out" in refused("text", save("a.txt", prose(30)), passage_characters=3000)
    assert "the `text` recipe" in refused("poems", save("a.json", as_json([prose(9, n) for n in range(4)])))


def test_every_change_is_counted(read, save):
    lines = [" Aa ", "Be\u0301", "\ufeffCe", *names()]
    assert read("text", save("a.txt", "\r\n".join(lines))).manifest.changed == {
        "space around a document removed": 1,
        "line put in Unicode NFC": 1,
        "byte-order mark or NUL removed": 1,
        "CR or CRLF made LF": len(lines) - 1,
    }


def test_space_that_cannot_be_seen_is_kept_and_mentioned(read, save):
    texts = [poem.replace(",\n", ", \n", 1).replace(" é.", "\xa0é.") for poem in poems()]
    result = read("poems", save("a.json", as_json(texts)))
    assert result.texts == texts
    assert result.manifest.notes == (
        "Kept as written: 30 × no-break space",
        "Kept as written: 30 × space at a line's end",
    )


def test_code_is_a_document_a_file_labelled_by_language(read, save, home, tmp_path):
    files = {f"src/m{n}.{ending}": f"  // {n}\n\n\nf({n}) \n" for n, ending in enumerate(["py", "c", "rs", "pl"] * 3)}
    for name, content in {**files, "CMakeLists.txt": "x", "notes.md": "x", "a.json": "1", "ci.yaml": "a: 1"}.items():
        save(f"project/{name}", content)
    result = read(kind_of([str(tmp_path / "project")], home), tmp_path / "project")
    assert (result.texts, result.columns["label"]) == (list(files.values()), ["Python", "C", "Rust", "Perl"] * 3)
    assert result.manifest.dropped == {"other kind of file": 4}
    save("project/corpus.txt", prose())
    assert kind_of([str(tmp_path / "project")], home) == "text"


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
