"""Starting a local service, or joining the one that another command has started for this home."""

import json
import os
import socket
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from threading import Thread

import psutil

from olai.schemas.faults import ServiceDown
from olai.stack import claims
from olai.stack.home import Home
from olai.stack.keeper import GRACE_SECONDS, POLL_SECONDS, Post, is_alive

HOST = "127.0.0.1"
START_SECONDS = 180
MAX_LOG_BYTES = 10_000_000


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
class Running:
    service: Service
    home: Home
    port: int

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}"

    def wait_until_ready(self) -> None:
        post, deadline = _post(self.service, self.home), time.monotonic() + START_SECONDS
        while not self.answers():
            if post.failure_file.exists() or not post.is_kept or time.monotonic() > deadline:
                log = log_file(self.service, self.home)
                last_line = (log.read_text("utf-8", "replace").strip() or "no output").splitlines()[-1]
                raise ServiceDown(f"The local {self.service.name} server did not start ({last_line}). See {log}.")
            time.sleep(POLL_SECONDS)

    def answers(self) -> bool:
        if self.service.health_path is None:
            return True
        with suppress(OSError, HTTPException), closing(HTTPConnection(HOST, self.port, timeout=5)) as connection:
            connection.request("GET", self.service.health_path)
            return connection.getresponse().status == 200
        return False


def find(service: Service, home: Home) -> Running | None:
    post = _post(service, home)
    return Running(service, home, int(post.port_file.read_text())) if post.is_kept else None


@contextmanager
def using(service: Service, home: Home, port: int = 0) -> Iterator[Running]:
    """Returns at once, so that the caller can work while the service starts. The last to leave waits for its end.

    `port` is a wish: a service that is running keeps its own, and a taken port gives way to a free one.
    """
    post, user = _post(service, home), uuid.uuid4().hex
    with ExitStack() as stack:
        stack.callback(_leave, post, user)
        with post.door:
            stack.enter_context(claims.claim(post.users, user))
            running = find(service, home) or _start(service, home, free_port(port))
        yield running


def log_file(service: Service, home: Home) -> Path:
    return home.logs / f"{service.name}.log"


def free_port(wish: int = 0) -> int:
    try:
        with socket.create_server((HOST, wish)) as probe:
            return int(probe.getsockname()[1])
    except OSError:
        if not wish:
            raise
        return free_port()


def _post(service: Service, home: Home) -> Post:
    (folder := home.locks / service.name).mkdir(exist_ok=True)
    return Post(folder)


def _start(service: Service, home: Home, port: int) -> Running:
    post, launch, log = _post(service, home), service.launch(home, port), log_file(service, home)
    for user in claims.abandoned(post.users):
        claims.forget(post.users, user)
    post.failure_file.unlink(missing_ok=True)
    post.port_file.write_text(str(port))
    if log.exists() and log.stat().st_size > MAX_LOG_BYTES:
        log.replace(log.with_suffix(".old.log"))
    with log.open("ab") as output:
        keeper = subprocess.Popen(
            [sys.executable, "-m", "olai.stack.keeper", str(post.path), json.dumps(launch.command)],
            env={**launch.environment, "OLAI_HOME": str(home.path)},
            cwd=post.path,  # away from the user's own tasks.py, .env and prefect.toml
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=os.name == "posix",  # it must outlast Ctrl-C, to record the interruption
        )
    post.pid_file.write_text(str(keeper.pid))
    Thread(target=keeper.wait, daemon=True).start()  # or a long-lived caller would collect zombies
    while not post.is_kept and keeper.poll() is None:
        time.sleep(POLL_SECONDS / 4)
    return Running(service, home, port)


def _leave(post: Post, user: str) -> None:
    claims.forget(post.users, user)
    deadline = time.monotonic() + 2 * GRACE_SECONDS
    with suppress(psutil.Error, OSError, ValueError):
        keeper = psutil.Process(int(post.pid_file.read_text()))
        while is_alive(keeper) and not claims.living(post.users) and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS / 4)
