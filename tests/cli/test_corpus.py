import subprocess
import sys

import pyarrow.parquet as pq
import pytest

from olai.recipes.loading import built_in_names, load_recipe
from olai.recipes.writing import recipe_text
from tests.corpus.samples import as_json, names, poems
from tests.stack_fixtures import call_olai


@pytest.fixture(autouse=True)
def _in_a_folder_with_poems(tmp_path, monkeypatch):
    monkeypatch.setenv("OLAI_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "My Poems.json").write_text(as_json([{"poem": poem} for poem in poems() + poems(2)]), encoding="utf-8")


def test_ingest_prints_one_object_that_leads_to_the_dataset():
    result = call_olai("ingest", "--source", "My Poems.json", "--json")
    assert pq.read_table(result["path"])["text"].to_pylist() == poems()
    assert (result["documents"], result["characters"]) == (30, len("".join(poems())))
    assert (result["dropped"], result["path"].endswith(result["dataset"])) == ({"duplicate": 2}, True)


def test_the_summary_shows_the_field_the_drops_and_the_first_document():
    shown = call_olai("ingest", "--source", "My Poems.json")
    assert all(part in shown for part in ("[].poem", "2 × duplicate", poems()[0]))


def test_a_corpus_cannot_drive_the_terminal(tmp_path):
    (tmp_path / "names.txt").write_text("\n".join(["[red]\x1b[2J", *names()]))
    assert "[red]\\x1b[2J" in call_olai("ingest", "--source", "names.txt")


def test_a_bad_source_exits_2_with_one_message(tmp_path):
    (tmp_path / "cut.json").write_text('["a", "b')
    command = [sys.executable, "-m", "olai", "ingest", "poems", "--source", "cut.json"]
    result = subprocess.run(command, capture_output=True, encoding="utf-8")
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert "cut.json is truncated" in result.stderr


def test_init_writes_a_commented_recipe_and_never_overwrites_one(tmp_path):
    call_olai("init", "--source", "My Poems.json", "--name", "mine")
    written = (tmp_path / "mine.toml").read_text(encoding="utf-8")
    assert '# text = "[].poem"' in written
    assert str(tmp_path) not in written
    assert load_recipe(tmp_path / "mine.toml") == load_recipe(None, [tmp_path / "My Poems.json"], name="mine")
    assert "exists already" in call_olai("init", "kural", "--output", "mine.toml", status=2)
    assert (tmp_path / "mine.toml").read_text(encoding="utf-8") == written


@pytest.mark.parametrize("name", built_in_names())
def test_a_written_recipe_reads_back_the_same(tmp_path, name):
    file = tmp_path / "copy.toml"
    file.write_text(recipe_text(load_recipe(name), file, {}), encoding="utf-8")
    assert load_recipe(file) == load_recipe(name)
