import json
import subprocess
import sys

import pyarrow.parquet as pq
import pytest

from olai.corpus.template import recipe_text
from olai.recipes.loading import built_in_names, load_recipe
from tests.corpus.samples import as_json, names, poems


@pytest.fixture
def olai(tmp_path, monkeypatch):
    monkeypatch.setenv("OLAI_HOME", str(tmp_path / "home"))
    (tmp_path / "My Poems.json").write_text(as_json([{"poem": poem} for poem in poems() + poems(2)]), encoding="utf-8")

    def run(*arguments):
        command = [sys.executable, "-c", "from olai.cli.main import main; main()", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", check=False)

    return run


def test_ingest_prints_one_object_that_leads_to_the_dataset(olai):
    result = json.loads(olai("ingest", "--source", "My Poems.json", "--json").stdout)
    assert pq.read_table(result["path"])["text"].to_pylist() == poems()
    assert (result["documents"], result["characters"]) == (30, len("".join(poems())))
    assert (result["dropped"], result["path"].endswith(result["dataset"])) == ({"duplicate": 2}, True)


def test_the_summary_shows_the_field_the_drops_and_the_first_document(olai):
    shown = olai("ingest", "--source", "My Poems.json").stdout
    assert all(part in shown for part in ("[].poem", "2 × duplicate", poems()[0]))


def test_a_corpus_cannot_drive_the_terminal(olai, tmp_path):
    (tmp_path / "names.txt").write_text("\n".join(["[red]\x1b[2J", *names()]))
    assert "[red]\\x1b[2J" in olai("ingest", "--source", "names.txt").stdout


def test_a_bad_source_exits_2_with_one_message(olai, tmp_path):
    (tmp_path / "cut.json").write_text('["a", "b')
    result = olai("ingest", "poems", "--source", "cut.json")
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert "cut.json is truncated" in result.stderr


def test_init_writes_a_commented_recipe_and_never_overwrites_one(olai, tmp_path):
    assert olai("init", "--source", "My Poems.json", "--name", "mine").returncode == 0
    written = (tmp_path / "mine.toml").read_text(encoding="utf-8")
    assert '# text = "[].poem"' in written
    assert str(tmp_path) not in written
    assert load_recipe(tmp_path / "mine.toml") == load_recipe(None, [tmp_path / "My Poems.json"], name="mine")
    assert "exists already" in olai("init", "kural", "--output", "mine.toml").stderr
    assert (tmp_path / "mine.toml").read_text(encoding="utf-8") == written


@pytest.mark.parametrize("name", built_in_names())
def test_a_written_recipe_reads_back_the_same(tmp_path, name):
    file = tmp_path / "copy.toml"
    file.write_text(recipe_text(load_recipe(name), file, {}), encoding="utf-8")
    assert load_recipe(file) == load_recipe(name)
