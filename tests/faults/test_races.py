"""Two machines, which share only their servers, move one champion at once."""

import json

import pytest

import olai
from olai.registry.artifacts import share_dataset
from olai.registry.champions import read_history
from tests.faults.checks import stalled
from tests.stack_fixtures import register, run_olai
from tests.toys import toy_bundle

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("call", "force", "story"),
    [
        ("log_param", [], [1, 3]),  # before its entry: it is judged again, and ties with the new champion
        ("set_registered_model_alias", ["--force"], [1, 2, 3]),  # after it: its late write of the alias is undone
    ],
)
def test_a_promotion_that_stalls_is_overtaken_cleanly(
    project, home, prefect, mlflow_server, monkeypatch, call, force, story
):
    project.add_weak_champion(home)
    better = toy_bundle(home.path, olai.load_recipe(project.recipe), "mixed")
    slow, quick = register(better), register(better)
    share_dataset(home.datasets / quick.dataset, project.name)
    with stalled(f"mlflow:MlflowClient.{call}", "before", "promote", str(slow)) as process:
        monkeypatch.setenv("OLAI_HOME", str(project.folder / "another-home"))
        assert run_olai("promote", quick, *force, "--json")["promoted"]
        process.stdin.close()
        assert json.loads(process.stdout.read())["promoted"] == (2 in story)
    assert [move.version for move in read_history(project.name).moves] == story
    assert olai.load(project.name).version == 3
