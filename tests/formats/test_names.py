"""Every name that a release's manual shows still works."""

import inspect
import json
import pkgutil
import re
import tomllib
from pathlib import Path

import mlflow
import pytest
import typer

import olai
from docs.generate import FOLDER
from olai.cli.main import app
from olai.serving.app import create_app
from tests.project import Project
from tests.serving.servers import ToyRegistry

NAMES = tomllib.loads((Path(__file__).parent / "1" / "names.toml").read_text("utf-8"))


def missing(names, found):
    return set(names.split()) - set(found)


def test_import_paths_and_their_parameters():
    assert all(callable(pkgutil.resolve_name(path)) for path in NAMES["imports"].split())
    for path, names in NAMES["parameters"].items():
        function = pkgutil.resolve_name(path)
        parameters = list(inspect.signature(getattr(function, "fn", function)).parameters)
        assert [name for name in parameters if name in names.split()] == names.split()


@pytest.mark.parametrize("words", NAMES["commands"])
def test_commands_and_their_options(words):
    command = typer.main.get_command(app)
    for word in words.split():
        command = command.commands[word]
    options = [name for parameter in command.params for name in (*parameter.opts, *parameter.secondary_opts)]
    assert not missing(NAMES["commands"][words], options)


def test_recipe_keys():
    """Another test holds that page to the schema."""
    sections = dict(part.split("\n", 1) for part in (FOLDER / "recipe-keys.md").read_text("utf-8").split("\n## "))
    for title, keys in NAMES["recipe keys"].items():
        assert not missing(keys, re.findall(r"(?m)^\| `(\w+)`", sections[title]))


def test_routes():
    assert not missing(NAMES["routes"], create_app(ToyRegistry().source).openapi()["paths"])


def test_what_a_run_returns_and_stores(home, prefect, tmp_path):
    project = Project.create(tmp_path / "project")
    outcome = olai.run(project.recipe, variants="tuned")
    loaded, client = olai.load(project.name), mlflow.MlflowClient(home.tracking_uri, home.tracking_uri)
    results = {
        "outcome": outcome,
        "variant": outcome.variants[0],
        "decision": outcome.decision,
        "loaded": loaded,
        "bundle": loaded.bundle,
        "sample": loaded.generate()[0],
        "completion": loaded.complete("oa"),
        "score": loaded.score("oak"),
    }
    assert not any(missing(names, dir(results[kind])) for kind, names in NAMES["results"].items())
    parent, child = project.runs()
    stored = {
        "bundle.json": json.loads((loaded.bundle.path / "bundle.json").read_bytes()),
        "parent artifacts": [file.path for file in client.list_artifacts(parent.info.run_id)],
        "variant artifacts": [file.path for file in client.list_artifacts(child.info.run_id)],
        "version tags": project.versions()[0].tags,
        "metrics": child.data.metrics,
    }
    assert not any(missing(names, stored[kind]) for kind, names in NAMES["stored"].items())
