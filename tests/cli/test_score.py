"""`olai score`, `classify` and `generate --unique`, as a user runs them."""

import csv
import gzip
import json
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.stack_fixtures import call_olai
from tests.toys import labelled_bundle

LINES = ["oak élm", '=1+1, "fern"', "sage reed"]


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return labelled_bundle(tmp_path_factory.mktemp("scoring"))


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("lines.txt").write_text("\n".join(LINES) + "\n", "utf-8")


def write_csv(file):
    with file.open("w", encoding="utf-8-sig", newline="") as stream:
        csv.writer(stream).writerows([("id", "text"), *enumerate(LINES)])


SOURCES = {
    "saved.txt": lambda file: file.write_bytes("\r\n".join(LINES).encode("utf-16")),
    "app.log.gz": lambda file: file.write_bytes(gzip.compress("\n".join(LINES).encode())),
    "records.json": lambda file: file.write_text(json.dumps([{"id": 1, "text": line} for line in LINES])),
    "records.jsonl": lambda file: file.write_text("\n".join(json.dumps({"text": line}) for line in LINES)),
    "table.csv": write_csv,
    "table.parquet": lambda file: pq.write_table(pa.table({"text": LINES}), file),
    "folder": lambda file: (
        file.mkdir(),
        [(file / f"{at}.txt").write_text(own, "utf-8") for at, own in enumerate(LINES)],
    ),
}


@pytest.mark.parametrize("name", SOURCES)
def test_any_source_gives_the_same_rows(bundle, name):
    SOURCES[name](Path(name))
    rows = call_olai("score", bundle.path, name, "--lines", "--label", "two", "--json")["lines"]
    assert [(row["text"], row["bits"]) for row in rows] == [(line, bundle.score(line, "two").bits) for line in LINES]


def test_a_json_file_is_scored_by_its_texts_and_not_its_syntax(bundle):
    Path("two.json").write_text(json.dumps([{"text": "ash", "title": line} for line in LINES]))
    total = call_olai("score", bundle.path, "two.json", "--set", "corpus.text=title", "--json")
    assert total["bits"] == pytest.approx(sum(bundle.score(line).bits for line in LINES))
    as_text = call_olai("score", bundle.path, "two.json", "--set", "corpus.format=text", "--json")
    assert as_text["bits"] == bundle.score(Path("two.json").read_text()).bits


def test_a_pipe_gives_a_row_for_each_line_blank_ones_too(bundle):
    command = [sys.executable, "-m", "olai", "score", bundle.path, "-", "--lines"]
    printed = subprocess.run(command, input="oak\tx\n\nelm", capture_output=True, text=True, check=True).stdout
    rows = [line.split("\t") for line in printed.splitlines()]
    assert [row[2] for row in rows] == ["oak\\tx", "", "elm"]
    assert rows[2][:2] == [f"{bundle.score('elm').bits_per_char:.3f}", "elm"]


@pytest.mark.parametrize("command", ["score", "classify"])
def test_every_kind_of_output_has_the_same_rows_and_no_formula(bundle, command):
    rows = call_olai(command, bundle.path, "lines.txt", *["--lines"] * (command == "score"), "--json")["lines"]
    for name in ("out.parquet", "out.jsonl", "out.csv"):
        assert call_olai(command, bundle.path, "lines.txt", "--output", name, "--json")["rows"] == 3
    assert pq.read_table("out.parquet").to_pylist() == rows
    assert [*map(json.loads, Path("out.jsonl").read_text("utf-8").splitlines())] == rows
    table = list(csv.DictReader(Path("out.csv").read_text("utf-8").splitlines()))
    assert [row["text"] for row in table] == [LINES[0], f"'{LINES[1]}", LINES[2]]


def test_classify_takes_each_line_or_each_file(bundle):
    Path("trees.txt").write_text("ash birch cedar\nsage reed pine moss oak\n")
    assert [line.split("\t")[0] for line in call_olai("classify", bundle.path, "trees.txt").splitlines()] == [
        "one",
        "two",
    ]
    (row,) = call_olai("classify", bundle.path, "trees.txt", "--whole", "--top", 1, "--json")["lines"]
    assert (row["source"], len(row["labels"])) == ("trees.txt", 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["lines.txt", "--output", "out.xlsx"], "Name a .csv, .jsonl, .parquet file"),
        (["kept.csv", "--output", "kept.csv"], "would replace the file that is read"),
        (["broken.json", "--output", "kept.csv"], "broken.json"),
        (["lines.txt", "--set", "training.steps=1"], "no bearing on reading"),
        (["lines.txt", "--set", "corpus.encoding=klingon"], "corpus.encoding"),
        (["lines.txt", "--label", "three"], "not one of this version's 2 labels"),
    ],
)
def test_a_mistake_is_named_and_loses_nothing(bundle, arguments, message):
    Path("kept.csv").write_text("text\noak\n")
    Path("broken.json").write_text('[{"text": "oak"}, {"te')
    assert message in call_olai("score", bundle.path, *arguments, status=2)
    assert Path("kept.csv").read_text() == "text\noak\n"


def test_too_few_unique_samples_are_printed_and_the_command_fails(bundle):
    shown = call_olai("generate", bundle.path, "-n", 9, "--pattern", "oak (ash|elm)", "--unique", "--seed", 0, status=1)
    *texts, problem = shown.splitlines()
    assert set(texts) <= {"oak ash", "oak elm"} and f"found {len(texts)} of 9" in problem
