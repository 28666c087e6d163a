"""Delimiters, quotes and headers, and which columns are taken."""

import csv
import random
import re
import shlex

import pytest

from olai.corpus import records
from olai.recipes.loading import load_recipe
from tests.corpus.samples import as_csv, as_json, names, poems, words

RNG = random.Random(0)
POEMS, NAMES, LINES = poems(), names(), [words(RNG, 7) for _ in range(60)]
ROWS = [["no", "title", "poem"], *([n, f"Title {n}", poem] for n, poem in enumerate(POEMS, 1))]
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
    "comments.csv": "# Saved today\n# By me\n" + as_csv([row[2:] for row in ROWS]),
    "headless.csv": as_csv([row[::2] for row in ROWS[1:]]),
    "one column.csv": as_csv([row[2:] for row in ROWS]),
}


@pytest.mark.parametrize("name", TABLES)
def test_a_table_saved_another_way_gives_the_same_documents(read, save, name):
    assert read("poems", save(name, TABLES[name])).texts == POEMS


def test_commas_in_a_single_column_are_text(read, save):
    titles = [f"{name}, or the fall of {name}, its {n} sons" for n, name in enumerate(names())]
    assert read("text", save("a.csv", "\n".join(["title", *titles]))).texts == titles


@pytest.mark.parametrize("kind", ["poems", "text"])
def test_marks_are_text_unless_the_recipe_calls_them_line_breaks(read, save, kind):
    texts = [f"{name} pays US$ $$$<br>to C:\\new\tnow" for name in NAMES]
    file = save("a.csv", as_csv([["text"], *zip(texts)]))
    result = read(kind, file)
    assert (result.texts, result.manifest.changed) == (texts, {})
    assert "corpus.line_breaks=" in result.manifest.notes[0]
    result = read(kind, file, line_breaks=["<br>", "\t"])
    assert result.texts == [text.replace("<br>", "\n").replace("\t", "\n") for text in texts]
    assert result.manifest.changed == {"mark made a line break": 2 * len(texts)}


@pytest.mark.parametrize(
    "odd",
    [
        {3: '"Hush," said the kettle', 10: '"never closed', 40: 'never opened"'},
        {10: '"never closed', 40: 'never opened"'},
        {10: '"never closed'},
        {0: '"Wholly a quotation"', 10: '"So is this, they say"'},
    ],
)
def test_quotes_in_a_tsv_are_text(read, save, odd):
    texts = [odd.get(n, line) for n, line in enumerate(LINES)]
    content = "id\ttext\n" + "".join(f"{n}\t{text}\n" for n, text in enumerate(texts))
    assert read("text", save("a.tsv", content)).texts == texts


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_a_tsv_that_a_program_quoted_is_unquoted_however_late_that_shows(read, save, quoting):
    texts = [*(f"{line} {n}" for n in range(9) for line in LINES), 'a "word"', "two\nlines"]
    assert read("text", save("a.tsv", as_csv([["id", "text"], *enumerate(texts)], "\t", quoting))).texts == texts


def test_excel_quotes_every_cell_that_has_a_comma(read, save):
    texts = [line.replace(" ", ", ", n % 2) for n, line in enumerate(LINES)]
    content = "".join(f'{n}\t"{text}"\n' if "," in text else f"{n}\t{text}\n" for n, text in enumerate(texts))
    assert read("text", save("a.txt", content.encode("utf-16"))).texts == texts


def test_a_stray_quote_in_a_csv_swallows_no_rows(read, save):
    texts = [{10: '"never closed', 20: '"Hush" she said'}.get(n, line) for n, line in enumerate(LINES)]
    content = "id,text\n" + "".join(f"{n},{text}\n" for n, text in enumerate(texts)) + '60,"a, b" \n'
    assert read("text", save("a.csv", content)).texts == [*texts, "a, b"]


@pytest.mark.parametrize("first", ["Caroline", "Walk the Line", "Total", "Your Name"])
@pytest.mark.parametrize("columns", [1, 2])
def test_no_row_of_data_is_taken_for_a_header(read, save, first, columns):
    texts = [first, *NAMES[:5], "Name", *NAMES[5:]]
    result = read("text", save("a.csv", as_csv([text, n][:columns] for n, text in enumerate(texts))))
    assert (result.texts, result.manifest.dropped) == (texts, {})


def test_a_word_after_a_comma_makes_no_header(read, save):
    texts = ["Well, no", *(line.replace(" ", ", ", n % 4 == 0) for n, line in enumerate(LINES))]
    assert read("text", save("a.csv", "\n".join(texts))).texts == texts


