import socket
import time

import pytest

import olai
from olai.evaluation.evaluate import Evaluation
from olai.registry import catalog, registration, versions
from olai.registry.connection import connect
from olai.registry.registration import ensure_model
from olai.schemas.errors import BadBundle, OlaiError, UnknownVersion
from olai.schemas.faults import ServiceDown
from olai.schemas.versions import Alert
from tests.stack_fixtures import register, toy_job


def test_every_form_of_model_finds_its_version(home, bundle):
    register(bundle, "குறள்", champion=True)
    versions.set_alias(register(bundle, "குறள்"), "next")
    forms = {"குறள்": 1, "குறள்@champion": 1, "குறள்@next": 2, "குறள்/2": 2}
    assert {form: olai.load(form).version for form in forms} == forms
    assert [version.aliases for version in versions.list_versions("குறள்")] == [("champion",), ("next",)]


def test_what_is_not_there_is_refused_with_the_next_step(home, bundle):
    with pytest.raises(UnknownVersion, match="registry is empty"):
        versions.resolve("toy")
    register(bundle)
    refusals = {
        "toy": "no champion.*olai promote toy/N",
        "toy/2": "no version 2",
        "toy@next": "no alias @next",
        "tyo": "The registry has toy",
        **dict.fromkeys(
            ["", "toy/", "toy/1/2", "toy' OR name LIKE '%", "../toy", "toy/" + "9" * 30], "names no version"
        ),
        **dict.fromkeys(["toy\0", "toy\ud800", "x" * 300], "names no version"),
    }
    for model, message in refusals.items():
        with pytest.raises(UnknownVersion, match=message):
            versions.resolve(model)


def test_listing_goes_past_a_page_and_leaves_out_other_peoples_models(home, bundle, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", home.tracking_uri)
    monkeypatch.setattr(catalog, "PAGE_SIZE", 2)
    register(bundle)
    with connect() as client:
        for name in "abcd":
            client.create_model_version("toy", home.artifacts.as_uri())
            ensure_model(name)
        client.create_registered_model("churn")
    assert [version.number for version in versions.list_versions("toy")] == [1, 2, 3, 4, 5]
    assert [model.name for model in versions.list_models()] == ["a", "b", "c", "d", "toy"]


def test_the_embedded_store_reads_as_it_does_through_mlflows_client(home, bundle):
    made = [register(bundle, champion=True), register(bundle), register(bundle), register(bundle, "Toy")]
    versions.set_alias(made[0], "next")
    versions.set_version_tags(made[2], {"note": 'a "quoted" குறள்\n{}', "empty": ""})
    versions.set_alert("toy", Alert(event="failed", version=None, champion=1, reason="No source.", causes=()))
    with connect() as client:
        client.delete_model_version("toy", "2")
        client.create_model_version("toy", home.artifacts.as_uri())
        client.create_registered_model("churn", description="Someone else's.")

    def answers(source):
        toy, filters = source.model("toy"), ({}, {"work": made[2].tags["work"]}, {"work": "none"})
        return {
            "models": [source.models(), *map(source.model, ("toy", "TOY", "churn", "absent"))],
            "versions": [source.versions(toy, tags) for tags in filters],
            "by number": [source.version(toy, number) for number in range(1, 6)],
            "files": [*map(source.model_uri, made)],
        }

    found = answers(catalog.EmbeddedCatalog(home))
    assert found == answers(catalog.ClientCatalog())
    assert [[version.number for version in each] for each in found["versions"]] == [[1, 3, 4], [3], []]
    assert found["models"][1].alert


def test_the_same_work_is_registered_once(home, bundle):
    first = register(bundle)
    job = toy_job(bundle.recipe).model_copy(update={"work": first.tags["work"]})
    assert registration.register(job, first.run_id, bundle, Evaluation({}, [], 3)).number == first.number
    assert len(versions.list_versions("toy")) == 1


def test_a_folder_never_stands_in_for_the_model_of_its_name(home, bundle, tmp_path, monkeypatch):
    register(bundle, champion=True)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "toy").symlink_to(bundle.path)
    with pytest.raises(UnknownVersion, match=r"toy@champion or \./toy"):
        olai.load("toy")
    assert (olai.load("./toy").version, olai.load("toy@champion").version) == (None, 1)
    with pytest.raises(BadBundle, match="not an exported model"):
        olai.load(tmp_path)


def test_an_absent_server_is_reported_at_once_and_without_its_password(home, monkeypatch):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:hunter2@127.0.0.1:{unheard.getsockname()[1]}")
        started = time.monotonic()
        with pytest.raises(ServiceDown, match=r"MLflow at http://127\.0\.0\.1") as caught:
            versions.resolve("toy")
    assert "hunter2" not in str(caught.value)
    assert time.monotonic() - started < 30  # MLflow's own retries take four minutes


def test_an_address_that_is_no_server_is_a_mistake(home, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "ftp-ish://127.0.0.1")
    with pytest.raises(OlaiError, match="MLFLOW_TRACKING_URI is ftp-ish"):
        versions.list_models()
