import gzip
import random
import unicodedata

import pytest

from olai.corpus import archives
from tests.corpus.samples import as_csv, as_json, as_zip, couplets, names, poems, prose

POEMS = poems()
ROWS = [["no", "title", "poem"], *([n, f"Title {n}", poem] for n, poem in enumerate(POEMS, 1))]
SAVINGS = {
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16 without a BOM": lambda text: text.encode("utf-16-le"),
    "cp1252": lambda text: text.encode("cp1252"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "NFD": lambda text: unicodedata.normalize("NFD", text).encode(),
    "a stray NUL": lambda text: text.replace("é", "é\0", 1).encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}
TABLES = {
    "semicolons.csv": as_csv(ROWS, ";"),
    "declared.csv": "sep=|\n" + as_csv(ROWS, "|"),
    "unicode text.txt": as_csv(ROWS, "\t"),
    "export": as_csv(ROWS),
    "title.csv": "My poems, all of them\n\n" + as_csv([["Saved today", "", ""], *ROWS]),
    "empty rows.csv": as_csv([[], *ROWS[:9], ["", "", ""], [], *ROWS[9:], []]),
    "upper.CSV": as_csv([[" NO", "TITLE ", " POEM "], *ROWS[1:]]),
    "index.csv": as_csv([["", "title", "poem"], *ROWS[1:]]),
    "joined.csv": as_csv([*ROWS[:9], ROWS[0], *ROWS[9:], ["Total", "30", ""]]),
    "headless.csv": as_csv([row[::2] for row in ROWS[1:]]),
    "one column.csv": as_csv([row[2:] for row in ROWS]),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_file_saved_another_way_gives_the_same_documents(read, save, saving):
    assert read("poems", save("a.csv", SAVINGS[saving](as_csv(ROWS)))).texts == POEMS
    assert read("poems", save("a.json", SAVINGS[saving](as_json(POEMS)))).texts == POEMS
    assert read("text", save("a.txt", SAVINGS[saving](prose()))).texts == read("text", save("b.txt", prose())).texts


@pytest.mark.parametrize("name", TABLES)
def test_a_table_saved_another_way_gives_the_same_documents(read, save, name):
    assert read("poems", save(name, TABLES[name])).texts == POEMS


def test_commas_in_a_single_column_are_text(read, save):
    titles = [f"{name}, or the fall of {name}, its {n} sons" for n, name in enumerate(names())]
    assert read("text", save("a.csv", "\n".join(["title", *titles]))).texts == titles


@pytest.mark.parametrize("block_bytes", [1021, 4096])
def test_blocks_may_end_anywhere(read, save, monkeypatch, block_bytes):
    monkeypatch.setattr(archives, "_BLOCK_BYTES", block_bytes)
    text = "a" * (block_bytes - 1) + "\n".join(couplets(900))
    assert read("text", save("a.txt", text.replace("\n", "\r\n")), layout="running").text == text


def test_an_encoding_that_shows_late_is_found_and_recorded(read, save):
    text = prose(1500).replace("é", "e") + prose(20, seed=1)
    result = read("text", save("a.txt", text.encode("cp1252")))
    assert (result.text, result.manifest.encodings) == (text, {"cp1252": 1})


def test_another_encoding_must_be_named(read, refused, save):
    text = prose().translate(str.maketrans("abdefiklmnoprstué", "абдефиклмнопрстуё"))
    file = save("a.txt", text.encode("cp1251"))
    assert "corpus.encoding=" in refused("text", file)
    assert read("text", file, encoding="cp1251").text == text


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", "", "is empty"),
        ("a.json", "\ufeff \n", "is empty"),
        ("a.txt", random.Random(0).randbytes(5000), "is binary"),
        ("a.docx", as_zip({"word/document.xml": prose()}), "is binary"),
        ("a.json", "<!DOCTYPE html><html>", "not plain text"),
        ("a.json", as_json(POEMS)[:-40], "truncated: its JSON breaks off at line 1, column"),
        ("a.jsonl", '{"a": "b"}\n{"a": "c"}\n{"a": ', "truncated: its JSON breaks off at line 3"),
        ("a.json", '[\n"a",\n]', "line 3, column 1: a comma follows the last item"),
        ("a.json", '["a" "b"]', "not valid JSON at line 1, column 6"),
        ("a.json", "[" * 100_000, "levels of JSON nesting"),
        ("a.json", '{"a":' * 70 + "1" + "}" * 70, "levels of JSON nesting"),
        ("a.json", as_json(POEMS).replace("é", "\\ud800", 1), "surrogate"),
        ("a.csv", as_csv(ROWS)[:-20], "truncated: the last row, at line 118"),
        ("a.csv", as_csv(ROWS) + "31,Tit", "truncated: the last row, at line 122"),
        ("a.csv", as_csv(ROWS) + "31,Title,one, two\n", "line 122 has 4 cells under 3 columns"),
        ("a.txt", "\n\n".join(POEMS).encode()[:-2], "truncated: it ends inside a character at line 149"),
        ("a.txt", "\n\n".join(POEMS).encode() + b"\xff more", "is not utf-8 at line 149"),
        ("a.txt", "\n\n".join(POEMS).encode("utf-16")[:-1], "ends inside a character at line 149"),
        ("a.txt.gz", gzip.compress(prose().encode())[:-100], "truncated or damaged"),
        ("a.zip", as_zip({"a.txt": prose()})[:-100], "truncated or damaged"),
        ("a.csv", "```\n", "holds no text"),
        ("a.xml", "<poems/>", "does not read poems from"),
        ("a.parquet", b"PAR1" + bytes(100), "truncated or is not Parquet"),
        ("a.json", as_json(POEMS[:4]), "too small to split"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(refused, save, name, content, cause):
    message = refused("poems", save(name, content))
    assert name.removesuffix(".gz") in message
    assert cause in message
