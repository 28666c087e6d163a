"""What must hold after any fault."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import olai
from olai.registry.champions import read_history
from tests.stack_fixtures import call_olai

TRAINING = ("olai.tasks.training:CurveRecorder._checkpointed", "after")


def stalled_run(project, target, moment):
    return stalled(target, moment, "run", project.recipe)


@contextmanager
def stalled(target, moment, *arguments):
    """A command, held at a call. Closing its stdin lets it go on."""
    command = [sys.executable, "-m", "tests.faults.stalling", target, moment, *arguments, "--json"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], text=True, **pipes) as process:
        try:
            assert process.stdout.readline() == "here\n", process.stderr.read()
            yield process
        finally:
            process.kill()


def assert_every_version_loads(project):
    assert olai.load(project.name).generate("oak", length=5)
    for version in project.versions():
        assert olai.load(str(version)).generate("oak", length=5)


def assert_finished(project):
    """The weak champion has been replaced, once, by one of exactly two new versions."""
    assert_every_version_loads(project)
    assert [version.variant for version in project.versions()] == ["tuned", "tuned", "mixed"]
    assert [move.action for move in read_history(project.name).moves] == ["promoted"] * 2
    assert olai.load(project.name).version > 1
    assert [run.info.status for run in project.runs()] == ["FINISHED"] * 4


def assert_next_run_finishes(project):
    assert_every_version_loads(project)
    call_olai("run", project.recipe, "--json")
    assert_finished(project)
