import bz2
import gzip
import json
import random
import unicodedata
from datetime import datetime

import pyarrow as pa
import pytest

from olai.corpus import archives, formats, json_values, workbooks
from olai.corpus.archives import zstd
from olai.corpus.detection import kind_of
from tests.corpus.samples import (
    as_csv,
    as_excel_saves,
    as_json,
    as_parquet,
    as_subtitles,
    as_tweets,
    as_workbook,
    as_zip,
    couplets,
    names,
    poems,
    prose,
)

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
    "bzip2 at level 5": lambda text: bz2.compress(text.encode(), 5),
    "zstd": lambda text: zstd.compress(text.encode()),
}
SENTENCES = {
    "Turkish": "Öğretmen sabah çayını içerken çocuklar dışarıda ağaçların altında şarkı söylüyordu",
    "Polish": "Wczoraj późnym wieczorem mój sąsiad znalazł w ogrodzie małego jeża i dał mu świeżą wodę",
    "Russian": "Вчера вечером наш сосед нашёл в саду маленького ежа и налил ему свежей воды",
    "French": "Hier à la fenêtre notre voisin a trouvé un hérisson près du château où ça gèle",
    "Japanese": "きのうの夜、となりの人が庭で小さなハリネズミを見つけました",
    "Chinese": "昨天晚上我们的邻居在花园里发现了一只小刺猬",
}
ENCODINGS = {
    "Turkish": ["cp1254"],
    "Polish": ["cp1250", "iso8859-2"],
    "Russian": ["cp1251", "koi8-r", "cp866"],
    "French": ["cp1252", "mac-roman", "utf-16-be", "utf-32"],
    "Japanese": ["shift_jis", "euc_jp", "iso2022_jp"],
    "Chinese": ["gbk"],
}


def conflicted(text):
    return f"<<<<<<< HEAD\n{text}=======\n{text}>>>>>>> main\n"


def packed_by_deflate64():
    data = bytearray(as_zip({"a.txt": prose()}))
    data[data.rindex(b"PK\1\2") + 10] = 9
    return bytes(data)


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_file_saved_another_way_gives_the_same_documents(read, save, saving):
    assert read("poems", save("a.csv", SAVINGS[saving](as_csv(ROWS)))).texts == POEMS
    assert read("poems", save("a.json", SAVINGS[saving](as_json(POEMS)))).texts == POEMS
    assert read("text", save("a.txt", SAVINGS[saving](prose()))).texts == read("text", save("b.txt", prose())).texts


@pytest.mark.parametrize("block_bytes", [1021, 4096])
def test_blocks_may_end_anywhere(read, save, monkeypatch, block_bytes):
    monkeypatch.setattr(archives, "_BLOCK_BYTES", block_bytes)
    text = "a" * (block_bytes - 1) + "\n".join(couplets(900))
    assert read("text", save("a.txt", text.replace("\n", "\r\n")), layout="running").text == text


def test_an_encoding_that_shows_late_is_found_and_recorded(read, save):
    text = prose(1500).replace("é", "e") + prose(20, seed=1)
    result = read("text", save("a.txt", text.encode("cp1252")))
    assert (result.text, result.manifest.encodings) == (text, {"cp1252": 1})


@pytest.mark.parametrize(("language", "encoding"), [(name, each) for name, own in ENCODINGS.items() for each in own])
def test_an_encoding_is_detected_and_can_be_named(read, save, language, encoding):
    lines = [f"{SENTENCES[language]} {n}" for n in range(30)]
    file = save("a.csv", "\r\n".join(lines).encode(encoding))
    assert read("text", file).texts == read("text", file, encoding=encoding).texts == lines


def test_a_named_encoding_is_obeyed(read, save):
    assert read("text", save("a.txt", prose()), encoding="cp1252").text == prose().replace("é", "Ã©")


