import shutil

import pytest

import olai
from olai.corpus.ingest import ingest
from olai.home import Home
from olai.recipes.writing import recipe_toml
from olai.registry import champions, runs
from olai.registry.bundles import fetch_bundle
from olai.registry.gc import delete_garbage, find_garbage
from olai.registry.versions import list_versions
from tests.stack_fixtures import register, run_olai
from tests.toys import toy_bundle, toy_recipe

AWKWARD = "ஓலை 100% #1_?"


def reopen(monkeypatch, folder):
    monkeypatch.setenv("OLAI_HOME", str(folder))
    return Home.open()


def test_a_moved_home_opens_whole_wherever_it_goes(home, tmp_path, monkeypatch):
    bundle = toy_bundle(tmp_path / "toy")
    first = register(bundle, champion=True)
    runs.log_table(first.run_id, "table.json", [{"a": 1}])
    for place in (AWKWARD, "third"):
        home = reopen(monkeypatch, home.path.rename(tmp_path / place))
        newest = register(bundle, champion=True)
        assert all(fetch_bundle(version).is_relative_to(home.path) for version in list_versions("toy"))
        assert olai.load("toy/1").score("oak elm") == bundle.score("oak elm")
        assert runs.read_table(first.run_id, "table.json") == [{"a": 1}]
    assert champions.roll_back("toy").version == newest.number - 1
    assert {path.name for path in tmp_path.iterdir()} == {"toy", "third"}


def test_a_restored_copy_leaves_the_original_alone(home, tmp_path, monkeypatch):
    original = fetch_bundle(register(toy_bundle(tmp_path / "toy")))
    copy = reopen(monkeypatch, shutil.copytree(home.path, tmp_path / "copy"))
    assert [garbage.name for garbage in delete_garbage(find_garbage(0), 0)] == ["toy/1"]
    assert original.exists() and not (copy.path / original.relative_to(home.path)).exists()


@pytest.mark.slow
def test_a_restored_backup_keeps_its_schedules_and_can_promote(tmp_path, monkeypatch):
    recipe = toy_recipe(tmp_path / "toy")
    (file := tmp_path / "toy.toml").write_text(recipe_toml(recipe), "utf-8")
    old = reopen(monkeypatch, tmp_path / "old")
    ingest(recipe.corpus, old.path)
    register(toy_bundle(tmp_path / "toy", recipe), champion=True)
    run_olai("schedule", "add", file, "--cron", "0 3 1 1 *")
    backup = shutil.make_archive(tmp_path / "backup", "tar", old.path)
    shutil.rmtree(old.path)
    shutil.unpack_archive(backup, tmp_path / "new home")
    reopen(monkeypatch, tmp_path / "new home")
    assert [schedule["name"] for schedule in run_olai("schedule", "list", "--json")["schedules"]] == ["toy"]
    better = register(toy_bundle(tmp_path / "toy", recipe, "mixed"))
    assert run_olai("promote", better, "--json")["champion"] == 2
    assert not old.path.exists()
