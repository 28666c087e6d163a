import os
import shutil
import threading
import time

import pytest
from filelock import FileLock

import olai
from olai.corpus.ingest import ingest
from olai.registry import artifacts, champions, runs, versions
from olai.registry.bundles import fetch_bundle
from olai.registry.connection import connect
from olai.registry.gc import delete_garbage, find_garbage, stored_bytes, tidy
from olai.registry.pyfunc import store_model
from olai.registry.versions import list_versions
from olai.training.checkpoint import CHECKPOINT_FILE
from tests.stack_fixtures import call_olai, register, unique
from tests.toys import toy_bundle, toy_lines, toy_recipe


@pytest.fixture
def make(home, tmp_path):
    """Registers a version on one of several datasets, which are in the home."""
    name = unique()

    def make(data, variant="tuned", champion=False):
        recipe = toy_recipe(tmp_path / f"data-{data}", toy_lines(60, seed=data), name)
        artifacts.share_dataset(ingest(recipe.corpus, home.path).path, name)
        return register(toy_bundle(tmp_path / f"data-{data}", recipe, variant), champion=champion)

    return make


def names(garbage):
    return {each.name for each in garbage}


def begin(home, version, status):
    """A training that has a checkpoint and has stored its model."""
    run = runs.open_run(version.name, "tuned", key := unique("work"), {})
    (home.work / key).mkdir()
    (home.work / key / CHECKPOINT_FILE).write_bytes(b"weights")
    artifacts.share_checkpoint(run.run_id, home.work / key / CHECKPOINT_FILE)
    store_model(run.run_id, toy_bundle(home.path.parent / "begun"))
    if status != "RUNNING":
        runs.close_run(run.run_id, status)
    return key, run.run_id


def test_only_what_nothing_needs_is_deleted(home, make):
    target, lost, aliased = make(1, champion=True), make(2), make(3)
    outdone, network, champion = make(4), make(4), make(4, "mixed", champion=True)
    versions.set_alias(aliased, "mine")
    gone = fetch_bundle(lost)
    assert names(delete_garbage(find_garbage(0), 0)) == {str(lost), str(outdone), lost.dataset}
    kept = [target, aliased, network, champion]
    assert [each.number for each in list_versions(champion.name)] == [each.number for each in kept]
    assert {folder.name for folder in home.datasets.glob("[!.]*")} == {each.dataset for each in kept}
    assert not gone.exists()
    assert all(olai.load(str(each)).score("oak").bits_per_byte > 0 for each in kept)
    assert champions.roll_back(champion.name).version == target.number


def test_a_schedule_keeps_aliases_warm_starts_and_what_people_made_and_gc_only_a_few_of_its_champions(home, make):
    anchor, by_person, old, aliased, named, parent, *recent = (make(data, champion=True) for data in range(10))
    for version in (anchor, old, aliased, named, parent, *recent):
        versions.set_version_tags(version, {"scheduled": "true"})
    lost_by_person = make(10)
    versions.set_alias(aliased, "mine")
    versions.set_version_tags(register(toy_bundle(home.path.parent / "other")), {"parent": str(parent)})
    assert {str(old), str(named), str(lost_by_person)} == {
        name for name in names(find_garbage(0)) if name.startswith(f"{old.name}/")
    }
    assert names(tidy(old.name, kept={str(named)})) == {str(old), old.dataset}
    assert by_person.number in [version.number for version in list_versions(old.name)]


def test_what_is_recent_stays(home, make):
    old, recent = make(1), make(2)
    with connect() as client:
        client.delete_model_version(old.name, str(old.number))
    for path in [home.datasets / old.dataset, *(home.datasets / old.dataset).iterdir()]:
        os.utime(path, (time.time() - 8 * 86_400,) * 2)
    assert names(find_garbage(7)) == {old.dataset}
    assert {str(recent), recent.dataset} < names(find_garbage(0))


def test_a_dead_training_is_freed_and_starts_afresh_but_a_running_one_is_left(home, make):
    champion = make(1, champion=True)
    (dead, dead_run), (running, _) = begin(home, champion, "KILLED"), begin(home, champion, "RUNNING")
    (home.prefect / "storage").mkdir()
    (error := home.prefect / "storage" / "0a1b").write_text("an exception")
    assert [each.kind for each in delete_garbage(find_garbage(0), 0)] == [
        "checkpoint",
        "errors of failed runs",
        "files of a run",
    ]
    assert not error.exists()
    assert [folder.name for folder in home.work.iterdir()] == [running]
    assert runs.open_run(champion.name, "tuned", dead, {}).run_id != dead_run


def test_files_that_a_copy_under_another_name_points_to_stay(make):
    version = make(1)
    with connect() as client:
        client.create_registered_model("copy")
        client.create_model_version("copy", f"{artifacts.artifact_uri(version.run_id)}/model", tags=version.tags)
    assert names(delete_garbage(find_garbage(0), 0)) == {str(version)}
    assert olai.load("copy/1").score("oak").bits_per_byte > 0


def test_deleting_waits_for_a_run_and_spares_what_has_since_been_promoted(home, make):
    version, deleted = make(1), []
    agreed = find_garbage(0)
    deleting = threading.Thread(target=lambda: deleted.extend(delete_garbage(agreed, 0)))
    with FileLock(home.model_lock(version.name)):
        deleting.start()
        deleting.join(0.5)
        assert deleting.is_alive()
        champions.move_champion(champions.synced_history(version.name), "promoted", version.number, "It won.")
    deleting.join()
    assert (names(agreed), deleted) == ({str(version), version.dataset}, [])


@pytest.mark.slow
def test_a_server_is_cleared_too_and_a_home_with_its_own_registry_keeps_its_datasets(home, mlflow_server, make):
    lost, champion = make(1), make(2, champion=True)
    cached, (_, dead_run) = fetch_bundle(lost), begin(home, champion, "KILLED")
    ours = {str(lost), lost.dataset, champion.dataset, str(champion), cached.name}
    agreed = [each for each in find_garbage(0) if each.name in ours or dead_run[:8] in each.name]
    kinds = [each.kind for each in delete_garbage(agreed, 0)]
    assert kinds == ["cached bundle", "version", "files of a run", "shared dataset"]
    assert not any(
        stored_bytes(artifacts.artifact_uri(run), ["model", "checkpoint"]) for run in (lost.run_id, dead_run)
    )
    shutil.rmtree(home.datasets)
    assert artifacts.find_dataset(champion.dataset) and not artifacts.find_dataset(lost.dataset)
    assert olai.load(champion.name).version == champion.number


def test_the_command_only_shows_until_it_is_told_to_delete(make):
    version = make(1)
    shown = call_olai("gc", "--older-than", 0)
    assert str(version) in shown and "Nothing was deleted" in shown
    done = call_olai("gc", "--older-than", 0, "--yes", "--json")
    assert (done["deleted"], {item["name"] for item in done["items"]}) == (True, {str(version), version.dataset})
    assert not list_versions(version.name)
