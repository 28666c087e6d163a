"""Bundles, datasets and checkpoints in the artifact store, through which they reach machines that share no disk."""

import hashlib
import shutil
from pathlib import Path
from typing import Any

from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.utils.file_utils import local_file_uri_to_path
from mlflow.utils.uri import is_local_uri

from olai.corpus.dataset import Dataset
from olai.home import Home
from olai.registry.connection import connect, is_missing, is_remote, tracking_uri
from olai.registry.runs import DATASETS_EXPERIMENT, experiment_id, find_runs
from olai.schemas.errors import BadBundle, BadSource, UnknownVersion
from olai.schemas.versions import Version
from olai.storage import publishing, sole_writer, sync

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
    local = _local_bundle(model_uri)
    folder = local or cached_bundle(model_uri)
    if not local and not folder.exists():
        _download(model_uri, BUNDLE_FOLDER, folder)
    if not folder.is_dir():
        raise BadBundle(f"{version} has no bundle in the artifact store. Train it again with `olai run --rerun`.")
    return folder


def upload_model(run_id: str, model: Path) -> str:
    """Store an MLflow model among a run's artifacts, and return its URI. Its bundle will not need to be fetched."""
    with connect() as client:
        client.log_artifacts(run_id, str(model), MODEL_FOLDER)
    model_uri = f"{artifact_uri(run_id)}/{MODEL_FOLDER}"
    if folder := _local_bundle(model_uri):
        sync(folder)
    else:
        shutil.rmtree(cached := cached_bundle(model_uri), ignore_errors=True)  # of an earlier try
        with publishing(cached) as draft:
            shutil.copytree(model / BUNDLE_FOLDER, draft)
    return model_uri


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
        experiment = experiment_id(DATASETS_EXPERIMENT)
        unfinished = find_runs(experiment, {"dataset": folder.name})
        run = (
            unfinished[0] if unfinished else client.create_run(experiment, None, {"dataset": folder.name}, folder.name)
        )
        client.log_artifacts(run.info.run_id, str(folder), "dataset")
        client.set_terminated(run.info.run_id)


def find_dataset(name: str) -> Dataset | None:
    """From the home, or else from the artifact store."""
    folder = Home.open().datasets / name
    if not folder.exists() and is_remote() and (run_id := _dataset_run(name)):
        with sole_writer(folder.parent):
            _download(artifact_uri(run_id), "dataset", folder)
    return Dataset(folder) if folder.exists() else None


def open_dataset(name: str) -> Dataset:
    if dataset := find_dataset(name):
        return dataset
    raise BadSource(f"Dataset {name} is neither in the home nor in MLflow. `olai ingest` of its source makes it again.")


def share_checkpoint(run_id: str, file: Path) -> None:
    if is_remote() and file.exists():
        with connect() as client:
            client.log_artifact(run_id, str(file), "checkpoint")


def fetch_checkpoint(run_id: str, file: Path) -> None:
    """Take over what another machine had reached."""
    if is_remote() and not file.exists():
        file.parent.mkdir(exist_ok=True)
        _download(artifact_uri(run_id), "checkpoint", file, file.name)


def drop_checkpoint(run_id: str) -> None:
    if is_remote():
        with connect():
            repository_at(artifact_uri(run_id)).delete_artifacts("checkpoint")


def repository_at(uri: str) -> Any:
    return get_artifact_repository(uri, tracking_uri())


def _dataset_run(name: str) -> str | None:
    runs = find_runs(experiment_id(DATASETS_EXPERIMENT), {"dataset": name}, "status = 'FINISHED'")
    return runs[0].info.run_id if runs else None


def _local_bundle(model_uri: str) -> Path | None:
    """Where the bundle is, if the artifact store is a folder on this machine."""
    if not is_local_uri(model_uri, is_tracking_or_registry_uri=False):  # type: ignore[no-untyped-call]
        return None
    return Path(local_file_uri_to_path(model_uri)) / BUNDLE_FOLDER  # type: ignore[no-untyped-call]


def _download(root_uri: str, artifact: str, target: Path, within: str = "") -> None:
    """Publish an artifact folder, or one file within it, as `target`, if there is one."""
    try:
        with connect(), publishing(target) as draft:
            if (repository := repository_at(root_uri)).list_artifacts(artifact):
                (scratch := draft.with_suffix(".download")).mkdir()
                Path(repository.download_artifacts(artifact, str(scratch)), within).rename(draft)
    except OSError:
        if not target.exists():  # or else another process was first
            raise