def test_a_header_is_known_by_its_column_or_by_the_recipe(read, save):
    survey = [["Timestamp", "What is the best joke that you know?"], *(["2024/01/02 10:01", line] for line in LINES)]
    assert read("text", save("a.csv", as_csv(survey))).texts == LINES
    file = save("b.csv", as_csv([["Beasts of the field"], *zip(NAMES)]))
    assert read("text", file, header=True).texts == read("text", file, text="beasts of the field").texts == NAMES
    assert read("text", save("c.csv", as_csv([["name"], *zip(NAMES)])), header=False).texts == ["name", *NAMES]


def test_a_named_column_is_taken_whatever_it_looks_like(read, save):
    molecules = [f"C{'C' * n}(=O)Nc1ccc2[nH]ccc2c1" for n in range(30)]
    rows = [
        ["measured melting point in degrees Celsius", "SMILES", "SPLIT"],
        *([n, m, "x"] for n, m in enumerate(molecules)),
    ]
    file = save("a.csv", as_csv(rows))
    assert read("text", file).texts == read("text", file, text="smiles").texts == molecules
    assert read("text", file, text=rows[0][0]).texts == [str(n) for n in range(30)]


def test_between_short_columns_the_user_chooses(read, refused, save):
    towns = [f"{name} upon {name[::-1]}" for name in NAMES]
    file = save("a.csv", as_csv([["name", "home town", "year"], *zip(NAMES, towns, range(1950, 1990), strict=False)]))
    typed = [shlex.split(option)[0] for option in re.findall(r"--set (.*)", refused("poems", file))]
    chosen = [load_recipe("poems", [file], [setting]).corpus.text for setting in typed]
    assert [read("poems", file, text=text).texts for text in chosen] == [NAMES, towns]
    save("b.csv", file.read_text())
    assert "--set corpus.text=name" in refused("poems", file.parent / "*.csv")


def test_a_column_is_not_passed_over_because_others_hold_the_same_lines(read, save):
    rows = [["song", "prev", "lyric", "next"], *(["A song", *LINES[n : n + 3]] for n in range(58))]
    assert read("poems", save("a.csv", as_csv(rows))).texts == LINES[1:-1]


def test_numbered_columns_of_categories_are_no_lines(read, save):
    rows = [["Name", "Type 1", "Type 2"], *([name, *RNG.sample(NAMES[:9], 2)] for name in NAMES)]
    assert read("poems", save("a.csv", as_csv(rows))).texts == NAMES


def test_a_text_field_that_is_passed_over_is_mentioned(read, save):
    result = read("poems", save("a.csv", as_csv([["title", "body"], *zip(NAMES, LINES, strict=False)])))
    assert result.manifest.notes == ("To read another field, add --set corpus.text=title",)


@pytest.mark.parametrize("lines", [290, 3100])
def test_cells_of_many_lines_do_not_hide_the_columns(read, save, lines):
    songs = ["\n".join(f"{name}, {n}" for n in range(lines)) for name in NAMES[:12]]
    assert read("poems", save("a.csv", as_csv([["id", "lyrics"], *enumerate(songs)]))).texts == songs


def test_a_description_is_no_rival_to_a_list(read, save):
    assert read("poems", save("a.json", as_json({"description": "Beasts.", "beasts": NAMES}))).texts == NAMES


def test_a_label_is_used_if_it_is_named_as_one_and_else_mentioned(read, save, monkeypatch):
    monkeypatch.setattr(records, "_BATCH_SIZE", 4000)  # the first batch has only one label
    kinds = ["elf" if n < 30 else "orc" for n in range(len(NAMES))]
    file = save("a.csv", as_csv([["name", "category"], *zip(NAMES, kinds, strict=True)]))
    assert read("poems", file).columns["label"] == kinds
    assert read("poems", file, label="false").manifest.labels == 0
    result = read("poems", save("a.csv", as_csv([["name", "folk"], *zip(NAMES, kinds[::-1], strict=True)])))
    assert (result.manifest.labels, result.manifest.notes) == (0, ("To label the texts, add --set corpus.label=folk",))


@pytest.mark.parametrize("label", ["tags", "[mood, form]", ["Mood", "Form"], "shelves[].name"])
def test_a_label_of_several_values_is_joined(read, save, label):
    pairs = [("sad", "ode"), ("glad", "song")] * 15
    rows = [
        {"text": poem, "tags": [a, b], "mood": a, "form": b, "shelves": [{"name": a}, {"name": b}]}
        for poem, (a, b) in zip(POEMS, pairs, strict=True)
    ]
    assert read("poems", save("a.json", as_json(rows)), label=label).columns["label"] == list(map(", ".join, pairs))
