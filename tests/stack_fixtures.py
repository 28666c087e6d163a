"""A home, a registry, and real Prefect and MLflow servers, shared between tests where that is safe."""

import io
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import uuid
import warnings
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from types import SimpleNamespace
from unittest import mock

import psutil
import pytest

from olai import environment
from olai.cli.main import main
from olai.home import Home
from olai.planning import Job
from olai.recipes.writing import recipe_toml
from olai.schemas.outcome import DatasetReference
from olai.stack import servers
from olai.stack.servers import Launch, Service, using

OUTSIDE_SETTINGS = (
    "MLFLOW_TRACKING_URI",
    "PREFECT_API_URL",
    "PREFECT_API_AUTH_STRING",
    "OLAI_WEBHOOK_URL",
    "OLAI_DASK_SCHEDULER",
)

for _name in OUTSIDE_SETTINGS:  # a developer's own servers are not for tests
    os.environ.pop(_name, None)
# A shell's background jobs have SIGINT ignored, which the commands that tests stop with Ctrl-C would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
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
    from olai.registry.versions import list_models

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


@contextmanager
def connected_to(server, monkeypatch):
    """A Prefect server, for this process and its children. Gives a client."""
    from prefect import get_client
    from prefect.settings import temporary_settings

    monkeypatch.setenv("PREFECT_API_URL", url := f"{server.url}/api")
    monkeypatch.setenv("PREFECT_API_AUTH_STRING", login := servers.prefect_login(server.home))
    with temporary_settings({"api.url": url, "api.auth_string": login}), get_client(sync_client=True) as client:
        yield client


@pytest.fixture
def prefect(prefect_server, monkeypatch):
    """The session's Prefect server. Gives a client."""
    with connected_to(prefect_server, monkeypatch) as client:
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


@pytest.fixture
def bucket(monkeypatch, tmp_path):
    """An S3 server on loopback. No credentials of the machine's are looked for."""
    import boto3
    from moto.server import ThreadedMotoServer
    from s3fs import S3FileSystem

    running = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    running.start()
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    settings = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{running.get_host_and_port()[1]}",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": str(tmp_path / "none"),
        "AWS_SHARED_CREDENTIALS_FILE": str(tmp_path / "none"),
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "no_proxy": "127.0.0.1",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    yield boto3.Session().resource("s3", region_name="us-east-1").create_bucket(Bucket=f"b{uuid.uuid4().hex}")
    S3FileSystem.clear_instance_cache()
    running.stop()


def processes_of(home):
    """The services that were started for this home, and their children."""
    found = psutil.process_iter(["cwd"])
    supervisors = [each for each in found if (each.info["cwd"] or "").startswith(f"{home.locks}{os.sep}")]
    with suppress(psutil.Error):
        return list(
            {process for supervisor in supervisors for process in (supervisor, *supervisor.children(recursive=True))}
        )
    return supervisors


def unique(stem="toy"):
    return f"{stem}-{uuid.uuid4().hex[:6]}"


def toy_job(recipe, variant="tuned", dataset="none"):
    """A job that no plan will take for its own."""
    key, reference = unique("work"), DatasetReference(name=dataset, characters=0)
    return Job(recipe=recipe, variant=variant, dataset=reference, network_key=key, work=key, folder=key)


def register(bundle, name=None, champion=False):
    """Make a version of a toy bundle, with no Prefect and no TensorFlow."""
    from olai.evaluation.evaluate import Evaluation
    from olai.registry import champions, registration, runs

    recipe = bundle.recipe.model_copy(update={"name": name or bundle.recipe.name})
    job = toy_job(recipe, bundle.manifest.variant, bundle.manifest.datasets[-1])
    run_id = runs.open_run(recipe.name, job.variant, job.folder, {}).run_id
    runs.log_text(run_id, runs.RECIPE_FILE, recipe_toml(recipe))
    version = registration.register(job, run_id, bundle, Evaluation({}, [], marked_words=3))
    if champion:
        champions.move_champion(champions.synced_history(recipe.name), "promoted", version.number, "For a test.")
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


def call_olai(*arguments, status=0):
    """As `run_olai`, but in this process, which has made its imports already."""
    ended = finish_olai(*arguments)
    assert ended.status == status, ended.out + ended.err
    return json.loads(ended.out) if "--json" in arguments else ended.out + ended.err


def finish_olai(*arguments):
    """The status and output of a command that is run in this process."""
    out, err, on_sigterm = io.StringIO(), io.StringIO(), signal.getsignal(signal.SIGTERM)
    with (
        mock.patch.multiple(sys, argv=["olai", *map(str, arguments)], stdin=io.StringIO(), stdout=out, stderr=err),
        mock.patch.dict(os.environ),
        warnings.catch_warnings(),
        pytest.raises(SystemExit) as ended,
    ):
        main()
    signal.signal(signal.SIGTERM, on_sigterm)
    return SimpleNamespace(status=ended.value.code, out=out.getvalue(), err=err.getvalue())


@contextmanager
def olai_up(home, *arguments):
    """`olai up` on free ports. Gives its links, later with its `notes`, and checks that it leaves nothing running."""
    ports = ["--mlflow-port", 0, "--prefect-port", 0, "--port", 0]
    with start_olai("up", *ports, *arguments, "--json") as process:
        try:
            yield (links := json.loads(process.stdout.readline()))
        finally:
            process.terminate()
            _, notes = process.communicate(timeout=90)
    links["notes"] = notes
    assert (process.returncode, processes_of(home)) == (0, [])


def eventually(check, seconds=60, pause=0.2):
    """The first true value of `check`."""
    deadline = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < deadline, f"not within {seconds} s"
        time.sleep(pause)
    return found
