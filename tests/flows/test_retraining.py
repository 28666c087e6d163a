"""A schedule's nights, one call of its flow each."""

import random

import pytest

import olai
from olai.flows.retraining import retrain
from olai.registry.bundles import fetch_bundle
from olai.registry.connection import connect
from olai.registry.versions import get_model, resolve
from olai.schemas.errors import BadRecipe, BadSource, OlaiError, UnknownVersion
from tests.stack_fixtures import call_olai

HEX = [random.Random(seed).randbytes(8).hex() for seed in range(600)]


@pytest.fixture
def night(project):
    return lambda *settings, **options: retrain(project.name, str(project.recipe), None, list(settings), **options)


def events(webhook):
    return [message["event"] for message in webhook.messages]


def test_retraining_follows_the_data_and_a_sampling_edit_goes_live_untrained(project, night, webhook, monkeypatch):
    first = night()
    assert [variant.parent for variant in first.variants] == [None, None]
    assert night().state == "Skipped"

    project.add_text()
    second = night()
    assert (second.variants[0].parent, second.champion, second.state) == (f"{project.name}/1", 4, "Completed")
    assert (second.drift["new_documents"], second.variants[0].metrics["steps"] < 60) == (200, True)
    assert olai.run(project.recipe, settings={"gate.confidence": 0.999}).state == "Skipped"

    monkeypatch.delattr("olai.training.trainer.train")
    chosen = olai.load(project.name).bundle.manifest.recipe.sampling.temperature
    for settings, champion, temperature in ((["sampling.temperature=0.3"], 6, 0.3), ([], 4, chosen)):
        assert night(*settings).champion == champion
        assert olai.load(project.name).bundle.manifest.recipe.sampling.temperature == temperature

    with connect() as client:  # as `olai gc` may
        client.delete_model_version(project.name, "3")
    assert (night().state, events(webhook)) == ("Skipped", ["promoted"] * 4)


def test_bad_text_is_held_and_announced_once_and_cleaning_the_source_lifts_the_hold(project, night, webhook, prefect):
    night()
    clean = project.lines()
    project.write([*clean, *HEX])
    held = night()
    assert (held.champion, held.decision.verdict, held.state) == (2, "held", "Held")
    assert get_model(project.name).aliases == {"champion": 2, "challenger": held.decision.version}
    assert any(line in held.decision.reason for line in HEX)
    for listing in (
        call_olai("models"),
        call_olai("models", project.name),
        project.flow_runs(prefect)[-1].state.message,
    ):
        assert f"olai promote {project.name}/{held.decision.version}" in listing

    project.add_text(20)
    assert (night().state, night().state, events(webhook)) == ("Held", "Held", ["promoted", "held"])

    project.write(clean)
    assert (night().state, get_model(project.name).aliases) == ("Skipped", {"champion": 2})
    assert "alert" not in call_olai("models", project.name, "--json")
    assert events(webhook) == ["promoted", "held", "recovered"]


@pytest.mark.slow
def test_a_person_accepts_a_held_version_and_may_roll_back_from_it(project, night, webhook):
    olai.run(project.recipe)
    clean = project.lines()
    project.write([*clean, *HEX])
    held = olai.run(project.recipe).decision
    assert (held.challenger, olai.promote(f"{project.name}@challenger").champion) == (True, held.version)
    assert (get_model(project.name).alert, night().state) == (None, "Skipped")

    olai.rollback(project.name)
    assert (night().state, night().champion) == ("Behind", 2)
    project.write(clean)
    project.add_text(50)
    assert night().decision.promoted
    assert events(webhook) == ["promoted", "held", "promoted", "rolled_back", "behind", "promoted"]


@pytest.mark.slow
def test_deleted_text_leaves_service(project, night):
    night()
    before = project.lines()
    project.add_text(50)
    night()
    secret = next(
        line for line in project.lines()[600:] if olai.load(project.name).bundle.fingerprints.has_document(line)
    )
    without = [line for line in project.lines() if line != secret]
    for lines, is_new in ((without, True), (before, False)):
        project.write(lines)
        outcome = night()
        assert (outcome.decision.promoted, outcome.skipped, outcome.variants[0].parent) == (True, not is_new, None)
        assert not olai.load(project.name).bundle.fingerprints.has_document(secret)
    project.write(without)
    assert night().champion == 6


@pytest.mark.slow
def test_a_network_grows_with_its_corpus(project, night):
    project.write(project.lines()[:100])
    units = []
    for added in (0, 10, 1200):
        project.add_text(added, seed=added)
        outcome = night("network.units=", "training.passes=12", "training.batch_size=32")
        units.append((olai.load(project.name).bundle.manifest.settings.network.units, bool(outcome.variants[0].parent)))
    assert units == [(32, False), (32, True), (64, False)]


