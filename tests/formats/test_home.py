"""A whole home as release 0.1.0 left it, made by make_home.py and opened in another place."""

import json
import tarfile
from pathlib import Path

import mlflow
import pytest

import olai
from olai.corpus.dataset import Dataset
from olai.flows.retraining import retrain
from olai.home import Home
from tests.formats.make_home import add_places
from tests.stack_fixtures import call_olai, run_olai


@pytest.fixture
def expected(tmp_path, monkeypatch):
    """Unpacks the home and the user's files into the working folder. Gives what the release said of them."""
    with tarfile.open(Path(__file__).parent / "1" / "home.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OLAI_HOME", str(tmp_path / "home"))
    return json.loads(Path("expected.json").read_bytes())


def test_versions_aliases_verdicts_and_history_are_listed_as_they_were(expected):
    for name, listing in expected["models"].items():
        assert call_olai("models", name, "--json") == listing
    assert olai.rollback("places").champion == 1


def test_every_version_and_the_export_score_and_write_as_they_did(expected):
    for model, then in (expected["outputs"] | {"./export": expected["outputs"]["places/4"]}).items():
        loaded = olai.load(model)
        assert loaded.score(then["text"]).bits == pytest.approx(then["bits"], abs=0.001)
        assert [sample.text for sample in loaded.generate(n=2, seed=1)] == then["samples"]
    assert olai.load("places/3").generate(label="shore")[0].completion


def test_a_version_loads_in_mlflow_with_its_own_code(expected):
    olai.load("places")  # points the moved registry at its artifacts
    uri = mlflow.MlflowClient(*[Home.open().tracking_uri] * 2).get_model_version_download_uri("places", "4")
    texts = mlflow.pyfunc.load_model(uri).predict([""], params={"n": 2, "seed": 1})["text"]
    assert list(texts) == expected["outputs"]["places/4"]["samples"]


def test_every_dataset_opens_whole(expected):
    datasets = [Dataset(folder) for folder in Home.open().datasets.glob("[!.]*")]
    counts = [sum(len(list(each.documents(split))) for split in each.manifest.splits) for each in datasets]
    assert sorted(counts) == [20, 50, 70]


def test_the_gate_holds_versions_to_the_limits_that_they_were_made_with(expected, prefect):
    assert "above the recipe's limit of 1900" in olai.promote("places/3").reason
    assert "far behind the n-gram" in olai.promote("places/2").reason
    assert olai.promote("couplets@challenger", force=True).promoted  # a toy too, which the floor refuses


def test_a_new_verdict_replaces_the_old_card_and_keeps_the_notes_below_it(expected, prefect):
    olai.load("places")
    client = mlflow.MlflowClient(*[Home.open().tracking_uri] * 2)
    client.update_model_version("places", "2", client.get_model_version("places", "2").description + "\n\nMy note.")
    olai.promote("places/2")
    assert client.get_model_version("places", "2").description.count("olai rewrites this card") == 1
    assert client.get_model_version("places", "2").description.endswith("My note.")


def test_retraining_starts_from_the_champions_networks(expected, prefect):
    add_places(30, seed=2)
    outcome = retrain("places", "places.toml", variants=["tuned", "mixed"])
    assert ([each.parent for each in outcome.variants], outcome.failures) == (["places/2", None], {})
    assert 0 < outcome.drift["new_documents"] <= 30
    assert len(olai.load("places/5").bundle.manifest.datasets) == 2


@pytest.mark.slow
def test_a_labelled_version_and_the_export_are_warm_starts(expected, prefect):
    for variant, parent in (("labelled", "places/3"), ("tuned", "./export")):
        (made,) = olai.run("places.toml", variants=variant, settings={"training.warm_start": parent}).variants
        child, old = olai.load(f"places/{made.version}").bundle.manifest, olai.load(parent).bundle.manifest
        assert (child.labels, child.datasets[:-1]) == (old.labels, old.datasets)


@pytest.mark.slow
def test_the_schedule_is_kept_and_gc_spares_what_retraining_needs(expected):
    (schedule,) = run_olai("schedule", "list", "--json")["schedules"]
    assert (schedule["name"], schedule["cron"], schedule["timezone"]) == ("places", "0 3 1 1 *", "Asia/Kolkata")
    assert not schedule["paused"]
    assert run_olai("gc", "--older-than", 0, "--json")["items"] == []
