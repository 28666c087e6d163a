"""A real every-minute schedule under `olai up`, with nobody touching anything but the corpus."""

import httpx
import pytest

from tests.faults.checks import assert_every_version_loads
from tests.stack_fixtures import eventually, olai_up, processes_of, run_olai

pytestmark = pytest.mark.slow

TICK_SECONDS = 240  # a minute to the next run, and the rest for a slow machine


def states(links):
    page, wanted = httpx.URL(links["prefect"]), {"sort": "EXPECTED_START_TIME_ASC"}
    login = ("olai", page.params["token"])
    found = httpx.post(page.join("/api/flow_runs/filter"), json=wanted, auth=login, timeout=60).json()
    return [run["state_name"] for run in found if run["state_type"] != "SCHEDULED"]


def served(links, model):
    reply = httpx.post(f"{links['playground']}/v1/completions", json={"model": model, "prompt": "oak"}, timeout=60)
    return int(reply.raise_for_status().json()["model"].rpartition("/")[2])


def test_added_text_is_trained_gated_and_served_though_the_worker_and_prefect_are_killed(project, home, webhook):
    run_olai("run", project.recipe, "--variant", "tuned")
    project.add_text()
    longer = ["--variant", "tuned", "--set", "training.steps=1500", "--set", "training.validations=30"]
    added = run_olai("schedule", "add", project.recipe, "--cron", "* * * * *", *longer)
    assert "No worker is running" in added

    with olai_up(home) as links:
        assert served(links, project.name) == 1
        eventually(lambda: list(home.work.glob("*/checkpoint.safetensors")), TICK_SECONDS, pause=0.02)
        (worker,) = [process for process in processes_of(home) if process.cmdline()[-2:] == ["olai", "worker"]]
        for process in (*worker.children(recursive=True), worker):
            process.kill()
        eventually(lambda: "Crashed" in states(links), pause=1)
        assert_every_version_loads(project)

        eventually(lambda: served(links, project.name) > 1, TICK_SECONDS, pause=1)
        eventually(lambda: states(links)[-1] == "Skipped", TICK_SECONDS, pause=1)
        assert [version.number for version in project.versions()] == [1, 2]

        project.add_text(300, seed=2)
        eventually(lambda: list(home.work.glob("*/checkpoint.safetensors")), TICK_SECONDS, pause=0.02)
        (server,) = [process for process in processes_of(home) if process.cmdline()[2].endswith("prefect_server")]
        server.kill()
        eventually(lambda: served(links, project.name) == 3, TICK_SECONDS, pause=1)
        (listed,) = (schedules := run_olai("schedule", "list", "--json"))["schedules"]
        assert (schedules["worker"], listed["paused"]) == (True, False)
        eventually(lambda: states(links)[-1] in ("Completed", "Skipped"), TICK_SECONDS, pause=1)
        assert states(links).count("Crashed") == 1
        run_olai("schedule", "pause", project.name)

    assert project.versions()[-1].tags["gate"] == "passed"
    events = [message["event"] for message in webhook.messages]
    assert events == ["promoted", "failed", "promoted", "recovered", "promoted"]
    assert not list(home.work.iterdir())
    with olai_up(home):
        assert run_olai("schedule", "list", "--json")["schedules"][0]["paused"]
    assert not any(b"s3cret" in file.read_bytes() for file in home.path.rglob("*") if file.is_file())
