"""Datasets and checkpoints in the artifact store, through which they reach machines that share no disk."""

from pathlib import Path
from typing import Any

from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from olai.corpus.dataset import Dataset
from olai.home import Home
from olai.registry.connection import connect, is_remote, tracking_uri
from olai.registry.runs import DATASETS_EXPERIMENT, experiment_id, find_runs
from olai.schemas.errors import BadSource
from olai.storage import publishing, sole_writer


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
            download(artifact_uri(run_id), "dataset", folder)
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
        download(artifact_uri(run_id), "checkpoint", file, file.name)


def drop_checkpoint(run_id: str) -> None:
    if is_remote():
        with connect():
            repository_at(artifact_uri(run_id)).delete_artifacts("checkpoint")


def repository_at(uri: str) -> Any:
    return get_artifact_repository(uri, tracking_uri())


def _dataset_run(name: str) -> str | None:
    runs = find_runs(experiment_id(DATASETS_EXPERIMENT), {"dataset": name}, "status = 'FINISHED'")
    return runs[0].info.run_id if runs else None


def download(root_uri: str, artifact: str, target: Path, within: str = "") -> None:
    """Publish an artifact folder, or one file within it, as `target`, if there is one."""
    try:
        with connect(), publishing(target) as draft:
            if (repository := repository_at(root_uri)).list_artifacts(artifact):
                (scratch := draft.with_suffix(".download")).mkdir()
                Path(repository.download_artifacts(artifact, str(scratch)), within).rename(draft)
    except OSError:
        if not target.exists():  # or else another process was first
            raise
