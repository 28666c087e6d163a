import os
import shlex
import subprocess
import sys
import time

import pytest

from olai.home import Home
from olai.stack import servers
from olai.stack.servers import using
from tests.faults.checks import TRAINING, assert_finished, assert_next_run_finishes, stalled_run
from tests.stack_fixtures import run_olai

pytestmark = pytest.mark.slow

OUTAGE_SECONDS = 30


def test_a_run_outlasts_mlflow_being_away(project, home, prefect, mlflow_server):
    project.add_weak_champion(home)
    with stalled_run(project, *TRAINING) as process:
        with mlflow_server.away():
            process.stdin.close()
            assert "is not answering" in run_olai("run", project.recipe, status=1)
            time.sleep(OUTAGE_SECONDS)
        assert process.wait(200) == 0, process.stderr.read()
    assert_finished(project)


def test_a_run_outlasts_prefect_being_away(project, home, tmp_path, monkeypatch):
    project.add_weak_champion(home)
    (elsewhere := Home(tmp_path / "prefect")).path.mkdir()
    first = using(servers.PREFECT, elsewhere)
    (server := first.__enter__()).wait_until_ready()
    monkeypatch.setenv("PREFECT_API_URL", f"{server.url}/api")
    with stalled_run(project, *TRAINING) as process:
        first.__exit__(None, None, None)
        process.stdin.close()
        time.sleep(OUTAGE_SECONDS)
        with using(servers.PREFECT, elsewhere, server.port):
            assert process.wait(200) == 0, process.stderr.read()
            assert_next_run_finishes(project)
    assert "Check PREFECT_API_URL" in run_olai("run", project.recipe, status=1)


# In a mount namespace of its own: the home on a small disk, which is filled but for some room, and then freed.
ON_A_SMALL_DISK = """
set -e
cp -a "$OLAI_HOME" saved
mount -t tmpfs -o size=64m none "$OLAI_HOME"
cp -a saved/. "$OLAI_HOME"
free=$(df -k --output=avail "$OLAI_HOME" | tail -1)
head -c $(( (free - {room_kilobytes}) * 1024 )) /dev/zero > "$OLAI_HOME/filler"
{olai} run recipe.toml 2> failure.txt || echo $? > status.txt
{olai} generate {name}
rm "$OLAI_HOME/filler"
{olai} run recipe.toml
rm -r saved && cp -a "$OLAI_HOME" saved && umount "$OLAI_HOME" && cp -a saved/. "$OLAI_HOME"
"""


@pytest.mark.parametrize("room_kilobytes", [0, 400])
def test_a_full_disk_fails_with_a_message_and_loses_nothing(project, home, prefect, room_kilobytes):
    if sys.platform != "linux" or subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("no mount namespace for a small disk")
    project.add_weak_champion(home)
    script = ON_A_SMALL_DISK.format(
        olai=f"{shlex.quote(sys.executable)} -m olai", name=project.name, room_kilobytes=room_kilobytes
    )
    done = subprocess.run(["unshare", "-rm", "sh", "-c", script], cwd=project.folder, capture_output=True, text=True)
    failure = (project.folder / "failure.txt").read_text()
    assert done.returncode == 0, done.stderr + failure
    assert (project.folder / "status.txt").read_text() == "1\n", failure
    assert "Traceback" not in failure
    assert os.strerror(28) in failure or "disk is full" in failure
    assert_finished(project)
