import json
import re
import shlex
import signal
from pathlib import Path

import pytest
import typer

import olai
from docs.generate import pages
from olai.cli.main import app
from olai.registry.connection import connect
from tests.stack_fixtures import call_olai, finish_olai, register, start_olai
from tests.toys import toy_bundle, toy_lines, toy_recipe

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
TOY_BUDGET = ["--set", "training.steps=20", "--set", "network.units=16", "--set", "training.validations=1"]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text("utf-8"))


def commands(page):
    lines = (line for block in blocks(page, "sh") for line in block.replace("\\\n", " ").splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("olai ")]


def test_generated_pages_are_fresh():
    assert [page.name for page, text in pages().items() if page.read_text("utf-8") != text] == [], "run `make docs`"


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        file = page.parent / (target or page.name)
        assert file.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", file.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_every_command_shown_is_one_that_olai_takes():
    shown = [arguments for page in PAGES for arguments in commands(page)]
    assert len(shown) > 30
    for arguments in shown:
        command = typer.main.get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[arguments.pop(0)]
        assert command.make_context("olai", arguments).args == []


def test_every_whole_recipe_shown_loads(tmp_path):
    shown = [block for page in PAGES for block in blocks(page, "toml") if "name =" in block and "[variants" in block]
    assert shown
    for block in shown:
        (tmp_path / "shown.toml").write_text(block, "utf-8")
        assert olai.load_recipe(tmp_path / "shown.toml").variants


@pytest.fixture
def reader(home, prefect, tmp_path, monkeypatch):
    """The files and models that the pages take for granted."""
    (folder := tmp_path / "reader").mkdir()
    monkeypatch.chdir(folder)
    for seed, name in enumerate(("names.txt", "more-names.txt")):
        Path(name).write_text("\n".join(line.title()[:20] for line in toy_lines(seed=seed)))
    Path("poems.json").write_text(json.dumps([{"lines": toy_lines(4, seed)} for seed in range(100)]))
    for name in ("java", "shakespeare"):
        register(toy_bundle(home.path, toy_recipe(tmp_path, name=name), seed=len(name)), champion=True)
    call_olai("run", "kural", *TOY_BUDGET)
    olai.promote("kural/1", force=True)
    with connect() as client:
        client.set_registered_model_alias("kural", "challenger", "3")


@pytest.mark.slow
def test_every_command_shown_runs(reader):
    """Budgets are cut to toy size. What would listen beyond loopback is only parsed."""
    distinct = dict.fromkeys(tuple(arguments) for page in PAGES for arguments in commands(page))
    for name, *arguments in distinct:
        if name in ("run", "sweep"):
            call_olai(name, *arguments, *TOY_BUDGET, *["--set", "sweep.trials=2"] * (name == "sweep"))
        elif name in ("up", "serve", "worker"):
            if "--host" not in arguments:
                with start_olai(name, *arguments, "--json") as process:
                    announced = process.stdout.readline()
                    process.send_signal(signal.SIGINT)
                    _, errors = process.communicate(timeout=60)
                assert "http://127.0.0.1" in announced, errors
        elif name == "promote":  # a refusal is a right answer too
            assert json.loads(finish_olai(name, *arguments, "--json").out)["reason"]
        else:
            call_olai(name, *arguments)
