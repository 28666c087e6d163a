"""A bundle as an MLflow model that needs neither olai nor TensorFlow, and holds no pickle."""

import hashlib
import re
import tempfile
from functools import cache
from importlib import metadata, resources
from pathlib import Path

import mlflow.pyfunc
from mlflow.models import Model, ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

from olai.inference.bundle import Bundle
from olai.registry.bundles import BUNDLE_FOLDER, MODEL_FOLDER, upload_model
from olai.registry.pyfunc_loader import OUTPUTS, PARAMETERS

SHIPPED = ("inference", "forms", "schemas", "text")
OUR_NAME = re.compile(rf"\bolai(?=\.(?:{'|'.join(SHIPPED)})\b)".encode())


def store_model(run_id: str, bundle: Bundle) -> str:
    """Returns the model's URI."""
    with tempfile.TemporaryDirectory() as scratch:
        save_model(bundle, folder := Path(scratch) / MODEL_FOLDER, run_id)
        return upload_model(run_id, folder)


def save_model(bundle: Bundle, folder: Path, run_id: str | None = None) -> None:
    assert bundle.path.name == Path(BUNDLE_FOLDER).name, "MLflow keeps the name of the folder"
    with tempfile.TemporaryDirectory() as scratch:
        package = _write_package(Path(scratch))
        mlflow.pyfunc.save_model(
            str(folder),
            loader_module=f"{package.name}.loader",
            data_path=str(bundle.path),
            code_paths=[str(package)],
            mlflow_model=Model(MODEL_FOLDER, run_id),
            signature=_signature(),
            input_example=list(bundle.manifest.recipe.sampling.prompts[:1]) or [""],
            pip_requirements=[f"{name}=={metadata.version(name)}" for name in ("mlflow", *bundle.requirements)],
        )


def _signature() -> ModelSignature:
    parameters = [
        ParamSpec(name, kind, default, (-1,) if isinstance(default, list) else None)
        for name, (kind, default) in PARAMETERS.items()
    ]
    # MLflow's input schemas take either a plain list or optional columns, so there is none.
    return ModelSignature(None, Schema([ColSpec("string", name) for name in OUTPUTS]), ParamSchema(parameters))


def _write_package(parent: Path) -> Path:
    """The inference code under a name made of its hash, which can shadow neither olai nor another version's code."""
    digest = hashlib.sha256(repr(sorted(_sources().items())).encode()).hexdigest()[:12]
    package = parent / f"olai_{digest}"
    for name, content in _sources().items():
        (package / name).parent.mkdir(parents=True, exist_ok=True)
        (package / name).write_bytes(OUR_NAME.sub(package.name.encode(), content))
    return package


@cache
def _sources() -> dict[str, bytes]:
    root = Path(str(resources.files("olai")))
    files = [file for name in SHIPPED for file in (root / name).rglob("*") if "__pycache__" not in file.parts]
    sources = {file.relative_to(root).as_posix(): file.read_bytes() for file in files if file.is_file()}
    return sources | {"__init__.py": b"", "loader.py": (root / "registry" / "pyfunc_loader.py").read_bytes()}
