import os
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import pytest

import olai
from olai.recipes.writing import recipe_toml
from olai.registry import runs
from olai.registry.runs import experiment_id, find_runs
from olai.registry.versions import list_versions
from olai.schemas.errors import OlaiError
from olai.schemas.faults import ServiceDown
from olai.stack.servers import free_port
from tests.stack_fixtures import eventually, run_olai, start_olai, unique
from tests.toys import toy_recipe

pytestmark = pytest.mark.slow
distributed = pytest.importorskip("distributed")

ON_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
AS_IN_THE_MANUAL = ["--memory-limit", "0", "--preload", "olai.tasks"]
TRAINING = {"batch_size": 8, "unroll": 16, "validations": 8}


@contextmanager
def dask(folder, *arguments, **settings):
    folder.mkdir(exist_ok=True)
    command = [sys.executable, "-m", "dask", *arguments, *ON_LOOPBACK]
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "OLAI_HOME": str(folder), **settings}
    with (
        (folder / "dask.log").open("wb") as log,
        subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


def worker(folder, address, **settings):
    return dask(folder, "worker", address, "--nthreads", "1", "--no-nanny", *AS_IN_THE_MANUAL, **settings)


@contextmanager
def scheduler(folder):
    address = f"tcp://127.0.0.1:{(port := free_port())}"
    with dask(folder, "scheduler", "--port", str(port)):
        yield address


def wait_for(address, workers):
    with distributed.Client(address, timeout=120, set_as_default=False) as client:
        eventually(lambda: len(client.nthreads()) == workers, seconds=120)


@pytest.fixture(scope="module")
def two_workers(tmp_path_factory, shared_mlflow):
    root = tmp_path_factory.mktemp("cluster")
    with scheduler(root / "scheduler") as address, ExitStack() as stack:
        started = {
            root / name: stack.enter_context(worker(root / name, address, MLFLOW_TRACKING_URI=shared_mlflow.url))
            for name in ("one", "two")
        }
        wait_for(address, workers=2)
        yield address, started


@pytest.fixture
def workers(two_workers, mlflow_server, prefect, monkeypatch):
    """Each worker's process, by its home."""
    monkeypatch.setenv("OLAI_DASK_SCHEDULER", two_workers[0])
    return two_workers[1]


def trainings(name):
    return [run for run in find_runs(experiment_id(name), {}) if runs.KEY_TAG in run.data.tags]


def saved(folder, **sections):
    recipe = toy_recipe(folder, name=unique(), **sections)
    (file := folder / "toy.toml").write_text(recipe_toml(recipe), "utf-8")
    return recipe.name, file


def test_a_sweep_spreads_its_trials_over_the_workers(workers, home, tmp_path):
    name, file = saved(tmp_path, sweep={"trials": 4, "network": {"dropout": {"low": 0, "high": 0.5}}})
    found = run_olai("sweep", file, "--json", cwd=tmp_path)
    assert [trial["number"] for trial in found["trials"]] == [0, 1, 2, 3]
    assert [run.info.status for run in trainings(name)] == ["FINISHED"] * 5
    assert all((folder / "datasets" / found["dataset"]).is_dir() for folder in workers)
    assert not list(home.work.iterdir())


def test_variants_train_side_by_side_and_the_run_outlives_a_worker(workers, prefect, tmp_path):
    trained = {"network": {"units": 16}, "training": TRAINING | {"seconds": 10}}
    name, file = saved(tmp_path, variants={"a": trained, "b": trained, "mixed": {"mix": {"of": "a"}}})

    def both_are_under_way():
        folders = {found.parent.name for home in workers for found in home.glob("work/*/checkpoint.safetensors")}
        training = [run for run in trainings(name) if run.data.tags[runs.KEY_TAG] in folders]
        return sum(len(runs.read_curve(run.info.run_id, "curve/validation_bits_per_byte")) > 1 for run in training) == 2

    with start_olai("run", file) as run:
        try:
            eventually(lambda: run.poll() is not None or both_are_under_way(), seconds=180)
            next(iter(workers.values())).kill()
            output = run.communicate(timeout=240)
        finally:
            run.kill()
    assert run.returncode == 0, output
    assert sorted(version.variant for version in list_versions(name)) == ["a", "b", "mixed"]
    assert [run.info.status for run in trainings(name)] == ["FINISHED"] * 4
    assert olai.load(name).generate("oak")
    (flow_run,) = [each for each in prefect.read_flow_runs(sort="START_TIME_DESC") if each.name == name]
    logs = {"logs": {"flow_run_id": {"any_": [str(flow_run.id)]}}}
    eventually(lambda: "resumes from its checkpoint" in prefect.request("POST", "/logs/filter", json=logs).text)


def test_a_cluster_that_cannot_do_the_work_is_refused(mlflow_server, prefect, tmp_path, monkeypatch):
    from olai.stack.cluster import ClusterRunner

    def refusal(address, kind=OlaiError, **options):
        with ClusterRunner(address=address, client_kwargs=options) as runner, pytest.raises(kind) as raised:
            runner.client  # noqa: B018
        return str(raised.value)

    monkeypatch.setattr("olai.stack.cluster.WAIT_SECONDS", 1)
    with scheduler(tmp_path / "scheduler") as address:
        wait_for(address, workers=0)
        assert "No worker joined" in refusal(address, ServiceDown)
        with worker(tmp_path / "worker", address):
            wait_for(address, workers=1)
            assert "has no MLflow server" in refusal(address)
    assert "There is no answer" in refusal(address, ServiceDown, timeout=1)
    assert "is no address" in refusal("tcp://127.0.0.1:port")
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    assert "cannot use this home's own stores" in refusal(address)


def test_a_lost_scheduler_ends_the_wait_with_a_message(mlflow_server, prefect, tmp_path):
    from olai.stack.cluster import ClusterRunner
    from olai.tasks.step import step

    with ExitStack() as stack:
        with scheduler(tmp_path / "scheduler") as address:
            stack.enter_context(worker(tmp_path / "worker", address, MLFLOW_TRACKING_URI=mlflow_server.url))
            wait_for(address, workers=1)
            runner = stack.enter_context(ClusterRunner(address=address, client_kwargs={"timeout": 3}))
            future = runner.submit(step("sleep")(lambda: time.sleep(600)), {})
        with pytest.raises(ServiceDown, match="scheduler was lost"):
            future.result(timeout=60)
