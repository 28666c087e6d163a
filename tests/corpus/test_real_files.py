import itertools
import zipfile

import pytest

from olai.corpus import packaged
from olai.corpus.detection import kind_of

KURALS = [
    "kural_line_fields.json",
    "kural_line_fields_2015.json",
    "kural_list_of_lines.json",
    "kural_dollar_strings.json",
    "kural_newline.json",
    "kural_nested.json",
    "kural_one_file_each.zip",
    "kural_bom_tabs.csv",
]
# The first and last words of each work are enough to show where it was cut.
BOOKS = [
    ("shakespeare.zip", "The Complete Works", "FINIS"),
    ("100-0.zip", "The Complete Works", "FINIS"),
    ("t8.shakespeare.txt", "1609", "THE END"),
    ("alice_bom.txt", "ALICE’S", "THE END"),
    ("alice30_smallprint.txt", "ALICE'S", "THE END"),
    ("verwandlung_latin1.txt", "DIE VERWANDLUNG", "Körper dehnte."),
    ("wrapped_markers.txt", "THE MIRROR", "Booksellers._"),
]


def test_open_tamil_gives_every_couplet_with_its_chapter(read):
    result = read("poems", "open-tamil:kural", verse="kural")
    assert result.columns["label"] == [chapter for _, chapter in packaged.couplets()]
    assert [text.split() for text in result.texts] == [text.split() for text, _ in packaged.couplets()]
    assert (len(result.texts), result.manifest.separator, result.manifest.running) == (1330, "\n\n", False)


@pytest.mark.parametrize("name", KURALS)
def test_each_edition_gives_the_couplets_in_order_with_their_chapters(read, corpora, home, name):
    result = read("poems", corpora / "poems" / name, verse="kural")
    known = packaged.couplets()
    assert len(result.texts) == 1330
    assert result.texts[0].split()[:4] == known[0][0].split()[:4]
    assert result.texts[-1][:12] == known[-1][0][:12]
    assert sum(text.count("\n") == 1 for text in result.texts) >= 1326
    assert [len(list(run)) for _, run in itertools.groupby(result.columns["label"])] == [10] * 133
    assert kind_of([str(corpora / "poems" / name)], home) == "poems"


def test_the_chapter_index_is_refused(refused, corpora):
    assert "two-line Tamil verse" in refused("poems", corpora / "poems/chapter_index_only.json", verse="kural")


@pytest.mark.parametrize(
    ("name", "field", "documents", "duplicates", "joiners"),
    [
        ("tang300.json", "[].paragraphs", 354, 12, 0),
        ("kabir.json", "*", 1000, 0, 400),
        ("blake.json", "[].lines", 52, 0, 0),
    ],
)
def test_other_poems(read, corpora, name, field, documents, duplicates, joiners):
    result = read("poems", corpora / "poems" / name)
    assert (result.manifest.fields["text"], len(result.texts)) == ((field,), documents)
    assert (result.manifest.dropped.get("duplicate", 0), result.text.count("\u200d")) == (duplicates, joiners)


@pytest.mark.parametrize(("name", "first", "last"), BOOKS)
def test_a_book_is_its_work_and_nothing_else(read, corpora, home, name, first, last):
    file = corpora / "gutenberg" / name
    text = read("gutenberg", file).text
    assert text.strip().startswith(first)
    assert text.strip().endswith(last)
    assert "project gutenberg" not in text.lower()
    assert "ELECTRONIC VERSION" not in text
    assert kind_of([str(file)], home) == "gutenberg"

    archive = zipfile.ZipFile(file) if name.endswith(".zip") else None
    raw = (archive.read(archive.namelist()[0]) if archive else file.read_bytes()).decode(
        "latin1" if "latin1" in name else "utf-8"
    )
    without_notices = " ".join(part.rpartition(">>")[2] for part in raw.split("<<THIS ELECTRONIC"))
    assert " ".join(text.split()) in " ".join(without_notices.split())


@pytest.mark.parametrize(("name", "files"), [("commons-lang3.zip", 215), ("commons-lang2.zip", 86)])
def test_java_projects(read, corpora, name, files):
    result = read("java", corpora / "java" / name)
    assert len(result.texts) == files
    assert all(label.startswith("org.apache.commons.lang") for label in result.columns["label"])
    assert "\r" not in result.text
    assert "Licensed to" not in result.text


def test_tinyshakespeare_arrives_byte_for_byte(read, corpora, save):
    train, held_out = (
        (corpora / f"benchmarks/tinyshakespeare_{part}.txt").read_bytes() for part in ("train", "heldout")
    )
    for content in (train, train + held_out):
        assert read("text", save("input.txt", content), characters=1_003_854).text.encode() == train
