import os
import select
import shutil
import socket
from contextlib import ExitStack
from unittest import mock

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from olai.stack import servers
from tests.faults.checks import stalled_run
from tests.project import Project
from tests.stack_fixtures import olai_up

PATIENCE_MS = 60_000


@pytest.fixture
def unwanted(tmp_path, monkeypatch):
    """Settings for a proxy that is down, and for a Docker daemon that nothing should call."""
    (docker := tmp_path / "bin" / "docker").parent.mkdir()
    docker.touch(0o755)
    monkeypatch.setenv("PATH", str(docker.parent), prepend=os.pathsep)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        daemon = f"tcp://127.0.0.1:{listener.getsockname()[1]}"
        yield {"DOCKER_HOST": daemon, "ALL_PROXY": "socks5://127.0.0.1:1", "no_proxy": "fd00::/8,[::1]"}
        is_called = select.select([listener], [], [], 0)[0]
        assert not is_called, listener.accept()[0].recv(200)


def assert_mlflow_needs_the_secret(link):
    search, create = (f"/api/2.0/mlflow/registered-models/{action}" for action in ("search", "create"))
    with httpx.Client(base_url=httpx.URL(link).join("/"), timeout=60) as client:
        for path in ("/", "/?token=wrong", search, create, "/graphql", "/get-artifact", "/v1/traces", "/a/../health/"):
            for login in (None, ("olai", "wrong"), ("olai", "")):
                assert {client.request(method, path, auth=login).status_code for method in ("GET", "POST")} == {401}
        login = ("olai", httpx.URL(link).params["token"])
        for other_page in ({"Sec-Fetch-Site": "same-site"}, {"Origin": "http://127.0.0.1:1"}):
            assert client.post(create, json={"name": "a"}, auth=login, headers=other_page).status_code == 403
        assert len(client.get(search, auth=login).json()["registered_models"]) == 1


@pytest.mark.slow
def test_the_links_that_up_prints_let_only_the_owner_see_the_run(home, tmp_path, unwanted):
    project = Project.create(tmp_path / "project")
    with ExitStack() as stack:
        ports = [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(2)]
        with mock.patch.dict(os.environ, unwanted):
            run = stack.enter_context(stalled_run(project, "olai.tasks.parent_run:post_summary", "after"))
            links = stack.enter_context(olai_up(home, "--prefect-port", ports[0], "--mlflow-port", ports[1]))
        run.stdin.close()
        assert run.wait(120) == 0
        playwright = stack.enter_context(sync_playwright())
        assert_mlflow_needs_the_secret(links["mlflow"])
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()

        def shown(locator):
            expect(locator.first).to_be_visible(timeout=PATIENCE_MS)
            return locator.first

        page.goto(links["mlflow"])
        shown(page.get_by_role("link", name="mixed", exact=True))
        shown(page.get_by_role("link", name="tuned", exact=True)).click()
        shown(page.get_by_role("tab", name="Model metrics")).click()
        shown(page.get_by_text("curve/train_loss"))

        page.goto(links["prefect"])
        shown(page.get_by_role("link", name=project.name)).click()
        shown(page.locator("canvas"))
        shown(page.get_by_text(f"{project.name}/1 is tuned"))
        assert servers.secret(home) not in page.url
    notes = " ".join(links["notes"].split())
    assert f"not {ports[0]}: a command that is still running" in notes and f"not {ports[1]}: that is taken" in notes
    assert not any(servers.secret(home) in log.read_text() for log in home.logs.iterdir())
