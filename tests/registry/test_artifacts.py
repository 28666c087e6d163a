import shutil

import pytest

import olai
from olai.corpus.ingest import ingest
from olai.registry import artifacts, runs
from olai.registry.bundles import fetch_bundle, is_damaged
from olai.schemas.errors import BadBundle
from olai.training.checkpoint import CHECKPOINT_FILE
from tests.stack_fixtures import register, unique
from tests.toys import toy_lines, toy_recipe


@pytest.mark.slow
def test_a_bundle_comes_from_a_server_without_its_code(home, mlflow_server, bundle):
    version = register(bundle, unique(), champion=True)
    shutil.rmtree(home.bundles)  # as on another machine
    assert olai.load(version.name).generate(seed=1) == bundle.generate(seed=1)
    assert {file.name for file in home.bundles.glob("*/*")} == {file.name for file in bundle.path.iterdir()}
    assert not list(home.path.rglob("*.py"))


@pytest.mark.slow
def test_a_dataset_reaches_a_home_that_lacks_it(home, mlflow_server, tmp_path):
    lines = [*toy_lines(), unique()]  # the server may have another test's dataset of the same text
    dataset = ingest(toy_recipe(tmp_path, lines).corpus, tmp_path)
    artifacts.share_dataset(dataset.path, unique())
    fetched = artifacts.find_dataset(dataset.path.name).path
    assert fetched.parent == home.datasets
    assert {f.name: f.read_bytes() for f in fetched.iterdir()} == {
        f.name: f.read_bytes() for f in dataset.path.iterdir()
    }
    assert artifacts.find_dataset("0" * 16) is None


@pytest.mark.slow
def test_a_dataset_that_the_first_release_shared_is_found(home, mlflow_server, tmp_path):
    dataset = ingest(toy_recipe(tmp_path, [*toy_lines(), unique()]).corpus, tmp_path)
    with runs.connect() as client:
        run_id = client.create_run(
            runs.experiment_id("olai: datasets"), tags={"dataset": dataset.path.name}
        ).info.run_id
        client.log_artifacts(run_id, str(dataset.path), "dataset")
    runs.close_run(run_id)
    assert artifacts.find_dataset(dataset.path.name).manifest == dataset.manifest


@pytest.mark.slow
def test_a_checkpoint_travels_until_it_is_dropped(home, mlflow_server, tmp_path):
    run_id = runs.open_run(unique(), "tuned", "key", {}).run_id
    (checkpoint := tmp_path / CHECKPOINT_FILE).write_bytes(b"weights")
    artifacts.share_checkpoint(run_id, checkpoint)
    artifacts.fetch_checkpoint(run_id, home.work / "first" / CHECKPOINT_FILE)
    artifacts.drop_checkpoint(run_id)
    artifacts.fetch_checkpoint(run_id, home.work / "second" / CHECKPOINT_FILE)
    assert [(file.parent.name, file.read_bytes()) for file in home.work.glob("*/*")] == [("first", b"weights")]


def test_a_version_whose_files_are_gone_says_so(home, bundle):
    version = register(bundle)
    shutil.rmtree(home.artifacts)
    with pytest.raises(BadBundle, match="toy/1 has no bundle"):
        fetch_bundle(version)


def test_a_version_in_a_folder_that_this_machine_lacks_is_not_taken_for_damaged(home, bundle, tmp_path):
    with runs.connect() as client:
        client.create_experiment("toy", (tmp_path / "mounted").as_uri())
    version = register(bundle)
    shutil.rmtree(tmp_path / "mounted")
    assert not is_damaged(version)
    with pytest.raises(BadBundle, match="no bundle on this machine"):
        fetch_bundle(version)
