"""The local servers: starting one or joining the one that is running, and the addresses of their pages."""

import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Thread
from urllib.parse import urlsplit

import psutil
from filelock import FileLock

from olai import leases
from olai.environment import MLFLOW_PASSWORD, PRIVATE, USER, shared_mlflow_uri, shared_prefect_url
from olai.home import Home
from olai.schemas.errors import OlaiError
from olai.schemas.faults import ServiceDown
from olai.stack.supervisor import GRACE_SECONDS, MARK, POLL_SECONDS, StateFolder, command_line, is_alive
from olai.storage import is_sound, publishing

HOST = "127.0.0.1"
START_SECONDS = 180
MAX_LOG_BYTES = 10_000_000

MLFLOW_PORT, PREFECT_PORT, MODELS_PORT = 5000, 4200, 8000


@dataclass(frozen=True)
class Launch:
    command: list[str]
    environment: Mapping[str, str]


@dataclass(frozen=True)
class Service:
    name: str
    health_path: str | None
    """None for a service that listens on no port."""
    launch: Callable[[Home, int], Launch]


@dataclass(frozen=True)
class RunningService:
    service: Service
    home: Home
    port: int

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}"

    def wait_until_ready(self) -> None:
        folder, deadline = _state_folder(self.service, self.home), time.monotonic() + START_SECONDS
        while not self.is_healthy():
            if folder.failure_file.exists() or not folder.is_supervised or time.monotonic() > deadline:
                log = log_file(self.service, self.home)
                last_line = (log.read_text("utf-8", "replace").strip() or "no output").splitlines()[-1]
                raise ServiceDown(f"The local {self.service.name} server did not start ({last_line}). See {log}.")
            time.sleep(POLL_SECONDS)

    def is_healthy(self) -> bool:
        if self.service.health_path is None:
            return True
        from olai import http  # late, so that a service is started before anything slow is imported

        url = self.url + self.service.health_path  # plain HTTP on loopback, so no proxy and no certificates
        with suppress(*http.REQUEST_ERRORS), http.request("GET", url, trust_env=False, verify=False) as reply:
            return reply.status_code == 200
        return False


def find(service: Service, home: Home) -> RunningService | None:
    folder = _state_folder(service, home)
    return RunningService(service, home, int(folder.port_file.read_text())) if folder.is_supervised else None


@contextmanager
def using(service: Service, home: Home, port: int = 0) -> Iterator[RunningService]:
    """Returns at once, so that the caller can work while the service starts. The last to leave waits for its end.

    `port` is only preferred: a service that is running keeps its own, and a taken port gives way to a free one.
    """
    folder, user = _state_folder(service, home), uuid.uuid4().hex
    with ExitStack() as stack:
        stack.callback(_leave, folder, user)
        with folder.startup_lock:
            stack.enter_context(leases.lease(folder.users, user))
            running = find(service, home) or _start(service, home, free_port(port))
        yield running


def secret(home: Home) -> str:
    """The password of the home's servers. One that is missing or damaged is made anew."""
    with FileLock(home.locks / "secret.lock"):
        file = home.secret_file
        if not (file.exists() and re.fullmatch(rb"[0-9a-f]{48}\s*", file.read_bytes())):
            with publishing(file) as draft:
                draft.touch(mode=0o600)
                draft.write_text(secrets.token_hex(24))
        return file.read_text().strip()


def prefect_login(home: Home) -> str:
    return f"{USER}:{secret(home)}"


def log_file(service: Service, home: Home) -> Path:
    return home.logs / f"{service.name}.log"


def free_port(preferred: int = 0) -> int:
    try:
        with socket.create_server((HOST, preferred)) as probe:
            return int(probe.getsockname()[1])
    except OSError:
        if not preferred:
            raise
        return free_port()


def _state_folder(service: Service, home: Home) -> StateFolder:
    (path := home.locks / service.name).mkdir(exist_ok=True)
    return StateFolder(path)


def _start(service: Service, home: Home, port: int) -> RunningService:
    folder, launch, log = _state_folder(service, home), service.launch(home, port), log_file(service, home)
    for user in leases.expired(folder.users):
        leases.remove(folder.users, user)
    folder.failure_file.unlink(missing_ok=True)
    folder.port_file.write_text(str(port))
    if log.exists() and log.stat().st_size > MAX_LOG_BYTES:
        log.replace(log.with_suffix(".old.log"))
    with log.open("ab") as output:
        supervisor = subprocess.Popen(
            command_line(folder, launch.command),
            env={**launch.environment, "OLAI_HOME": str(home.path), MARK: ""},
            cwd=folder.path,  # away from the user's own tasks.py, .env and prefect.toml
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=os.name == "posix",  # it must outlast Ctrl-C, to record the interruption
        )
    folder.pid_file.write_text(str(supervisor.pid))
    Thread(target=supervisor.wait, daemon=True).start()  # or a long-lived caller would collect zombies
    while not folder.is_supervised and supervisor.poll() is None:
        time.sleep(POLL_SECONDS / 4)
    return RunningService(service, home, port)