@pytest.mark.slow
def test_a_champion_that_falls_behind_is_announced_once(project, night, webhook):
    night()
    never = "gate.limits.parameters.max=10"
    for seed in (1, 2):
        project.add_text(100, seed)
        behind = night(never)
    assert (behind.state, behind.champion, events(webhook)) == ("Behind", 2, ["promoted", "behind"])
    assert "the 25% of the corpus that is new" in call_olai("models", "--json")["models"][0]["alert"]["reason"]
    assert (night().state, events(webhook)[2:]) == ("Completed", ["promoted"])


@pytest.mark.slow
def test_a_diverging_rate_serves_nothing_not_even_a_mix(project, night, webhook):
    diverging = ["training.learning_rate=10"]
    assert (night(*diverging).champion, night().champion) == (None, 4)
    project.add_text(10)
    outcome = night(*diverging)
    assert (outcome.champion, "diverged" in outcome.decision.reason) == (4, True)
    assert (night().decision.promoted, events(webhook)) == (True, ["behind", "promoted", "behind", "promoted"])


@pytest.mark.slow
def test_a_failure_that_comes_back_every_night_is_announced_once_and_so_is_its_end(project, night, webhook):
    night(variants=["mixed"])
    lines = project.lines()
    for _ in range(2):
        project.write(["<html>502 Bad Gateway</html>"])
        for _ in range(2):
            with pytest.raises(BadSource, match="not plain text"):
                night()
        project.write(lines)
        assert night(variants=["mixed"]).state == "Skipped"
    assert events(webhook) == ["promoted", "failed", "recovered", "failed", "recovered"]


def test_a_failure_is_announced_once_though_the_registry_has_no_model_to_remember_it(project, night, webhook):
    project.source.unlink()
    for _ in range(2):
        with pytest.raises(BadSource):
            night()
    assert events(webhook) == ["failed"]


@pytest.mark.slow
def test_a_damaged_champion_is_replaced_but_not_by_suspect_data(project, night, webhook, home):
    def damage(*numbers):
        for number in numbers:
            (fetch_bundle(resolve(f"{project.name}/{number}")) / "network.safetensors").write_bytes(b"")

    night()
    damage(1, 2)
    healed = night()
    assert (healed.state, healed.champion, healed.variants[0].parent) == ("Completed", 4, None)
    assert f"{project.name}/2, is damaged" in webhook.messages[-1]["reason"]
    assert night().state == "Skipped"
    with pytest.raises(OlaiError, match=f"no earlier champion.*{project.name}/2 is damaged"):
        olai.rollback(project.name)

    damage(4)
    project.write([*project.lines(), *HEX])
    assert (night().state, olai.promote(f"{project.name}@challenger").promoted) == ("Held", True)


@pytest.mark.slow
def test_a_schedule_whose_warm_start_is_gone_starts_cold(project, night, caplog):
    settings = ["training.warm_start=gone/3"]
    with pytest.raises(UnknownVersion):
        olai.run(project.recipe, settings=settings)
    assert (night(*settings).champion, night(*settings).state) == (2, "Skipped")
    assert "tuned starts from scratch. There is no model gone" in caplog.text


@pytest.mark.slow
def test_a_model_that_was_renamed_in_mlflow_keeps_its_work(project, night):
    night()
    with connect() as client:
        client.rename_registered_model(project.name, renamed := f"{project.name}-new")
    with pytest.raises(BadRecipe, match=f"--name {renamed}"):
        night()
    assert retrain(renamed, str(project.recipe)).state == "Skipped"
    project.add_text()
    outcome = retrain(renamed, str(project.recipe))
    assert (outcome.variants[0].parent, outcome.champion) == (f"{renamed}/1", 4)
    assert olai.rollback(renamed).champion == 2


@pytest.mark.slow
def test_a_schedule_deletes_only_its_own_spare_versions(project, night, home):
    olai.run(project.recipe)
    for seed in range(1, 6):
        project.add_text(10, seed)
        assert night("gate.rollbacks=1").decision.promoted
    # A person's 1 and 2, which is the anchor; the champion 12 and its network; one step back; and that step's parent.
    assert [version.number for version in project.versions()] == [1, 2, 7, 9, 10, 11, 12]
    assert {folder.name for folder in home.datasets.glob("[!.]*")} == {each.dataset for each in project.versions()}
    assert len(list(home.artifacts.rglob("network.safetensors"))) == 7
    assert [olai.rollback(project.name).champion for _ in range(2)] == [10, 2]
    assert resolve(f"{project.name}/11").tags["parent"] == f"{project.name}/9"
