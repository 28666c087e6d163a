import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.project import Project
from tests.stack_fixtures import run_olai

ROOT = Path(__file__).parents[1]
SOURCE = ("olai", "flows", "tasks", "schemas", "registry")


def python(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], check=True, capture_output=True, text=True, **options).stdout


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkout")
    for name in SOURCE:
        shutil.copytree(ROOT / name, folder / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "hatch_build.py", "README.md"):
        shutil.copy(ROOT / name, folder)
    return folder


@pytest.fixture(scope="module")
def wheel(checkout, tmp_path_factory):
    """Built from the sdist, as a release is."""
    python("-m", "build", "--no-isolation", "--outdir", folder := tmp_path_factory.mktemp("dist"), checkout)
    return next(folder.glob("*.whl"))


@pytest.fixture
def git_url(checkout):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "."], [*identity, "commit", "--message", "All"]):
        subprocess.run(["git", *command], cwd=checkout, check=True, capture_output=True)
    return f"git+{checkout.as_uri()}"


def test_the_wheel_holds_every_source_file_and_only_under_olai(checkout, wheel):
    found = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    files = (Path(top, name) for top, _, names in os.walk(checkout / "olai", followlinks=True) for name in names)
    assert found == {file.relative_to(checkout).as_posix() for file in files}
    assert {"olai/flows/pipeline.py", "olai/schemas/recipe.py", "olai/recipes/kural.toml"} <= found


@pytest.mark.parametrize("options", [[], ["--wheel"]], ids=["from the sdist", "directly"])
def test_a_checkout_without_symlinks_builds_the_same_wheel(checkout, wheel, tmp_path, options):
    plain = shutil.copytree(checkout, tmp_path / "plain", symlinks=True)
    for name in SOURCE[1:]:  # as Git writes a link where it can make none
        (plain / "olai" / name).unlink()
        (plain / "olai" / name).write_text(f"../{name}")
    python("-m", "build", "--no-isolation", *options, "--outdir", tmp_path, plain)
    own, usual = (
        {each.filename: each.CRC for each in zipfile.ZipFile(f).filelist} for f in (tmp_path / wheel.name, wheel)
    )
    assert own == usual


@pytest.mark.slow
@pytest.mark.parametrize("origin", ["wheel", "git_url"])
def test_an_installed_copy_runs_beside_a_users_own_tasks_and_schemas(origin, request, home, tmp_path):
    offline = "--no-deps", "--no-index", "--no-build-isolation"
    python("-m", "pip", "install", *offline, "--target", tmp_path / "site", request.getfixturevalue(origin))
    project = Project.create(tmp_path / "project")
    for name in ("tasks", "schemas", "flows", "registry"):
        (project.folder / f"{name}.py").write_text("raise SystemExit('the wrong module')")
    place = {"cwd": project.folder, "env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}}
    script = "import olai; print(olai.__file__, olai.run('recipe.toml').champion)"
    assert python("-c", script, **place).split()[-2:] == [str(tmp_path / "site" / "olai" / "__init__.py"), "2"]
    assert run_olai("generate", project.name, "--json", **place)["samples"][0]["text"]
