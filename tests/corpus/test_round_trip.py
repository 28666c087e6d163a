"""Whatever is saved, in whichever format and encoding, comes back exactly, less the drops that are counted."""

import bz2
import gzip
import lzma
import tempfile
import unicodedata
from collections import Counter
from pathlib import Path

import pyarrow.parquet as pq
from hypothesis import given, settings
from hypothesis import strategies as st

from olai.corpus.archives import zstd
from olai.corpus.ingest import ingest
from olai.schemas.corpus import Poems, Text
from tests.corpus.samples import (
    as_csv,
    as_json,
    as_parquet,
    as_subtitles,
    as_tweets,
    as_workbook,
    as_zip,
    words,
)

# What a reader might take for syntax.
MARKS = ["$", "$$$", "\\n", "<br>", "&amp;", '"', '""', "'", ",", ";", "|", "\t", "\xa0", "  ", "=1+1", "#", "%", "{"]
LETTERS = {
    "utf-8": "é ş க் 😀 \u2028",
    "utf-8-sig": "é ж",
    "utf-16": "é 詩 😀",
    "utf-16-le": "é ж",
    "utf-32": "é 😀",
    "cp1252": "é ’",
    "cp1254": "ğ ş ı",
    "cp1251": "ж я",
    "gb18030": "詩 歌",
}
MUST_BE_NAMED = ("cp1254", "cp1251", "gb18030")  # made-up words are in no language that could be detected
PACKERS = [bytes, gzip.compress, bz2.compress, lzma.compress, zstd.compress]


def rows(texts):
    return [["id", "text"], *enumerate(texts)]


TABLES = {
    "a.csv": lambda texts: as_csv(rows(texts)),
    "semicolons.csv": lambda texts: as_csv(rows(texts), ";"),
    "one column.csv": lambda texts: as_csv(row[1:] for row in rows(texts)),
    "no header.csv": lambda texts: as_csv(rows(texts)[1:]),
    "a.tsv": lambda texts: as_csv(rows(texts), "\t"),
    "a.json": lambda texts: as_json([{"id": n, "text": text} for n, text in enumerate(texts)]),
    "strings.json": as_json,
    "a.jsonl": lambda texts: "".join(as_json({"text": text}) + "\n" for text in texts),
    "tweets.js": as_tweets,
    "a.parquet": lambda texts: as_parquet({"id": range(len(texts)), "text": texts}),
    "a.xlsx": lambda texts: as_workbook({"a": rows(texts)}),
}
LISTS = {
    "a.txt": lambda texts: "".join(f"{text}\n" for text in texts),
    "marked.txt": "\n<|endoftext|>\n".join,
    "unquoted.tsv": lambda texts: "".join(f"{n}\t{text}\n" for n, text in rows(texts)),
}


@st.composite
def savings(draw):
    return {
        "encoding": draw(st.sampled_from(list(LETTERS))),
        "line_end": draw(st.sampled_from(["\n", "\r\n", "\r"])),
        "pack": draw(st.sampled_from([*PACKERS, "zip"])),
    }


def made_up(rng, saving, count, marks, longest_words):
    """Texts with no space around them, a few of them twice."""
    extras = [*rng.sample(marks, rng.randint(0, len(marks))), *LETTERS[saving["encoding"]].split(" ")]

    def text():
        parts = [*words(rng, rng.randint(1, longest_words)).split(), *rng.choices(extras, k=rng.randint(0, 3))]
        rng.shuffle(parts)
        return unicodedata.normalize("NFC", " ".join(parts)).strip()

    texts = [text() for _ in range(count)]
    return texts + rng.sample(texts, rng.randint(0, 2))


def read(kind, name, content, saving, **options):
    encoding, pack = saving["encoding"], saving["pack"]
    data = content if isinstance(content, bytes) else content.replace("\n", saving["line_end"]).encode(encoding)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / ("a.zip" if pack == "zip" else name)
        file.write_bytes(as_zip({name: data}) if pack == "zip" else pack(data))
        options["encoding"] = encoding if encoding in MUST_BE_NAMED else None
        dataset = ingest(kind(kind=kind.__name__.lower(), sources=[str(file)], **options), Path(folder))
        return pq.read_table(dataset.path)["text"].to_pylist(), dataset.manifest


def assert_exact(found, manifest, texts):
    kept = list(dict.fromkeys(texts)) if "duplicate" in manifest.dropped else texts
    assert found == kept
    assert Counter(manifest.dropped)["duplicate"] == len(texts) - len(kept)


@settings(max_examples=250)
@given(st.randoms(use_true_random=True), savings(), st.sampled_from(list(TABLES)), st.sampled_from([Poems, Text]))
def test_a_table(rng, saving, name, kind):
    texts = made_up(rng, saving, rng.randint(15, 60), [*MARKS, "\n", "\n\n\n"], 12)
    assert_exact(*read(kind, name, TABLES[name](texts), saving), texts)


@settings(max_examples=150)
@given(st.randoms(use_true_random=True), savings(), st.sampled_from(list(LISTS)), st.sampled_from([Poems, Text]))
def test_a_list(rng, saving, name, kind):
    marks = [mark for mark in MARKS if mark != "\t" or name != "unquoted.tsv"]
    texts = made_up(rng, saving, rng.randint(100, 200), marks, rng.choice([1, 4, 12]))
    found, manifest = read(kind, name, LISTS[name](texts), saving)
    assert_exact("".join(found).split("\n")[:-1] if manifest.running else found, manifest, texts)


@settings(max_examples=100)
@given(st.randoms(use_true_random=True), savings(), st.booleans())
def test_running_text(rng, saving, is_subtitles):
    if is_subtitles:
        cues = made_up(rng, saving, rng.randint(100, 300), MARKS, 12)
        content, text = as_subtitles(cues), "".join(f"{cue}\n" for cue in cues)
    else:
        paragraphs = made_up(rng, saving, rng.randint(20, 100), [*MARKS, "\n"], 90)
        content = text = "".join(rng.choice(["", "  "]) + each + rng.choice(["\n\n", " \n\n\n"]) for each in paragraphs)
    found, manifest = read(Text, "a.srt" if is_subtitles else "a.txt", content, saving)
    assert ("".join(found), manifest.dropped) == (text, {})
