import subprocess
import time
from contextlib import contextmanager

import httpx
import psutil
import pytest

from olai.recipes.writing import recipe_toml
from tests.deployment.composing import SECRETS, Stack
from tests.stack_fixtures import eventually, run_olai, start_olai
from tests.toys import toy_lines, toy_recipe

pytestmark = pytest.mark.slow

AWAY_SECONDS = 30
LOGIN = ("olai", SECRETS["PREFECT_PASSWORD"])


@pytest.fixture(scope="module")
def stack():
    stack = Stack()
    try:
        stack.up()
        yield stack
    finally:
        stack.down()


@pytest.fixture(scope="module")
def olai(stack):
    return lambda *arguments, **options: run_olai(*arguments, "--json", **stack.within("worker"), **options)


@pytest.fixture(scope="module")
def first_run(stack, olai):
    (stack.workspace / "toy.toml").write_text(recipe_toml(toy_recipe(stack.workspace)), "utf-8")
    return olai("run", "toy.toml")


def get(url, **options):
    return httpx.get(url, trust_env=False, timeout=30, **options)


def served(stack):
    """The version that answers for the model."""
    key, request = {"Authorization": f"Bearer {SECRETS['OLAI_API_KEY']}"}, {"model": "toy", "max_tokens": 8}
    reply = httpx.post(f"{stack.url('models')}/v1/completions", json=request, headers=key, trust_env=False, timeout=30)
    return int(reply.json()["model"].removeprefix("toy/")) if reply.is_success else None


def flow_runs(stack, **wanted):
    url = f"{stack.url('prefect')}/api/flow_runs/filter"
    return httpx.post(url, json={"flow_runs": wanted}, auth=LOGIN, trust_env=False, timeout=30).json()


@contextmanager
def scheduled(olai, cron):
    assert olai("schedule", "add", "toy.toml", "--cron", cron)["worker"]
    yield
    olai("schedule", "remove", "toy")


def test_the_services_answer_to_their_names_and_ask_for_their_secrets(stack):
    api = f"{stack.url('mlflow')}/api/2.0/mlflow/registered-models/search"
    login, behind_a_proxy = ("olai", SECRETS["MLFLOW_PASSWORD"]), {"Host": "ml.test", "Origin": "https://ml.test"}
    for headers in ({"Host": "mlflow:5000"}, behind_a_proxy):
        assert [get(api, headers=headers, auth=each).status_code for each in (None, LOGIN, login)] == [401, 401, 200]
    search = {"url": f"{stack.url('mlflow')}/ajax-api/2.0/mlflow/experiments/search", "json": {"max_results": 1}}
    for origin, status in (("https://ml.test", 200), ("https://elsewhere.test", 403)):
        reply = httpx.post(**search, headers=behind_a_proxy | {"Origin": origin}, auth=login, trust_env=False)
        assert reply.status_code == status
    assert get(f"{stack.url('prefect')}/api/admin/version").status_code == 401
    assert get(f"{stack.url('prefect')}/api/admin/version", auth=LOGIN).status_code == 200
    assert get(f"{stack.url('prefect')}/", follow_redirects=True).status_code == 200
    assert get(f"{stack.url('models')}/v1/models").status_code == 401
    heads = [psutil.Process(process.pid) for process in stack.processes.values()]
    sockets = [found for head in heads for each in (head, *head.children(True)) for found in each.net_connections()]
    listening = {(found.laddr.ip, str(found.laddr.port)) for found in sockets if found.status == psutil.CONN_LISTEN}
    assert listening == {("127.0.0.1", port) for port in stack.ports.values()}


def test_run_promote_roll_back_and_serve(stack, olai, first_run):
    assert ([variant["version"] for variant in first_run["variants"]], first_run["champion"]) == ([1, 2], 2)
    eventually(lambda: served(stack) == 2)
    assert olai("promote", "toy/1", "--force")["promoted"]
    eventually(lambda: served(stack) == 1)
    assert olai("rollback", "toy")["champion"] == 2
    eventually(lambda: served(stack) == 2)
    assert list(stack.root.glob("var/lib/mlflow/**/MLmodel"))
    assert not list(stack.root.rglob("*.db"))


def test_a_schedule_serves_a_new_champion_once_text_is_added(stack, olai, first_run):
    with scheduled(olai, "* * * * *"):
        with (stack.workspace / "toy.txt").open("a", encoding="utf-8") as source:
            source.write("\n".join(toy_lines(200, seed=1)) + "\n")
        eventually(lambda: (served(stack) or 0) > 2, seconds=240, pause=1)
        eventually(lambda: flow_runs(stack, deployment_id={"is_null_": False}, state={"type": {"any_": ["COMPLETED"]}}))


def test_nothing_is_lost_while_postgresql_is_away(stack, olai, first_run):
    before = olai("models", "toy")
    eventually(lambda: served(stack) == before["champion"])
    command = ["run", "toy.toml", "--variant", "tuned", "--set", "training.steps=300", "--json"]
    with start_olai(*command, **stack.within("worker")) as interrupted:
        eventually(lambda: list(stack.root.glob("var/lib/olai/work/*/checkpoint.safetensors")), 180, pause=0.02)
        stack.stop("postgres")
        back = time.monotonic() + AWAY_SECONDS
        while time.monotonic() < back:
            assert served(stack) == before["champion"]
            time.sleep(1)
        assert not stack.is_healthy("mlflow") and not stack.is_healthy("prefect")
        stack.start("postgres")
        output = interrupted.communicate(timeout=180)
    assert interrupted.returncode == 0, output
    assert "Trying again" in output[1]
    stack.wait_until_healthy(*stack.services)
    after = olai("models", "toy")
    assert len(after["versions"]) == len(before["versions"]) + 1
    eventually(lambda: served(stack) == after["champion"])
    with scheduled(olai, "0 3 1 1 *"):
        trigger = ["prefect", "deployment", "run", "olai-retrain/toy", "--tag", "after"]
        subprocess.run(trigger, check=True, capture_output=True, **stack.within("worker"))
        eventually(lambda: flow_runs(stack, tags={"all_": ["after"]}, state={"type": {"any_": ["COMPLETED"]}}), 180, 1)
    assert {file.name for file in stack.workspace.iterdir()} == {"toy.toml", "toy.txt"}  # it is mounted read-only
    assert not any(secret in stack.log(name) for name in stack.services for secret in SECRETS.values())
