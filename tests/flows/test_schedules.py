import re
from datetime import UTC, datetime, timedelta

import pytest
from prefect.blocks.system import Secret
from prefect.client.schemas.actions import DeploymentUpdate
from prefect.flow_engine import run_flow
from prefect.states import Pending, Running, Scheduled

from olai.flows.retraining import retrain
from olai.schemas.errors import BadSource, OlaiError
from olai.stack import schedules
from olai.tasks import liveness
from olai.tasks.secrets import reveal
from tests.stack_fixtures import call_olai, eventually

DAILY = "0 3 * * *"


@pytest.fixture
def deployment(project, prefect, monkeypatch):
    monkeypatch.chdir(project.folder)
    schedules.add(schedules.timing(DAILY, "Asia/Kolkata"), "recipe.toml", settings=["training.steps=5"])
    yield prefect.read_deployment_by_name(f"{retrain.name}/{project.name}")
    schedules.remove(project.name)


def shown(name):
    return next(schedule for schedule in schedules.list_schedules() if schedule.name == name)


def test_a_schedule_keeps_its_timezone_and_can_be_paused(project, deployment):
    assert deployment.parameters["recipe"] == str(project.recipe)
    assert f"{shown(project.name).next_run.astimezone(UTC):%H:%M}" == "21:30"
    paused = schedules.pause(project.name)
    assert (paused.paused, paused.next_run, paused.last_run) == (True, None, None)
    assert schedules.resume(project.name).next_run
    assert not schedules.has_worker()
    with pytest.raises(OlaiError, match=f"Did you mean {project.name}"):
        schedules.pause(project.name[1:])


@pytest.mark.parametrize(
    ("cron", "zone", "message"),
    [
        ("daily", None, "--cron"),
        ("0 0 31 2 *", None, "--cron"),
        ("", None, "--cron"),
        ("0 0 3 * * *", None, "has 6 fields"),
        (DAILY, "Mars/Base", "--timezone"),
    ],
)
def test_a_time_that_never_comes_is_refused(cron, zone, message):
    with pytest.raises(OlaiError, match=message):
        schedules.timing(cron, zone)


def test_a_sources_password_is_kept_in_a_secret_until_the_schedule_goes(project, prefect):
    url = "http://me:hunter2@127.0.0.1/lines.txt?token=hunter2"
    schedules.add(schedules.timing(DAILY), str(project.recipe), settings=[f"corpus.sources={url}"])
    deployment = prefect.read_deployment_by_name(f"{retrain.name}/{project.name}")
    (source,) = deployment.parameters["sources"]
    assert "hunter2" not in deployment.model_dump_json()
    assert reveal(source) == url
    schedules.remove(project.name)
    with pytest.raises(ValueError, match="Unable to find block"):
        Secret.load(source.partition("#secret=")[2])


def test_held_out_files_are_found_from_the_workers_folder_and_hold_no_secret(project, prefect, deployment):
    schedules.add(schedules.timing(DAILY), "recipe.toml", settings=["corpus.test_sources=test.txt"])
    assert prefect.read_deployment(deployment.id).parameters["settings"] == [
        f'corpus.test_sources=["{project.folder / "test.txt"}"]'
    ]
    with pytest.raises(OlaiError, match="may hold a secret"):
        schedules.add(schedules.timing(DAILY), "recipe.toml", settings=["corpus.test_sources=http://a:b@127.0.0.1/c"])


def test_a_schedule_of_another_source_is_replaced_only_by_name(project, prefect, deployment):
    (other := project.folder / "other.txt").write_text(project.source.read_text())
    with pytest.raises(OlaiError, match=r"has a schedule already, which reads .*lines\.txt.*--name"):
        schedules.add(schedules.timing(DAILY), "recipe.toml", [str(other)])
    assert schedules.add(schedules.timing("0 4 * * *"), "recipe.toml").cron == "0 4 * * *"
    schedules.add(schedules.timing(DAILY), "recipe.toml", [str(other)], name=project.name)
    assert prefect.read_deployment(deployment.id).parameters["sources"] == [str(other)]


def test_missed_runs_collapse_into_one_whose_outcome_is_listed(project, prefect, deployment):
    def due(tags):
        state = Scheduled(scheduled_time=datetime.now(UTC) - timedelta(hours=1))
        return prefect.create_flow_run_from_deployment(deployment.id, state=state, tags=tags)

    first, *missed, by_hand = due(["auto-scheduled"]), due(["auto-scheduled"]), due(["auto-scheduled"]), due([])
    project.source.unlink()
    prefect.set_flow_run_state(first.id, Pending())
    with pytest.raises(BadSource):
        run_flow(retrain, prefect.read_flow_run(first.id), deployment.parameters)
    assert [prefect.read_flow_run(run.id).state.name for run in missed] == ["Missed"] * 2
    assert prefect.read_flow_run(by_hand.id).state.is_scheduled()
    last = shown(project.name).last_run
    assert (last.state, "lines.txt" in last.message) == ("Failed", True)


def test_no_run_holds_a_lease_that_a_restart_of_prefect_would_lose(prefect, deployment):
    def lease():
        run = prefect.create_flow_run_from_deployment(deployment.id)
        prefect.set_flow_run_state(run.id, Pending())
        found = prefect.read_flow_run(run.id).state.state_details.deployment_concurrency_lease_id
        prefect.delete_flow_run(run.id)
        return found

    assert not lease()
    prefect.update_deployment(deployment.id, DeploymentUpdate(concurrency_limit=1))  # as 0.1.0 made it
    assert lease()
    schedules.lift_concurrency_limits()
    assert not lease()


def test_the_next_runs_are_told_in_words(project):
    shown = call_olai("schedule", "add", project.recipe, "--cron", "30 3 * * mon", "--timezone", "Asia/Kolkata")
    schedules.remove(project.name)
    assert len(re.findall(r"Monday \d+ \w+ 20\d\d at 03:30", " ".join(shown.split()))) == 3


def test_a_run_whose_worker_died_before_it_started_is_marked(prefect, deployment, monkeypatch):
    stuck = prefect.create_flow_run_from_deployment(deployment.id)
    assert prefect.set_flow_run_state(stuck.id, Pending()).state.is_pending()
    liveness.reap_lost_runs(retrain.name)
    assert prefect.read_flow_run(stuck.id).state.is_pending()
    monkeypatch.setattr(liveness, "MAX_START", timedelta(0))
    liveness.reap_lost_runs(retrain.name)
    assert prefect.read_flow_run(stuck.id).state.is_crashed()


def test_a_run_on_another_machine_is_dead_only_once_it_has_gone_silent(prefect, deployment, monkeypatch):
    run = prefect.create_flow_run_from_deployment(deployment.id, state=Running())
    eventually(lambda: not liveness.is_silent(prefect, run))
    monkeypatch.setattr(liveness, "MAX_SILENCE", timedelta(0))
    liveness.reap_lost_runs(retrain.name)
    assert prefect.read_flow_run(run.id).state.is_crashed()
