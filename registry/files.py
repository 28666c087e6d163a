"""Bundles, datasets and checkpoints in the artifact store, through which they reach machines that share no disk."""

import hashlib
import tempfile
from pathlib import Path
from typing import Any

from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.utils.file_utils import local_file_uri_to_path
from mlflow.utils.uri import is_local_uri

from olai.registry.connection import connect, is_missing, is_remote, tracking_uri
from olai.registry.experiments import DATASETS, experiment_id, find_runs
from olai.schemas.errors import BadBundle, UnknownVersion
from olai.schemas.progress import CHECKPOINT_FILE
from olai.schemas.versions import Version
from olai.stack.home import Home

MODEL_FOLDER = "model"  # in a run's artifacts
BUNDLE_FOLDER = "data/bundle"  # in the model


def fetch_bundle(version: Version) -> Path:
    """The folder of a version's bundle on this machine. The code that lies beside it in the registry stays there."""
    with connect() as client:
        try:
            model_uri = client.get_model_version_download_uri(version.name, str(version.number))
        except MlflowException as error:
            if is_missing(error):
                raise UnknownVersion(f"{version} was deleted. `olai models {version.name}` lists the rest.") from None
            raise
    return _bundle_at(model_uri, str(version))


def fetch_run_bundle(run_id: str) -> Path:
    """The bundle that a run has stored, whether or not it is a version yet."""
    return _bundle_at(f"{artifact_uri(run_id)}/{MODEL_FOLDER}", f"Run {run_id}")


def cached_bundle(model_uri: str) -> Path:
    """Where the bundle of a model in a remote store is kept once it has been fetched."""
    return Home.open().bundles / hashlib.sha256(model_uri.encode()).hexdigest()[:16]


def artifact_uri(run_id: str) -> str:
    with connect() as client:
        return str(client.get_run(run_id).info.artifact_uri)


def share_dataset(folder: Path) -> None:
    """Upload a dataset once, if MLflow is a server. The embedded store needs no second copy."""
    if not is_remote() or _dataset_run(folder.name):
        return
    with connect() as client:
        experiment = experiment_id(DATASETS)
        unfinished = find_runs(experiment, {"dataset": folder.name})
        run = (
            unfinished[0] if unfinished else client.create_run(experiment, None, {"dataset": folder.name}, folder.name)
        )
        client.log_artifacts(run.info.run_id, str(folder), "dataset")
        client.set_terminated(run.info.run_id)


def fetch_dataset(name: str) -> Path | None:
    """The dataset's folder in the home, from the artifact store if need be."""
    folder = Home.open().datasets / name
    if not folder.exists() and is_remote() and (run_id := _dataset_run(name)):
        _download(artifact_uri(run_id), "dataset", folder)
    return folder if folder.exists() else None


def share_checkpoint(run_id: str, folder: Path) -> None:
    if is_remote() and (folder / CHECKPOINT_FILE).exists():
        with connect() as client:
            client.log_artifact(run_id, str(folder / CHECKPOINT_FILE), "checkpoint")


def fetch_checkpoint(run_id: str, folder: Path) -> None:
    """Take over what another machine had reached."""
    file = folder / CHECKPOINT_FILE
    if is_remote() and not file.exists():
        folder.mkdir(exist_ok=True)
        _download(artifact_uri(run_id), "checkpoint", file, CHECKPOINT_FILE)


def drop_checkpoint(run_id: str) -> None:
    if is_remote():
        with connect():
            repository_at(artifact_uri(run_id)).delete_artifacts("checkpoint")


def repository_at(uri: str) -> Any:
    return get_artifact_repository(uri, tracking_uri())


def _dataset_run(name: str) -> str | None:
    runs = find_runs(experiment_id(DATASETS), {"dataset": name}, "status = 'FINISHED'")
    return runs[0].info.run_id if runs else None


def _bundle_at(model_uri: str, owner: str) -> Path:
    if is_local_uri(model_uri, is_tracking_or_registry_uri=False):  # type: ignore[no-untyped-call]
        folder = Path(local_file_uri_to_path(model_uri)) / BUNDLE_FOLDER  # type: ignore[no-untyped-call]
    elif not (folder := cached_bundle(model_uri)).exists():
        _download(model_uri, BUNDLE_FOLDER, folder)
    if not folder.is_dir():
        raise BadBundle(f"{owner} has no bundle in the artifact store. Train it again with `olai run --rerun`.")
    return folder


def _download(root_uri: str, artifact: str, target: Path, within: str = "") -> None:
    """Publish an artifact folder, or one file within it, as `target`, if there is one."""
    with connect(), tempfile.TemporaryDirectory(prefix=".partial-", dir=target.parent) as partial:
        repository = repository_at(root_uri)
        if not repository.list_artifacts(artifact):
            return
        fetched = Path(repository.download_artifacts(artifact, partial)) / within
        try:
            fetched.rename(target)
        except OSError:
            if not target.exists():  # or else another process was first
                raise