@pytest.mark.parametrize("name", ["José", "Müller", "São", "Françoise Zoë"])
def test_a_few_accents_are_western(read, save, name):
    assert read("text", save("a.txt", "\n".join([*names(), name]).encode("cp1252"))).texts[-1] == name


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
        ("a.json", '{"a":' * 70 + "1" + "}" * 70, "holds no text"),
        ("a.json", as_json(POEMS).replace("é", "\\ud800"), "30 of 30 records are broken"),
        ("a.csv", as_csv(ROWS)[:-20], "truncated: the last row, at line 118"),
        ("a.csv", as_csv(ROWS) + "31,Tit", "truncated: the last row, at line 122"),
        ("a.csv", as_csv(ROWS) + "31,Title,one, two\n" * 2, "line 122 has 4 cells under 3 columns"),
        ("a.txt", "\n\n".join(POEMS).encode()[:-2], "truncated: it ends inside a character at line 149"),
        ("a.txt", "\n\n".join(POEMS).encode() + b"\xff more", "has a stray byte (0xff) at line 149"),
        ("a.txt", "\n\n".join(POEMS).encode("utf-16")[:-1], "ends inside a character at line 149"),
        ("a.txt.gz", gzip.compress(prose().encode())[:-100], "truncated or damaged"),
        ("a.zip", as_zip({"a.txt": prose()})[:-100], "truncated or damaged"),
        ("a.csv", conflicted(as_csv(ROWS)), "merge markers"),
        ("a.txt", conflicted(prose()), "merge markers"),
        ("a.jsonl", '{"a": "b"}\n' + conflicted('{"a": "c"}\n'), "merge markers"),
        ("a.json", "[\n" + conflicted('"a",\n') + '"b"]', "merge markers"),
        ("a.xlsx", as_workbook({"poems": ROWS})[:-100], "is damaged"),
        ("a.txt.zst", zstd.compress(prose().encode())[:-100], "truncated or damaged"),
        ("a.zip", packed_by_deflate64(), "zip method that olai cannot read (deflate64)"),
        ("a.srt", prose(), "not valid subtitles"),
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


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", as_json([{"text": text} for text in [*POEMS, "cut @"]]).replace("@", "\\ud83d")),
        ("a.jsonl", "".join(f"{line}\n" for line in ['{"text": "cut', *(as_json({"text": p}) for p in POEMS)])),
        ("a.csv", as_csv([*ROWS[:9], [0, "Title", "one", "too many"], *ROWS[9:]])),
        ("a.csv", as_csv([*ROWS[:9], [0, "Title", "caf@"], *ROWS[9:]]).encode().replace(b"@", b"\xe9")),
        ("a.parquet", as_parquet({"text": [*(poem.encode() for poem in POEMS), b"caf\xe9"]})),
    ],
    ids=["half an emoji", "a cut line", "a comma", "a stray byte", "binary"],
)
def test_one_broken_record_is_counted_and_shown(read, save, name, content):
    result = read("poems", save(name, content))
    assert (result.texts, result.manifest.dropped) == (POEMS, {"broken record": 1})
    assert name in result.manifest.first_dropped["broken record"]


def test_a_few_broken_files_are_counted_and_many_are_refused(read, refused, save, tmp_path):
    for n, poem in enumerate(POEMS):
        save(f"poems/{n}.json", as_json({"text": poem}))
    save("poems/30.json", '{"text": "cut')
    result = read("poems", tmp_path / "poems")
    assert (result.texts, result.manifest.dropped) == (POEMS, {"broken file": 1})
    save("poems/31.txt", prose().encode() + b"\xff more")
    assert "2 of 32 files are broken" in refused("poems", tmp_path / "poems")


def test_a_field_that_is_not_used_cannot_fail_a_file(read, save):
    deep = json.loads("[" * 100 + "]" * 100)
    rows = [{"text": poem, "note": "\ud83d", "tree": deep} for poem in POEMS]
    assert read("poems", save("a.json", json.dumps(rows))).texts == POEMS
    columns = {"text": POEMS, "never": pa.array([2**60] * 30, pa.timestamp("us")), "image": [b"\xff\0"] * 30}
    assert read("poems", save("a.parquet", as_parquet(columns))).texts == POEMS


@pytest.mark.parametrize(
    "pack", [bytes, gzip.compress, lambda data: as_zip({"data": data})], ids=["bare", "gzip", "zip"]
)
@pytest.mark.parametrize("name", ["download", "a.txt"])
def test_parquet_is_told_by_content(read, save, name, pack):
    assert read("text", save(name, pack(as_parquet({"x": [poem.encode() for poem in POEMS]})))).texts == POEMS


