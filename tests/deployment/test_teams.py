"""MLflow as teams run it: with users, on S3, behind a proxy, and shared by several homes."""

import json
import os
import shutil
import sys
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import httpx
import pytest

import olai
from olai.home import Home
from olai.registry import locks, runs
from olai.registry.connection import connect
from olai.registry.locks import RegistryLock
from olai.schemas.errors import AccessDenied, OlaiError
from olai.stack.servers import Launch, Service, using
from tests.project import Project
from tests.stack_fixtures import call_olai, olai_up, register, start_olai, unique
from tests.toys import toy_bundle

pytestmark = pytest.mark.slow

PASSWORD = "a-long-enough-password"
USERS = """[mlflow]
default_permission = READ
database_uri = sqlite:///{folder}/users.db
admin_username = admin
admin_password = {password}
authorization_function = mlflow.server.auth:authenticate_request_basic_auth
auth_cache_ttl_seconds = 600
"""


@pytest.fixture
def project(home, prefect, tmp_path):
    return Project.create(tmp_path / "project")


@pytest.fixture
def mlflow_with_users(tmp_path, empty_store, monkeypatch):
    def launch(home, port):
        (config := home.path / "users.ini").write_text(USERS.format(folder=home.path, password=PASSWORD))
        store = ["--backend-store-uri", home.tracking_uri, "--artifacts-destination", str(home.artifacts)]
        options = ["--app-name", "basic-auth", "--port", str(port), "--workers", "1"]
        settings = {"MLFLOW_AUTH_CONFIG_PATH": str(config), "MLFLOW_FLASK_SERVER_SECRET_KEY": PASSWORD}
        settings |= {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "PATH": ""}
        return Launch([sys.executable, "-m", "mlflow", "server", *store, *options], os.environ | settings)

    (folder := tmp_path / "server").mkdir()
    shutil.copy(empty_store, Home(folder).database)
    with using(Service("MLflow", "/health", launch), Home(folder)) as running:
        running.wait_until_ready()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", running.url)
        yield running.url


def test_two_users_train_their_own_models_and_share_one_by_a_grant(project, mlflow_with_users, tmp_path, monkeypatch):
    from mlflow.server.auth.client import AuthServiceClient

    def become(user, password=PASSWORD):
        monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", user)
        monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", password)
        monkeypatch.setenv("OLAI_HOME", str(tmp_path / user))

    become("admin")
    users, other = AuthServiceClient(mlflow_with_users), unique()
    for user in ("first", "second"):
        users.create_user(user, PASSWORD)
    become("first", "wrong")
    assert "MLFLOW_TRACKING_PASSWORD" in call_olai("models", status=2)
    for user, name in (("first", project.name), ("second", other)):
        become(user)
        assert olai.run(project.recipe, name=name, variants="tuned").champion == 1
    with pytest.raises(AccessDenied, match=r"Permission denied.*grant you EDIT"):
        olai.run(project.recipe)

    become("first")
    users.grant_user_permission("second", "experiment", runs.experiment_id(project.name), "EDIT")
    users.grant_user_permission("second", "registered_model", project.name, "EDIT")
    become("second")
    project.add_text()
    outcome = olai.run(project.recipe)
    assert (outcome.failures, outcome.champion) == ({}, 3)
    register(toy_bundle(tmp_path / "spare", olai.load_recipe(project.recipe)))
    assert "only their owners" in call_olai("gc", "--older-than", 0, "--yes")
    assert [version.number for version in project.versions()] == [1, 2, 3, 4]
    assert olai.rollback(project.name).champion == 1


def test_a_model_is_trained_into_an_artifact_root_on_s3(project, home, bucket, monkeypatch):
    """In the home's own registry. On the shared one, a later test's gc would look for the bucket at Amazon."""
    with connect() as client:
        client.create_experiment(project.name, f"s3://{bucket.name}/models")
    with monkeypatch.context() as patch, pytest.raises(OlaiError, match=r"boto3.*`remote` extra"):
        patch.setitem(sys.modules, "boto3", None)
        olai.run(project.recipe)
    assert olai.run(project.recipe, variants="tuned").champion == 1
    assert [each.key for each in bucket.objects.all() if each.key.endswith("/network.safetensors")]
    shutil.rmtree(home.bundles)
    assert olai.load(project.name).generate("oak")
    shutil.rmtree(home.bundles)
    bucket.objects.all().delete()
    bucket.delete()
    assert "NoSuchBucket" in call_olai("generate", project.name, status=2)