def _leave(folder: StateFolder, user: str) -> None:
    leases.remove(folder.users, user)
    deadline = time.monotonic() + 2 * GRACE_SECONDS
    with suppress(psutil.Error, OSError, ValueError):
        supervisor = psutil.Process(int(folder.pid_file.read_text()))
        while is_alive(supervisor) and not leases.held(folder.users) and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS / 4)


def _environment_without(prefix: str) -> dict[str, str]:
    """The user's settings for other servers must not reach this one."""
    return {key: value for key, value in os.environ.items() if not key.startswith(prefix)} | PRIVATE


def _prefect(home: Home, port: int) -> Launch:
    if home.prefect_database.exists() and not is_sound(home.prefect_database):
        advice = "Restore it from a backup. If there is none, delete it and add your schedules again."
        raise OlaiError(f"{home.prefect_database} is damaged. {advice}")
    login = prefect_login(home)
    settings = {
        "PREFECT_HOME": str(home.prefect),
        "PREFECT__SERVER_FINAL": "1",
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home.prefect / "ui"),
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL": "1",
        "PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED": "events,flow_runs",  # after 7 and 90 days
        # A worker runs what this API tells it to, and by default any user or web page may call it.
        "PREFECT_SERVER_API_AUTH_STRING": login,
        "PREFECT_API_AUTH_STRING": login,  # for the server's calls to itself
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": f"http://{HOST}:{port}",
    }
    command = [sys.executable, "-m", "olai.stack.prefect_server", HOST, str(port)]
    return Launch(command, _environment_without("PREFECT_") | settings)


def _mlflow(home: Home, port: int) -> Launch:
    artifacts = ["--default-artifact-root", home.artifacts.as_uri(), "--no-serve-artifacts"]
    listening = ["--host", HOST, "--port", str(port), "--workers", "1", "--uvicorn-opts", "--no-access-log"]
    settings = {
        MLFLOW_PASSWORD: secret(home),
        "MLFLOW_BACKEND_STORE_URI": shared_mlflow_uri() or home.tracking_uri,  # it may hold a password, so no argument
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        # If it finds `docker`, it calls the daemon as it starts, to delete containers that it takes for its own.
        "PATH": os.pathsep.join(folder for folder in os.get_exec_path() if not shutil.which("docker", path=folder)),
    }
    command = [sys.executable, "-m", "mlflow", "server", "--app-name", "olai", *artifacts, *listening]
    return Launch(command, _environment_without("MLFLOW_") | settings)


def _worker(home: Home, port: int) -> Launch:
    return Launch([sys.executable, "-m", "olai", "worker"], os.environ)


def _models(home: Home, port: int) -> Launch:
    return Launch([sys.executable, "-m", "olai", "serve", "--port", str(port)], os.environ)


PREFECT = Service("Prefect", "/api/health", _prefect)
MLFLOW = Service("MLflow", "/health", _mlflow)
WORKER = Service("worker", None, _worker)
MODELS = Service("models", "/health", _models)


def needs_local_mlflow() -> bool:
    """Whether the registry is a database, which has no UI of its own."""
    return (shared_mlflow_uri() or "sqlite").startswith(("sqlite", "postgresql", "mysql", "mssql"))


def with_login(page: str, home: Home) -> str:
    """A link to a local server that also logs the browser in."""
    return urlsplit(page)._replace(query=f"token={secret(home)}").geturl()


def mlflow_page(route: str = "experiments") -> str:
    """Where a browser finds a page of MLflow, now or once `olai up` runs."""
    base = os.environ.get("OLAI_MLFLOW_UI_URL") or _address(shared_mlflow_uri(), MLFLOW, MLFLOW_PORT)
    return f"{base.rstrip('/')}/#/{route}{'&' if '?' in route else '?'}workflowType=machine_learning"


def prefect_page(route: str = "runs") -> str:
    base = os.environ.get("PREFECT_UI_URL") or _address(shared_prefect_url(), PREFECT, PREFECT_PORT)
    return f"{base.rstrip('/').removesuffix('/api')}/{route}"


def _address(shared: str | None, service: Service, usual_port: int) -> str:
    if shared and (parts := urlsplit(shared)).scheme in ("http", "https"):
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
    running = find(service, Home.open())
    return running.url if running else f"http://{HOST}:{usual_port}"
