"""What the artifact store holds and who needs it, and deleting from it. Runs keep their parameters and metrics."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mlflow.entities import Run
from mlflow.store.artifact.artifact_repo import ArtifactRepository

from olai.registry import runs
from olai.registry.catalog import PAGE, resolve
from olai.registry.connection import connect, every_page
from olai.registry.experiments import DATASETS, find_experiment_id, find_runs
from olai.registry.files import artifact_uri, cached_bundle, repository_at
from olai.schemas.versions import Version

RUN_ID = re.compile(r"\b[0-9a-f]{32}\b")


@dataclass(frozen=True)
class Reference:
    """What one version, of olai's or of anyone's, points to."""

    run_ids: frozenset[str]
    dataset: str
    cached_bundle: str


@dataclass(frozen=True)
class Record:
    """One of olai's MLflow runs."""

    run_id: str
    title: str
    status: str
    touched_at: float  # seconds since the epoch
    tags: dict[str, str]
    datasets: frozenset[str]
    artifact_uri: str


def references(without: Sequence[Version]) -> list[Reference]:
    left_out = set(map(str, without))
    with connect() as client:
        return [
            Reference(
                run_ids=frozenset(RUN_ID.findall(f"{each.run_id} {each.source}")),
                dataset=each.tags.get("dataset", ""),
                cached_bundle=cached_bundle(each.source or "").name,
            )
            for each in every_page(lambda token: client.search_model_versions(None, PAGE, page_token=token))
            if f"{each.name}/{each.version}" not in left_out
        ]


def trainings() -> Iterator[Record]:
    """The runs of pipelines, variants, sweeps and trials, whether or not their model was ever registered."""
    with connect() as client:
        experiments = list(every_page(lambda token: client.search_experiments(page_token=token)))
    for experiment in experiments:
        for run in find_runs(experiment.experiment_id, {}, f"tags.`{runs.KEY_TAG}` LIKE '%'"):
            yield _record(run, f"{experiment.name}: {run.info.run_name}")


def shared_datasets() -> list[Record]:
    """Each is titled with its dataset's name."""
    experiment = find_experiment_id(DATASETS)
    found = find_runs(experiment, {}) if experiment else []
    return [_record(run, run.data.tags["dataset"]) for run in found if "dataset" in run.data.tags]


def stored_bytes(root_uri: str, folders: Sequence[str]) -> int:
    with connect():
        return sum(_size(repository_at(root_uri), folder) for folder in folders)


def delete_version(version: Version) -> None:
    """Its files stay. One that was given an alias a moment ago stays altogether."""
    with connect() as client:
        if not resolve(str(version)).aliases:
            client.delete_model_version(version.name, str(version.number))


def delete_files(run_id: str, folders: Sequence[str]) -> None:
    """Unless a version points to the run."""
    with connect() as client:
        if not client.search_model_versions(f"run_id = '{run_id}'", max_results=1):
            for folder in folders:
                repository_at(artifact_uri(run_id)).delete_artifacts(folder)


def retire(run_id: str) -> None:
    """Put a run among MLflow's deleted ones, so that nothing looks to it for files any more."""
    with connect() as client:
        client.delete_run(run_id)


def _size(repository: ArtifactRepository, folder: str) -> int:
    found = repository.list_artifacts(folder)
    return sum(_size(repository, each.path) if each.is_dir else each.file_size or 0 for each in found)


def _record(run: Run, title: str) -> Record:
    inputs = run.inputs.dataset_inputs if run.inputs else []
    return Record(
        run_id=run.info.run_id,
        title=title,
        status=run.info.status,
        touched_at=(run.info.end_time or run.info.start_time) / 1000,
        tags=run.data.tags,
        datasets=frozenset(each.dataset.digest for each in inputs),
        artifact_uri=run.info.artifact_uri,
    )
