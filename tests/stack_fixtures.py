"""A home, a registry, and real Prefect and MLflow servers, shared between tests where that is safe."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import psutil
import pytest

from olai.stack import environment, servers
from olai.stack.home import Home
from olai.stack.service import Launch, Service, using

OUTSIDE_SETTINGS = ("MLFLOW_TRACKING_URI", "PREFECT_API_URL", "OLAI_WEBHOOK_URL", "OLAI_DASK_SCHEDULER")

for _name in OUTSIDE_SETTINGS:  # a developer's own servers are not for tests
    os.environ.pop(_name, None)
environment.set_defaults(environment.PRIVATE)
_prefect_home = tempfile.TemporaryDirectory(prefix="olai-tests-")  # Prefect reads this as it is imported
os.environ["PREFECT_HOME"] = _prefect_home.name


@pytest.fixture(scope="session", autouse=True)
def _no_real_home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OLAI_HOME", str(tmp_path_factory.mktemp("stray-home")))
        yield


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    """A migrated MLflow database, to be copied: making one takes seconds."""
    from olai.registry.catalog import list_models

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OLAI_HOME", str(tmp_path_factory.mktemp("empty-home")))
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        list_models()
        return Home.open().database


@pytest.fixture
def home(tmp_path, monkeypatch, empty_store):
    """A home with an empty registry, which this process and its children use."""
    monkeypatch.setenv("OLAI_HOME", str(tmp_path / "home"))
    shutil.copy(empty_store, Home.open().database)
    return Home.open()


@pytest.fixture(scope="session")
def prefect_server(tmp_path_factory):
    with using(servers.PREFECT, Home(tmp_path_factory.mktemp("prefect-home"))) as running:
        running.wait_until_ready()
        yield running


@pytest.fixture
def prefect(prefect_server, monkeypatch):
    """The session's Prefect server, for this process and its children. Gives a client."""
    from prefect import get_client
    from prefect.settings import PREFECT_API_URL, temporary_settings

    monkeypatch.setenv("PREFECT_API_URL", url := f"{prefect_server.url}/api")
    with temporary_settings({PREFECT_API_URL: url}), get_client(sync_client=True) as client:
        yield client


class MlflowServer:
    """An MLflow server that keeps the artifacts itself, as a shared one does."""

    def __init__(self, folder, store):
        self._home, self._stack, self.port = Home(folder), ExitStack(), 0
        shutil.copy(store, self._home.database)

    def start(self):
        running = self._stack.enter_context(using(Service("MLflow", "/health", self._launch), self._home, self.port))
        running.wait_until_ready()
        self.port, self.url = running.port, running.url

    def stop(self):
        self._stack.close()

    @contextmanager
    def away(self):
        self.stop()
        yield
        self.start()

    @staticmethod
    def _launch(home, port):
        store = ["--backend-store-uri", home.tracking_uri, "--artifacts-destination", str(home.artifacts)]
        command = [sys.executable, "-m", "mlflow", "server", *store, "--port", str(port), "--workers", "1"]
        return Launch(command, servers.MLFLOW.launch(home, port).environment)


@pytest.fixture(scope="session")
def shared_mlflow(tmp_path_factory, empty_store):
    server = MlflowServer(tmp_path_factory.mktemp("mlflow-home"), empty_store)
    server.start()
    yield server
    server.stop()


@pytest.fixture
def mlflow_server(home, shared_mlflow, monkeypatch):
    """The session's MLflow server in place of the home's store. Its models stay, so give yours a `unique` name."""
    monkeypatch.setenv("MLFLOW_TRACKING_URI", shared_mlflow.url)
    return shared_mlflow


class _Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.messages.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(self.server.statuses.pop(0) if self.server.statuses else 204)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def webhook(monkeypatch):
    """A server at `OLAI_WEBHOOK_URL`, which keeps its `messages` and answers with `statuses` first."""
    with HTTPServer(("127.0.0.1", 0), _Hook) as server:
        server.messages, server.statuses = [], []
        monkeypatch.setenv("OLAI_WEBHOOK_URL", f"http://127.0.0.1:{server.server_port}/s3cret")
        Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()


def processes_of(home):
    """The services that were started for this home, and their children."""
    found = psutil.process_iter(["cwd"])
    keepers = [each for each in found if (each.info["cwd"] or "").startswith(f"{home.locks}{os.sep}")]
    with suppress(psutil.Error):
        return list({process for keeper in keepers for process in (keeper, *keeper.children(recursive=True))})
    return keepers


def unique(stem="toy"):
    return f"{stem}-{uuid.uuid4().hex[:6]}"


def register(bundle, name=None, champion=False):
    """Make a version of a bundle, with no Prefect and no TensorFlow."""
    from olai.registry import ledger, runs, versions
    from olai.registry.pyfunc import store_model

    name, work = name or bundle.manifest.recipe.name, unique("work")
    run = runs.open_run(name, bundle.manifest.variant, work, {})
    store_model(run.run_id, bundle)
    versions.ensure_model(name)
    tags = {"variant": bundle.manifest.variant, "dataset": bundle.manifest.datasets[-1]}
    version = versions.register(name, run.run_id, work, tags)
    runs.close_run(run.run_id)
    if champion:
        ledger.move_champion(ledger.settled_history(name), "promoted", version.number, "For a test.")
    return version


def start_olai(*arguments, **options):
    command = [sys.executable, "-P", "-m", "olai", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, encoding="utf-8", **options)


def run_olai(*arguments, status=0, **options):
    """Run the real command. With `--json`, gives its object; otherwise its stdout and stderr."""
    with start_olai(*arguments, **options) as process:
        try:
            out, err = process.communicate(timeout=300)
        finally:
            process.kill()
    assert process.returncode == status, out + err
    assert "Traceback" not in err
    return json.loads(out) if "--json" in arguments else out + err


@contextmanager
def olai_up(home):
    """`olai up` on free ports. Gives its links, and checks that it leaves nothing running."""
    with start_olai("up", "--mlflow-port", 0, "--prefect-port", 0, "--port", 0, "--json") as process:
        try:
            yield json.loads(process.stdout.readline())
        finally:
            process.terminate()
            process.wait(90)
    assert (process.returncode, processes_of(home)) == (0, [])


def eventually(check, seconds=60, pause=0.2):
    """The first true value of `check`."""
    deadline = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < deadline, f"not within {seconds} s"
        time.sleep(pause)
    return found
