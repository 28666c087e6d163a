import os
import shlex
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

import olai
from olai.home import Home
from olai.stack import servers
from olai.stack.servers import using
from tests.faults.checks import TRAINING, assert_finished, assert_next_run_finishes, stalled_run
from tests.stack_fixtures import call_olai, connected_to, register
from tests.toys import toy_bundle

pytestmark = pytest.mark.slow

OUTAGE_SECONDS = 30


@contextmanager
def paused(process):
    """While a server starts, so that the run meets an outage of the same length on a slow machine."""
    process.send_signal(signal.SIGSTOP)
    yield
    process.send_signal(signal.SIGCONT)


def test_a_run_outlasts_mlflow_being_away(project, home, prefect, mlflow_server):
    project.add_weak_champion(home)
    with stalled_run(project, *TRAINING) as process:
        mlflow_server.stop()
        try:
            assert "is not answering" in call_olai("run", project.recipe, status=1)
            process.stdin.close()
            time.sleep(OUTAGE_SECONDS)
        finally:
            with paused(process):
                mlflow_server.start()
        assert process.wait(200) == 0, process.stderr.read()
    assert_finished(project)


def test_a_run_outlasts_prefect_being_away(project, home, tmp_path, monkeypatch):
    project.add_weak_champion(home)
    (elsewhere := Home(tmp_path / "prefect")).path.mkdir()
    first = using(servers.PREFECT, elsewhere)
    (server := first.__enter__()).wait_until_ready()
    with connected_to(server, monkeypatch), stalled_run(project, *TRAINING) as process:
        first.__exit__(None, None, None)
        process.stdin.close()
        time.sleep(OUTAGE_SECONDS)
        with using(servers.PREFECT, elsewhere, server.port) as again:
            with paused(process):
                again.wait_until_ready()
            assert process.wait(200) == 0, process.stderr.read()
            assert_next_run_finishes(project)
    assert "Check PREFECT_API_URL" in call_olai("run", project.recipe, status=1)


# In a mount namespace of its own: the home on a small disk, which is filled but for some room, and then copied back.
ON_A_SMALL_DISK = """
set -e
cp -a "$OLAI_HOME" saved
mount -t tmpfs -o size=64m none "$OLAI_HOME"
cp -a saved/. "$OLAI_HOME"
free=$(df -k --output=avail "$OLAI_HOME" | tail -1)
head -c $(( (free - {room_kilobytes}) * 1024 )) /dev/zero > "$OLAI_HOME/filler"
olai() {{ {python} -m olai "$@"; }}
{commands}
rm -r saved && cp -a "$OLAI_HOME" saved && umount "$OLAI_HOME"
rm -r "$OLAI_HOME/mlflow/artifacts" && cp -a saved/. "$OLAI_HOME"  # over the database, which the test has open
"""
FAILS_AND_GOES_ON = """
olai run recipe.toml 2> failure.txt || echo $? > status.txt
olai generate {name}
rm "$OLAI_HOME/filler"
olai run recipe.toml
"""
COLLECTS = 'olai gc --older-than 0 --yes && rm "$OLAI_HOME/filler"'
# The disk is then mounted at another place, read-only, and hidden at its own.
READS_ONLY = """
mkdir elsewhere && mount --bind "$OLAI_HOME" elsewhere && mount -o remount,ro,bind elsewhere
mount -t tmpfs none "$OLAI_HOME"
(
  export OLAI_HOME=elsewhere
  olai models {name}
  olai generate {name}
  olai export {name} export --no-keras
)
umount "$OLAI_HOME"
"""


def on_a_small_disk(project, commands, room_kilobytes=0):
    if sys.platform != "linux" or subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("no mount namespace for a small disk")
    script = ON_A_SMALL_DISK.format(
        python=shlex.quote(sys.executable), commands=commands.format(name=project.name), room_kilobytes=room_kilobytes
    )
    return subprocess.run(["unshare", "-rm", "sh", "-c", script], cwd=project.folder, capture_output=True, text=True)


@pytest.mark.parametrize("room_kilobytes", [0, 400])
def test_a_full_disk_fails_with_a_message_and_loses_nothing(project, home, prefect, room_kilobytes):
    project.add_weak_champion(home)
    done = on_a_small_disk(project, FAILS_AND_GOES_ON, room_kilobytes)
    failure = (project.folder / "failure.txt").read_text()
    assert done.returncode == 0, done.stderr + failure
    assert (project.folder / "status.txt").read_text() == "1\n", failure
    assert "Traceback" not in failure and "`olai gc`" in failure.splitlines()[-1]
    assert os.strerror(28) in failure or "disk is full" in failure
    assert_finished(project)


def test_gc_frees_a_full_disk_on_which_only_versions_can_go(project, home):
    project.add_weak_champion(home)
    for _ in range(2):
        register(toy_bundle(home.path, olai.load_recipe(project.recipe), "mixed"))
    done = on_a_small_disk(project, COLLECTS)
    assert done.returncode == 0, done.stderr
    assert [version.number for version in project.versions()] == [1, 2]  # retraining would start from 2
    assert len(list(home.artifacts.rglob("MLmodel"))) == 2


def test_a_read_only_home_lists_generates_and_exports(project, home):
    project.add_weak_champion(home)
    done = on_a_small_disk(project, READS_ONLY)
    assert (done.returncode, "@champion" in done.stdout) == (0, True), done.stderr
    assert olai.load(project.folder / "export").score("oak") == olai.load(project.name).score("oak")
