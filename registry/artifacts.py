"""Datasets and checkpoints in the artifact store, through which they reach machines that share no disk."""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from mlflow.entities import Run
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from olai.corpus.dataset import Dataset, open_intact
from olai.home import Home
from olai.registry import runs
from olai.registry.connection import connect, is_remote, tracking_uri
from olai.schemas.errors import AccessDenied, BadSource
from olai.storage import publishing, sole_writer

DATASET_TAG = "olai.dataset"
_FIRST_RELEASES_EXPERIMENT, _FIRST_RELEASES_TAG = "olai: datasets", "dataset"


def artifact_uri(run_id: str) -> str:
    with connect() as client:
        return str(client.get_run(run_id).info.artifact_uri)


def share_dataset(folder: Path, model: str) -> None:
    """Upload a dataset once for a model, if MLflow is a server. The embedded store needs no second copy."""
    if not is_remote():
        return
    tags = {DATASET_TAG: folder.name}
    earlier = runs.find_runs(runs.experiment_id(model), tags)
    if not any(run.info.status == "FINISHED" for run in earlier):
        run_id = earlier[0].info.run_id if earlier else runs.new_record_run(model, f"dataset {folder.name}", tags)
        with connect() as client:
            client.log_artifacts(run_id, str(folder), "dataset")
        runs.close_run(run_id)


def shared_datasets(name: str = "%") -> list[tuple[str, Run]]:
    """The runs that hold this dataset, or any, each with the dataset's name."""
    experiments = runs.list_experiments()
    first = [number for number, title in experiments.items() if title == _FIRST_RELEASES_EXPERIMENT]
    return [
        (run.data.tags[tag], run)
        for tag, among in ((DATASET_TAG, list(experiments)), (_FIRST_RELEASES_TAG, first))
        for run in runs.find_runs(among, {}, f"tags.`{tag}` LIKE '{name}'")
    ]


def find_dataset(name: str) -> Dataset | None:
    """From the home, or else from the artifact store. None if neither has it intact."""
    folder = Home.open().datasets / name
    if (dataset := open_intact(folder)) or not is_remote():
        return dataset
    for _, run in shared_datasets(name):
        with sole_writer(folder.parent):
            if run.info.status == "FINISHED" and not open_intact(folder):  # or another process has fetched it
                shutil.rmtree(folder, ignore_errors=True)
                download(run.info.artifact_uri, "dataset", folder)
    return open_intact(folder)


def open_dataset(name: str) -> Dataset:
    if dataset := find_dataset(name):
        return dataset
    raise BadSource(f"{Home.open().datasets / name} is missing or damaged. `olai ingest` of its source makes it again.")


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
    """Where MLflow has users, only the experiment's owner may. Another's stays until its version is deleted."""
    if is_remote():
        with suppress(AccessDenied), connect():
            repository_at(artifact_uri(run_id)).delete_artifacts("checkpoint")


def repository_at(uri: str) -> Any:
    return get_artifact_repository(uri, tracking_uri())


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
