"""The commands, run as a user runs them."""

import json
import os
import re
import subprocess
import sys
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import pytest

from olai.cli.output import visible
from tests.project import Project
from tests.stack_fixtures import call_olai, processes_of, register, run_olai
from tests.toys import toy_bundle

IMPORTS = """
import atexit, json, sys
atexit.register(lambda: print(json.dumps(sorted({name.partition(".")[0] for name in sys.modules}))))
from olai.cli.main import main
main()
"""


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return toy_bundle(tmp_path_factory.mktemp("cli-toy"), variant="mixed")


def imported_by(*arguments):
    done = subprocess.run([sys.executable, "-P", "-c", IMPORTS, *arguments], capture_output=True, check=True)
    return set(json.loads(done.stdout.splitlines()[-1]))


def test_a_command_imports_only_what_it_needs(home, bundle):
    register(bundle, champion=True)
    assert not imported_by("--help") & {"numpy", "pydantic", "pyarrow", "mlflow", "prefect", "tensorflow"}
    assert not imported_by("generate", bundle.path) & {"pyarrow", "mlflow", "prefect", "tensorflow"}
    for command in (["generate", "toy"], ["models"]):
        assert not imported_by(*command) & {"pyarrow", "mlflow", "prefect", "tensorflow"}


@pytest.mark.slow
def test_a_run_needs_no_server_and_leaves_no_process_no_chatter_and_no_secret(home, tmp_path):
    project = Project.create(tmp_path / "project")
    for own in ("tasks.py", "schemas.py", "flows.py"):
        (project.folder / own).write_text("raise SystemExit('the user\\'s own module was imported')")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=project.folder)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        source = f"http://me:hunter2@127.0.0.1:{server.server_port}/lines.txt?token=hunter2"
        shown = run_olai("run", "recipe.toml", "--source", source, cwd=project.folder)
        server.shutdown()
    stored = [file for file in home.path.rglob("*") if file.is_file() and not file.is_relative_to(home.prefect / "ui")]
    assert [file for file in stored if b"hunter2" in file.read_bytes()] == []
    assert processes_of(home) == []
    assert all(
        part in shown for part in ("baseline", "report.html", "is now the champion", f"olai generate {project.name}")
    )
    assert not re.search("tensorflow|absl|warning|flow run|alembic|hunter2|could not be written", shown, re.IGNORECASE)
    assert {file.name for file in project.folder.iterdir() if file.suffix != ".py"} == {"recipe.toml", "lines.txt"}


def test_models_and_rollback_tell_the_story_of_the_champion(home, bundle):
    register(bundle, champion=True)
    register(bundle, champion=True)
    assert call_olai("rollback", "toy", "--json")["champion"] == 1
    listed = call_olai("models", "toy", "--json")
    assert [(each["version"], each["variant"], each["aliases"]) for each in listed["versions"]] == [
        (1, "mixed", ["champion"]),
        (2, "mixed", []),
    ]
    assert [move["action"] for move in listed["history"]] == ["promoted", "promoted", "rolled back"]


def test_any_prompt_works_in_any_locale(bundle):
    plain = os.environ | {"LC_ALL": "C", "LANG": "C"}
    result = run_olai("generate", bundle.path, "--prompt", "காதல் 🌿", "-n", 2, "--seed", 7, "--json", env=plain)
    assert [each["text"] for each in result["samples"]] == [s.text for s in bundle.generate("காதல் 🌿", n=2, seed=7)]


def test_complete_lists_the_likeliest_first(bundle):
    candidates = call_olai("complete", bundle.path, "oak juni", "--json")["candidates"]
    assert candidates[0]["text"] == "p"
    assert candidates == sorted(candidates, key=lambda each: -each["probability"])


def test_a_text_scores_the_same_however_it_was_saved(bundle, tmp_path):
    (file := tmp_path / "text.txt").write_bytes("oak élm\r\nfern moss\r\n".encode("utf-16"))
    expected = bundle.score("oak élm\nfern moss\n").bits_per_byte
    assert call_olai("score", bundle.path, file, "--json")["bits_per_byte"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "kural", "--set", "training.secnds=1"], "Did you mean seconds?"),
        (["run"], "Name a recipe"),
        (["generate", "BUNDLE", "--temperature", "-1"], "temperature"),
        (["generate", "./nowhere"], "not an exported model"),
        (["score", "BUNDLE", "nowhere.txt"], "nowhere.txt does not exist"),
        (["score", "BUNDLE", os.devnull], "is empty"),
    ],
)
def test_a_mistake_exits_with_2_and_one_message(bundle, arguments, message):
    (line,) = call_olai(*(bundle.path if each == "BUNDLE" else each for each in arguments), status=2).splitlines()
    assert message in line


def test_text_cannot_drive_the_terminal():
    assert visible("a\x1b[2J\x9b\tb\n") == "a\\x1b[2J\\x9b\tb\n"
