import os
import socket
import subprocess
import sys

import httpx
import psutil
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from olai.home import Home
from olai.schemas.faults import ServiceDown
from olai.stack.servers import Launch, Service, find, using
from olai.stack.supervisor import is_alive
from tests.stack_fixtures import eventually, processes_of

HOLDER = """
import time
from olai.home import Home
from olai.stack.servers import using
from tests.stack.test_servers import FILES
with using(FILES, Home.open()) as running:
    running.wait_until_ready()
    print(flush=True)
    time.sleep(60)
"""


def _files(home, port):
    return Launch([sys.executable, "-m", "http.server", "--bind", "127.0.0.1", str(port)], os.environ)


FILES = Service("files", "/", _files)


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("OLAI_HOME", str(tmp_path))
    return Home.open()


def test_commands_share_a_service_and_the_last_one_stops_it(home):
    first = using(FILES, home)
    port = first.__enter__().port
    with using(FILES, home) as second:
        first.__exit__(None, None, None)
        second.wait_until_ready()
        assert second.port == port
    assert find(FILES, home) is None
    assert processes_of(home) == []


def test_a_service_stops_when_its_only_user_is_killed(home, request):
    with subprocess.Popen([sys.executable, "-c", HOLDER], stdout=subprocess.PIPE, cwd=request.config.rootpath) as user:
        user.stdout.readline()
        assert find(FILES, home)
        user.kill()
    eventually(lambda: not processes_of(home), seconds=20)


def test_a_service_that_dies_is_started_again_at_the_same_address(home):
    with using(FILES, home) as running:
        running.wait_until_ready()
        (server,) = [process for process in processes_of(home) if process.cmdline()[2] == "http.server"]
        server.kill()
        eventually(lambda: not psutil.pid_exists(server.pid))
        eventually(running.is_healthy, seconds=20)


@pytest.mark.parametrize("with_standby", [False, True])
def test_a_killed_supervisor_leaves_no_orphan(home, with_standby):
    with using(FILES, home) as running:
        running.wait_until_ready()
        named = {process.cmdline()[-1]: process for process in processes_of(home)}
        server, standby = named.pop(str(running.port)), named.pop("standby")
        for process in [standby] * with_standby + list(named.values()):
            process.kill()
        if not with_standby:  # it takes over
            eventually(lambda: not is_alive(server) and running.is_healthy(), seconds=20)
    if with_standby:  # the next command clears up
        eventually(lambda: not find(FILES, home))
        with using(FILES, home) as again:
            again.wait_until_ready()
    assert (is_alive(server), processes_of(home)) == (False, [])


def test_a_taken_port_gives_way_to_a_free_one(home):
    with socket.create_server(("127.0.0.1", 0)) as taken, using(FILES, home, taken.getsockname()[1]) as running:
        running.wait_until_ready()
        assert running.port != taken.getsockname()[1]


def test_a_service_that_cannot_start_gives_its_last_words(home):
    broken = Service("broken", "/", lambda *_: Launch([sys.executable, "-c", "exit('no database')"], os.environ))
    with pytest.raises(ServiceDown, match=r"did not start \(no database\)"), using(broken, home) as running:
        running.wait_until_ready()


def test_other_sites_pages_cannot_call_the_local_prefect_api(prefect_server):
    def allowed(origin):
        asking = {"Origin": origin, "Access-Control-Request-Method": "POST"}
        return httpx.options(f"{prefect_server.url}/api/deployments/", headers=asking).is_success

    assert allowed(prefect_server.url)
    assert not allowed("http://127.0.0.1:1")


def test_without_the_secret_prefect_gives_and_takes_nothing(prefect_server, prefect):
    with httpx.Client(base_url=f"{prefect_server.url}/api", auth=("olai", "wrong")) as stranger:
        routes = prefect.request("GET", "/openapi.json").json()["paths"]
        answered = {
            path for path in routes for method in routes[path] if stranger.request(method, path).status_code != 401
        }
        assert (len(routes) > 100, answered) == (True, {"/health", "/ready"})
        assert stranger.get("/admin/version", auth=None).status_code == 401
    streams = (
        "events/in",
        "events/out",
        "logs/out",
        "task_runs/subscriptions/scheduled",
        "work_pools/a/workers/connect",
    )
    for path in streams:
        with connect(f"ws://127.0.0.1:{prefect_server.port}/api/{path}", subprotocols=["prefect"]) as stream:
            stream.send('{"type": "auth", "token": "olai:wrong"}')
            with pytest.raises(ConnectionClosed):
                while True:
                    assert "auth_failure" in stream.recv(timeout=30)
