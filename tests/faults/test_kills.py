import json
import signal
import time

import pytest

from olai.training.checkpoint import CHECKPOINT_FILE
from tests.faults.checks import TRAINING, assert_every_version_loads, assert_next_run_finishes, stalled_run
from tests.stack_fixtures import eventually, processes_of, run_olai, start_olai

pytestmark = pytest.mark.slow

MOMENTS = {
    "ingestion": ("olai.corpus.ingest:write_documents", "after"),
    "training": TRAINING,
    "storing the model": ("mlflow:MlflowClient.log_artifacts", "after"),
    "registration": ("mlflow:MlflowClient.create_model_version", "after"),
    "promotion, before the alias moves": ("mlflow:MlflowClient.set_registered_model_alias", "before"),
    "promotion, after the alias moves": ("mlflow:MlflowClient.set_registered_model_alias", "after"),
}


@pytest.mark.parametrize("moment", MOMENTS)
def test_after_sigkill_the_next_run_finishes_the_work(project, home, prefect, webhook, moment):
    project.add_weak_champion(home)
    project.add_text()
    with stalled_run(project, *MOMENTS[moment]) as process:
        process.kill()
    assert_next_run_finishes(project)
    assert [run.state.type.value for run in project.flow_runs(prefect)] == ["CRASHED", "COMPLETED"]
    assert webhook.messages[0]["event"] == "failed"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
def test_a_stopped_run_leaves_no_process(project, home, number):
    with stalled_run(project, *TRAINING) as process:
        assert processes_of(home)
        process.send_signal(number)
        process.wait(60)
        assert "Traceback" not in process.stderr.read()
    if number == signal.SIGKILL:
        eventually(lambda: not processes_of(home), seconds=20)
    else:
        assert (process.returncode, processes_of(home)) == (130, [])
        assert {run.info.status for run in project.runs()} == {"KILLED"}


def test_a_home_survives_being_killed_while_it_is_first_set_up(project, tmp_path, monkeypatch):
    monkeypatch.setenv("OLAI_HOME", str(new := tmp_path / "new"))
    for database in ("mlflow/draft.db", "prefect/*.db-wal"):
        with start_olai("run", project.recipe) as process:
            eventually(lambda: list(new.glob(database)), pause=0.02)  # noqa: B023
            time.sleep(0.2)  # into the migrations
            process.kill()
    assert run_olai("run", project.recipe, "--json")["champion"]


def test_two_runs_at_once_on_a_new_home_do_the_work_once(project, tmp_path, monkeypatch):
    monkeypatch.setenv("OLAI_HOME", str(tmp_path / "new"))
    with start_olai("run", project.recipe, "--json") as one, start_olai("run", project.recipe, "--json") as other:
        outcomes = [json.loads(process.communicate(timeout=300)[0]) for process in (one, other)]
    assert sorted(outcome["skipped"] for outcome in outcomes) == [False, True]
    assert outcomes[0]["champion"] == outcomes[1]["champion"]
    assert len(project.versions()) == 2
    assert_every_version_loads(project)


def test_with_many_cores_variants_train_side_by_side_and_ctrl_c_stops_them_all(project, home, monkeypatch):
    def checkpoints():
        return set(home.work.glob(f"*/{CHECKPOINT_FILE}")) - earlier

    monkeypatch.setenv("OLAI_CORES", "8")
    earlier = set(home.work.glob(f"*/{CHECKPOINT_FILE}"))
    project.recipe.write_text(project.recipe.read_text() + "[variants.other]\nnetwork = { units = 8 }\n")
    with start_olai("run", project.recipe, "--set", "training.steps=10000000") as process:
        eventually(lambda: len(checkpoints()) == 2, seconds=120)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130 and "Traceback" not in process.stderr.read()
    assert processes_of(home) == [] and {run.info.status for run in project.runs()} == {"KILLED"}
    run_olai("run", project.recipe)
    assert sorted(version.variant for version in project.versions()) == ["mixed", "other", "tuned"]
