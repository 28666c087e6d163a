import os
import socket
import subprocess
import sys

import httpx
import psutil
import pytest

from olai.home import Home
from olai.schemas.faults import ServiceDown
from olai.stack.servers import Launch, Service, find, using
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