@contextmanager
def proxy(target, refusal):
    """`refusal` gives the status and text with which to answer a path, or None to pass the request on."""

    class Handler(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if not (answer := refusal(self.command, self.path)):
                reply = client.request(self.command, self.path, content=body, headers=dict(self.headers))
                answer = reply.status_code, reply.content
            self.send_response(answer[0])
            self.send_header("Content-Length", str(len(answer[1])))
            self.end_headers()
            self.wfile.write(answer[1])

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = forward  # noqa: N815

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server, httpx.Client(base_url=target, timeout=60) as client:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_proxy_that_refuses_checkpoints_ends_no_training(project, mlflow_server, monkeypatch):
    def refusal(method, path):
        return (413, b"<h1>Too Large</h1>") if method == "PUT" and "checkpoint" in path else None

    with proxy(mlflow_server.url, refusal) as url:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", url)
        shown = call_olai("run", project.recipe, "--variant", "tuned")
    assert (shown.count("refused a file as too large"), "is now the champion" in shown) == (1, True)


def test_a_servers_own_reason_is_shown(mlflow_server, monkeypatch):
    with httpx.Client(base_url=mlflow_server.url) as client:
        own = client.get("/api/2.0/mlflow/registered-models/search", headers={"Host": "mlflow.example.test"})
    with proxy(mlflow_server.url, lambda *_: (own.status_code, own.content)) as url:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", url)
        assert "refused access: Invalid Host header" in call_olai("models", status=2)


def test_two_homes_on_one_registry_do_the_work_once(project, mlflow_server, tmp_path):
    def start(home):
        return start_olai("run", project.recipe, "--json", env=os.environ | {"OLAI_HOME": str(tmp_path / home)})

    with start("one") as one, start("other") as other:
        outcomes = [json.loads(process.communicate(timeout=300)[0]) for process in (one, other)]
    assert sorted(outcome["skipped"] for outcome in outcomes) == [False, True]
    assert [version.variant for version in project.versions()] == ["tuned", "mixed"]


def test_a_living_homes_lock_is_waited_for_and_a_dead_ones_is_not(mlflow_server, tmp_path, monkeypatch):
    def lock_of(home):
        monkeypatch.setenv("OLAI_HOME", str(tmp_path / home))
        return RegistryLock(name)

    def give_up_in_time():
        if time.monotonic() > deadline:
            raise TimeoutError

    monkeypatch.setattr(locks, "HEARTBEAT_SECONDS", 0.1)
    monkeypatch.setattr(locks, "MAX_SILENCE_SECONDS", 3)
    name = unique()
    lock_of("dead").acquire(pytest.fail)
    lock_of("dead").acquire(pytest.fail)  # its own next run does not wait
    (living := lock_of("living")).acquire(lambda: None)
    with living.held(), pytest.raises(TimeoutError):
        deadline = time.monotonic() + 6
        lock_of("third").acquire(give_up_in_time)
    lock_of("third").acquire(pytest.fail)


def test_up_shows_a_registry_that_is_named_by_a_relative_path(project, home, empty_store, monkeypatch):
    monkeypatch.chdir(project.folder)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///mlflow.db")
    shutil.copy(empty_store, Path("mlflow.db"))
    project.add_weak_champion(home)
    with olai_up(home) as links, httpx.Client(follow_redirects=True, timeout=60) as browser:
        assert browser.post(f"{links['playground']}/v1/completions", json={"model": project.name}).is_success
        listed = browser.get(browser.get(links["mlflow"]).url.join("/api/2.0/mlflow/registered-models/search"))
        assert [model["name"] for model in listed.json()["registered_models"]] == [project.name]
    assert not list(home.locks.rglob("*.db"))
