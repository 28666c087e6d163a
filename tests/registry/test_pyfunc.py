import json
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import mlflow.pyfunc
import pandas
import pytest
from mlflow.exceptions import MlflowException
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from olai.environment import PRIVATE
from olai.registry.pyfunc import save_model
from tests.stack_fixtures import register
from tests.toys import labelled_bundle

LOAD = """
import json
import mlflow.pyfunc
model = mlflow.pyfunc.load_model("models:/toy@champion")
print(json.dumps(list(model.predict(["oak"], {"seed": 3, "n": 2})["text"])))
"""


@pytest.fixture(scope="module")
def folder(bundle, tmp_path_factory):
    save_model(bundle, folder := tmp_path_factory.mktemp("pyfunc") / "model")
    return folder


def texts(bundle, prompt, **options):
    return [sample.text for sample in bundle.generate(prompt, **options)]


def closure(requirements):
    """The installed distributions that these requirements lead to."""
    found, waiting = {}, [Requirement(line) for line in requirements]
    while waiting:
        wanted = waiting.pop()
        if (key := (canonicalize_name(wanted.name), *sorted(wanted.extras))) not in found:
            found[key] = metadata.distribution(wanted.name)
            extras = [{"extra": extra} for extra in ("", *wanted.extras)]
            needs = map(Requirement, found[key].requires or ())
            waiting += [need for need in needs if not need.marker or any(map(need.marker.evaluate, extras))]
    return found.values()


def test_a_version_generates_where_only_its_own_requirements_are_installed(home, bundle, tmp_path):
    register(bundle, champion=True)
    (requirements,) = home.artifacts.rglob("requirements.txt")
    (site := tmp_path / "site").mkdir()
    installed = closure(requirements.read_text().split())
    tops = {top: each.locate_file(top) for each in installed for top in {file.parts[0] for file in each.files}}
    for top in tops.keys() - {"..", "__pycache__"}:
        (site / top).symlink_to(tops[top])
    assert not {"olai", "tensorflow", "keras", "prefect"} & tops.keys()
    environment = PRIVATE | {"MLFLOW_TRACKING_URI": home.tracking_uri, "PYTHONPATH": str(site)}
    done = subprocess.run([sys.executable, "-S", "-c", LOAD], env=environment, cwd=site, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == texts(bundle, "oak", seed=3, n=2)


def test_prompts_come_in_any_of_mlflows_shapes(folder, bundle):
    model, expected = mlflow.pyfunc.load_model(str(folder)), texts(bundle, "oak", seed=1, temperature=1)
    for prompts in ("oak", ["oak"], {"prompt": "oak"}, {"prompt": ["oak"]}, pandas.DataFrame({"prompt": ["oak"]})):
        assert list(model.predict(prompts, {"seed": 1, "temperature": 1})["text"]) == expected
    assert list(model.predict(model.input_example)) == ["text", "problem"]
    with pytest.raises(MlflowException, match="temperature") as caught:
        model.predict(["oak"], {"temperature": -1})
    assert caught.value.get_http_status_code() == 400


def test_a_version_holds_no_pickle_and_does_not_shadow_olai(folder):
    suffixes = {file.suffix for file in folder.rglob("*") if file.is_file()}
    assert suffixes <= {"", ".py", ".pyc", ".json", ".safetensors", ".txt", ".yaml"}
    (package,) = (folder / "code").iterdir()
    assert package.name.startswith("olai_")
    raw = mlflow.pyfunc.load_model(str(folder)).get_raw_model()
    assert type(raw).__module__ == f"{package.name}.inference.bundle"
    assert not Path(sys.modules["olai.inference.bundle"].__file__).is_relative_to(folder)


def test_the_working_folders_project_files_stay_out_of_a_version(bundle, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("pyproject.toml", "uv.lock"):
        Path(name).write_text("# private")
    save_model(bundle, tmp_path / "model")
    assert not {"pyproject.toml", "uv.lock"} & {file.name for file in (tmp_path / "model").iterdir()}


def test_a_label_column_counts_in_every_task(tmp_path):
    save_model(bundle := labelled_bundle(tmp_path), tmp_path / "model")
    model, labels = mlflow.pyfunc.load_model(str(tmp_path / "model")), ["one", None, "two"]
    frame = pandas.DataFrame({"label": labels, "text": ["ash", "ash", "sage"]}, index=[7, 3, 5])
    rows = list(zip(frame["text"], labels, strict=True))
    written = [texts(bundle, text, label=label, seed=1, pattern="[a-z]{30}")[0] for text, label in rows]
    for given in (frame, frame.to_dict("list"), frame.to_dict("records")):
        assert list(model.predict(given, {"seed": 1, "pattern": "[a-z]{30}"})["text"]) == written
    assert list(model.predict(frame, {"task": "score"})["bits"]) == [bundle.score(*row).bits for row in rows]
    assert list(model.predict(frame, {"task": "classify"})["label"]) == ["one", "one", "two"]


@pytest.mark.parametrize("task", ["generate", "score"])
def test_a_missing_value_is_named(folder, task):
    with pytest.raises(MlflowException, match=r"Text 2 of 2 is .*missing"):
        mlflow.pyfunc.load_model(str(folder)).predict(pandas.DataFrame({"prompt": ["oak", None]}), {"task": task})
