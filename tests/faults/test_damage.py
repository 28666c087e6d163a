"""Each kind of file in a home is cut short, zeroed in part and deleted. No command may give a wrong result."""

import json
import shutil
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import numpy as np
import pytest

import olai
from olai.home import Home
from olai.registry.artifacts import find_dataset, share_dataset
from olai.registry.versions import resolve
from olai.schemas.errors import OlaiError
from olai.schemas.variant import Variant
from olai.stack import servers
from olai.training.checkpoint import CHECKPOINT_FILE, Checkpoint, TrainingState
from tests.project import Project
from tests.stack_fixtures import call_olai, connected_to, finish_olai, run_olai

pytestmark = pytest.mark.slow

BLOCK = 4096


def truncated(file):
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


def zeroed(file):
    """A block in the middle, or the middle of a smaller file."""
    content = bytearray(file.read_bytes())
    block = BLOCK if len(content) > 2 * BLOCK else max(len(content) // 3, 1)
    part = slice(start := len(content) // 2 // block * block, start + block)
    content[part] = bytes(len(content[part]))
    file.write_bytes(content)


def deleted(file):
    file.unlink()


each_damage = pytest.mark.parametrize("damage", [truncated, zeroed, deleted])

BUNDLE = "mlflow/artifacts/*/{champion}/artifacts/model/data/bundle/"
KINDS = [
    "datasets/*/documents.parquet",
    "datasets/*/_manifest.json",
    BUNDLE + "bundle.json",
    BUNDLE + "pieces.json",
    BUNDLE + "network.safetensors",
    BUNDLE + "memory.safetensors",
    BUNDLE + "ngram.safetensors",
    BUNDLE + "lexicon.json",
    "mlflow/mlflow.db",
    "mlflow/artifacts/*/*/artifacts/recipe.toml",
    "downloads/*.txt",
    "downloads/*.receipt",
    "all others",  # at once: reports, cards, tables, the pyfunc model, locks and logs
]


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def files_of(kind, home, champion):
    if kind != "all others":
        return list(home.glob(kind.format(champion=champion)))
    named = {file for other in KINDS[:-1] for file in files_of(other, home, "*")}
    return [file for file in home.rglob("*") if file.is_file() and file not in named]


def commands(project, tmp_path):
    """Each with the part of its JSON that must be right."""

    def exported(reply):
        bits = olai.load(reply["path"]).score("oak elm").bits
        shutil.rmtree(reply["path"])
        return bits

    name = project.name
    return {
        ("models",): lambda reply: [model["name"] for model in reply["models"]],
        ("models", name): lambda reply: [each["variant"] for each in reply["versions"] if each["aliases"]],
        ("generate", name, "--seed", 1, "-n", 3): lambda reply: reply["samples"],
        ("complete", name, "oak j"): lambda reply: reply["candidates"],
        ("score", name, project.source): lambda reply: reply["bits_per_byte"],
        ("export", name, tmp_path / "export", "--no-keras"): exported,
        ("gc",): lambda reply: reply["items"],
    }


@pytest.fixture(scope="module")
def original(tmp_path_factory, prefect_server, empty_store):
    """A project whose source is a URL, its home after a run, and what each command gives there."""
    folder = tmp_path_factory.mktemp("original")
    project = Project.create(folder / "project")
    with HTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=project.folder)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        recipe = project.recipe.read_text().replace("lines.txt", f"http://127.0.0.1:{server.server_port}/lines.txt")
        project.recipe.write_text(recipe.replace("[sampling]", '[sampling]\nform = "words"'))
        with pytest.MonkeyPatch.context() as patch, connected_to(prefect_server, patch):
            patch.setenv("OLAI_HOME", str(folder / "home"))
            shutil.copy(empty_store, Home.open().database)
            assert call_olai("run", project.recipe, "--json")["champion"] == 2
            right = [part(call_olai(*command, "--json")) for command, part in commands(project, folder).items()]
            verdict = call_olai("promote", f"{project.name}/1", "--json", status=1)
            champion = resolve(project.name).run_id
        yield project, folder / "home", champion, right, verdict
        server.shutdown()


@pytest.mark.usefixtures("prefect")
@each_damage
@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.rpartition("/")[2])
def test_a_command_is_right_or_names_the_file_and_a_remedy_that_works(original, kind, damage, tmp_path, monkeypatch):
    project, intact, champion, right, verdict = original
    monkeypatch.setenv("OLAI_HOME", str(home := shutil.copytree(intact, tmp_path / "home")))
    files = files_of(kind, home, champion)
    assert files
    for file in files:
        damage(file)

    refusals = []
    for (command, part), expected in zip(commands(project, tmp_path).items(), right, strict=True):
        if "error" in (reply := json.loads(finish_olai(*command, "--json").out)):
            refusals.append(reply["error"])
            assert str(files[0]) in reply["error"]
        else:
            assert part(reply) == expected, command
    if kind.startswith(BUNDLE):
        assert len(refusals) == 4 and all(f"{project.name}/2 is damaged" in each for each in refusals)
    elif not refusals:
        judged = json.loads(finish_olai("promote", f"{project.name}/1", "--json").out)
        if kind.startswith("datasets"):
            assert str(files[0].parent) in judged["reason"] and "`olai ingest`" in judged["reason"]
            call_olai("ingest", project.recipe)
            damage(files[0])  # again, for the run to meet
        else:
            assert judged == verdict

    if refusals and kind.endswith(".db"):
        assert all("Restore it from a backup" in each and f"move {home / 'mlflow'}" in each for each in refusals)
        if damage is deleted:
            (home / "mlflow").rename(tmp_path / "elsewhere")
        else:
            shutil.copy(intact / kind, files[0])
    else:
        assert all("`olai run`" in each for each in refusals)
    assert call_olai("run", project.recipe, "--json")["skipped"] or refusals
    assert [part(call_olai(*command, "--json")) for command, part in commands(project, tmp_path).items()] == right
    if kind.startswith("datasets"):
        assert call_olai("promote", f"{project.name}/1", "--json", status=1) == verdict