@pytest.mark.parametrize("name", ["a.xlsx", "download"])
def test_a_workbook_is_read_like_its_csv(read, save, name):
    book = as_workbook({"empty": [], "poems": [["My poems"], [], *ROWS], "hidden": [["text"], *zip(names())]})
    result = read("poems", save(name, book), label="no")
    assert (result.texts, result.columns["label"]) == (POEMS, [str(n) for n in range(1, 31)])
    assert result.manifest.dropped == {"hidden sheet": 1, "title row": 1}


def test_a_streamed_workbook_is_read_like_a_held_one(read, refused, save, monkeypatch):
    odd = [datetime(2020, 1, 2), datetime(2020, 1, 2, 3, 4), True, 2.0, 2.5, None, "a_x000D_\nb", "_x005F_x0041_"]
    rows = [[None, poem, odd[n % len(odd)]] for n, poem in enumerate(POEMS)]
    sheets = {"empty": [], "poems": [[], [None, "poem", "note"], *rows], "hidden": [["text"], *zip(names())]}
    file = save("a.xlsx", as_excel_saves(as_workbook(sheets)))
    held = read("poems", file, label="note")
    monkeypatch.setattr(workbooks, "_MAX_HELD_BYTES", 0)
    streamed = read("poems", save("a.xlsx", as_workbook(sheets)), label="note")
    assert held.texts == POEMS and held.columns["label"][:2] == ["2020-01-02", "2020-01-02 03:04:00"]
    file = save("a.xlsx", as_excel_saves(as_workbook(sheets | {"blank": []})))
    for result in (streamed, read("poems", file, label="note")):
        assert (result.columns, result.manifest.dropped) == (held.columns, held.manifest.dropped)
    assert "damaged" in refused("poems", save("b.xlsx", as_excel_saves(as_workbook(sheets), end="<row")))


def test_every_sheet_is_read(read, save):
    result = read("poems", save("a.xlsx", as_workbook({"early": ROWS[:11], "late": [ROWS[0], *ROWS[11:]]})))
    assert (result.texts, result.columns["source"]) == (POEMS, ["a.xlsx/early"] * 10 + ["a.xlsx/late"] * 20)


@pytest.mark.parametrize("name", ["a.srt", "a.vtt", "download"])
def test_subtitles_give_the_dialogue_alone(read, save, monkeypatch, name):
    monkeypatch.setattr(formats, "_CUES_AT_ONCE", 7)
    cues = [*POEMS, "1984", "Yes.", "Yes.", "<i>Far away</i>"]
    result = read("text", save(name, as_subtitles(cues, vtt=name == "a.vtt").replace("\n", "\r\n")))
    assert (result.text, result.manifest.running) == ("\n".join([*cues[:-1], "Far away\n"]), True)


def test_a_tweet_archive_gives_its_tweets(read, save, home):
    tweets = [f"{name} & co. pay <$5" for name in names()]
    scripts = {f"data/{name}.js": f"window.YTD.{name}.part0 = []" + " " * 9000 for name in names()}
    for file in (
        save("tweets.js", as_tweets(tweets)),
        save("a.zip", as_zip({**scripts, "data/tweets.js": as_tweets(tweets)})),
    ):
        assert (kind_of([str(file)], home), read("poems", file).texts) == ("poems", tweets)
    assert read("text", file, text="id").texts == [str(10**17 + n) for n in range(len(tweets))]


def test_a_long_array_is_read_in_chunks_unless_the_path_needs_it_whole(read, refused, save, monkeypatch):
    monkeypatch.setattr(archives, "_BLOCK_BYTES", 101)
    monkeypatch.setattr(json_values, "_CHUNK_CHARACTERS", 500)
    text = json.dumps([{"n": 12.5e3, "x": poem} for poem in POEMS], indent=1)
    assert read("poems", save("a.json", text)).texts == POEMS
    assert read("poems", save("a.json", text), text="[5:].x").texts == POEMS[5:]
    assert "line 121, column 2" in refused("poems", save("a.json", text[:-4] + " oops }]"))


def test_the_format_can_be_named(read, refused, save):
    text = conflicted(as_csv(ROWS))
    assert read("text", save("a.csv", text), format="text", layout="running").text == text
    assert read("poems", save("a.txt", as_csv(row[1:] for row in ROWS)), format="table").texts == POEMS
    assert "no file has such a field" in refused("text", save("a.txt", prose()), text="poem")