@each_damage
def test_a_damaged_checkpoint_is_not_resumed(tmp_path, damage):
    weights = {"kernel": np.ones((100, 100), np.float32)}
    Checkpoint(TrainingState(settings=Variant(), initial_loss=1), weights, weights).save(tmp_path)
    assert Checkpoint.find(tmp_path)
    damage(tmp_path / CHECKPOINT_FILE)
    assert Checkpoint.find(tmp_path) is None


@each_damage
def test_a_damaged_secret_is_made_anew(home, damage):
    first = servers.secret(home)
    damage(home.secret_file)
    assert first != servers.secret(home) == home.secret_file.read_text()
    assert (len(servers.secret(home)), home.secret_file.stat().st_mode & 0o777) == (48, 0o600)


def test_a_damaged_prefect_database_is_named_and_its_schedules_can_be_added_again(project, home):
    run_olai("schedule", "add", project.recipe, "--cron", "0 3 1 1 *")
    assert not any(log.stat().st_size for log in home.prefect.glob("*.db-wal"))  # so its loss would drop nothing
    intact = home.prefect_database.read_bytes()
    for damage in (truncated, zeroed):
        home.prefect_database.write_bytes(intact)
        damage(home.prefect_database)
        with pytest.raises(OlaiError, match=f"{home.prefect_database} is damaged.*delete it and add your schedules"):
            servers.using(servers.PREFECT, home).__enter__()
    deleted(home.prefect_database)
    assert "It runs next on " in run_olai("schedule", "add", project.recipe, "--cron", "0 3 1 1 *")


@each_damage
def test_a_damaged_copy_of_what_a_server_holds_is_fetched_again(project, home, mlflow_server, damage):
    version = project.add_weak_champion(home)
    share_dataset(folder := home.datasets / version.dataset, project.name)
    right = olai.load(project.name).score("oak elm"), list(find_dataset(version.dataset).documents("train"))
    for file in (*home.bundles.glob("*/*"), *folder.iterdir()):
        damage(file)
        assert right == (olai.load(project.name).score("oak elm"), list(find_dataset(folder.name).documents("train")))
