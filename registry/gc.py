"""Finding and deleting what nothing needs any more. It uses no Prefect, since it is for when the disk is full."""

import re
import shutil
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Self

from filelock import FileLock
from mlflow.entities import Run
from mlflow.store.artifact.artifact_repo import ArtifactRepository

from olai import leases
from olai.environment import shared_mlflow_uri
from olai.home import Home
from olai.planning import WORK_TAG, ancestors
from olai.progress import current_reporter
from olai.registry import runs
from olai.registry.artifacts import artifact_uri, repository_at, shared_datasets
from olai.registry.bundles import MODEL_FOLDER, cached_bundle
from olai.registry.catalog import PAGE_SIZE
from olai.registry.champions import read_history
from olai.registry.connection import connect, every_page, is_remote
from olai.registry.runs import find_runs
from olai.registry.versions import list_models, list_versions, read_policy, resolve
from olai.schemas.errors import AccessDenied
from olai.schemas.recipe import Gate
from olai.schemas.versions import ACCEPTED_TAG, SCHEDULED_TAG, WARM_START_TAG, Version
from olai.storage import unpublish, writers_lock

RUN_ID = re.compile(r"\b[0-9a-f]{32}\b")

RUN_FOLDERS = (MODEL_FOLDER, "checkpoint")
MIN_FREE_BYTES = 16 << 20  # for SQLite's journal


@dataclass(frozen=True)
class VersionReference:
    """What one version, of olai's or of anyone's, points to."""

    name: str
    parent: str
    run_ids: frozenset[str]
    dataset: str
    cached_bundle: str


@dataclass(frozen=True)
class StoredRun:
    """One of olai's MLflow runs."""

    run_id: str
    title: str
    status: str
    touched_at: float  # seconds since the epoch
    tags: dict[str, str]
    datasets: frozenset[str]
    artifact_uri: str


@dataclass(frozen=True)
class Garbage:
    kind: str
    name: str
    bytes: int = field(compare=False)
    delete: Callable[[], object] = field(compare=False)
    delete_files: Callable[[], object] | None = field(default=None, compare=False)
    """Set if `delete` writes to the registry before it frees anything."""


@dataclass(frozen=True)
class Needed:
    runs: set[str]
    datasets: set[str]
    checkpoints: set[str]
    cached_bundles: set[str]

    @classmethod
    def by(cls, references: list[VersionReference], spare: list[Version], unfinished: list[StoredRun]) -> Self:
        going = set(map(str, spare))
        versions = [version for version in references if version.name not in going]
        return cls(
            runs={run.run_id for run in unfinished}.union(*(version.run_ids for version in versions)),
            datasets={version.dataset for version in versions}.union(*(run.datasets for run in unfinished)),
            checkpoints={run.tags[runs.KEY_TAG] for run in unfinished},
            cached_bundles={version.cached_bundle for version in versions},
        )


def find_garbage(older_than_days: float) -> list[Garbage]:
    """What may go, in an order that can be cut short anywhere: nothing goes before what points to it."""
    cutoff, home = time.time() - older_than_days * 86_400, Home.open()
    stored_runs = {run.run_id: run for run in _training_runs()}
    running = _running(stored_runs.values(), home)
    references = _version_references()
    spare = [
        version
        for model in list_models()
        for version in _spare_versions(model.name, references)
        if version.created.timestamp() <= cutoff and not any(version.dataset in each.datasets for each in running)
    ]
    resumable = [run for run in stored_runs.values() if run.status != "FINISHED" and run.touched_at > cutoff]
    needed = Needed.by(references, spare, [*running, *resumable])
    unneeded = {run_id: run for run_id, run in stored_runs.items() if run_id not in needed.runs}
    versions = [_version_garbage(version, unneeded.pop(version.run_id, None)) for version in spare]
    leftovers = [_run_garbage(run) for run in unneeded.values() if run.touched_at <= cutoff]
    return [
        *_unused_folders("checkpoint", home.work, needed.checkpoints, cutoff),
        *_unused_folders("cached bundle", home.bundles, needed.cached_bundles, cutoff),
        *_stored_errors(home.prefect / "storage", cutoff),
        *versions,
        *(garbage for garbage in leftovers if garbage.bytes),
        *_datasets(home, needed, cutoff),
    ]


def delete_garbage(agreed: list[Garbage], older_than_days: float) -> list[Garbage]:
    """Delete those of the agreed that are still garbage once this home's runs have ended."""
    with _excluding_runs(Home.open()):
        current_reporter().update("Deleting")
        wanted = set(agreed)
        return _delete([garbage for garbage in find_garbage(older_than_days) if garbage in wanted])


def tidy(name: str, kept: Collection[str]) -> list[Garbage]:
    """Delete the spare versions that a schedule has made, with what only they used. Call it under the model's lock."""
    home, references = Home.open(), _version_references()
    spare = [each for each in _spare_versions(name, references, kept) if SCHEDULED_TAG in each.tags]
    if not spare:
        return []
    stored_runs = {run.run_id: run for run in _training_runs()}
    needed = Needed.by(references, spare, _running(stored_runs.values(), home))
    unneeded = {run_id: run for run_id, run in stored_runs.items() if run_id not in needed.runs}
    cached = {each.cached_bundle for each in references if each.name in set(map(str, spare))}
    datasets, now = {version.dataset for version in spare}, time.time()
    files = [*_unused_folders("cached bundle", home.bundles, needed.cached_bundles, now), *_datasets(home, needed, now)]
    found = [
        *(_version_garbage(version, unneeded.get(version.run_id)) for version in spare),
        *(garbage for garbage in files if garbage.name in cached | datasets),
    ]
    with FileLock(writers_lock(home.datasets)):
        return _delete(found)


def _delete(found: list[Garbage]) -> list[Garbage]:
    """Returns what is gone. What MLflow does not let this user delete stays."""
    for garbage in found:  # a full disk takes no write to the registry, so files then go before their records
        if not is_remote() and shutil.disk_usage(Home.open().path).free < MIN_FREE_BYTES:
            (garbage.delete_files or garbage.delete)()
    deleted = []
    for garbage in found:
        with suppress(AccessDenied):
            garbage.delete()
            deleted.append(garbage)
    if refused := len(found) - len(deleted):
        current_reporter().note(f"MLflow lets only their owners delete {refused:,} of these, which stay.")
    return deleted


def _datasets(home: Home, needed: Needed, cutoff: float) -> Iterator[Garbage]:
    uploads = [_stored_run(run, name) for name, run in shared_datasets() if name not in needed.datasets]
    yield from (_upload_garbage(run) for run in uploads if run.touched_at <= cutoff)
    # With two registries, the one that is not in use may need any of the home's datasets.
    if not (shared_mlflow_uri() and home.database.exists()):
        yield from _unused_folders("dataset", home.datasets, needed.datasets, cutoff)


def _version_references() -> list[VersionReference]:
    with connect() as client:
        return [
            VersionReference(
                name=f"{each.name}/{each.version}",
                parent=each.tags.get(WARM_START_TAG, ""),
                run_ids=frozenset(RUN_ID.findall(f"{each.run_id} {each.source}")),
                dataset=each.tags.get("dataset", ""),
                cached_bundle=cached_bundle(each.source or "").name,
            )
            for each in every_page(lambda token: client.search_model_versions(None, PAGE_SIZE, page_token=token))
        ]


def _training_runs() -> Iterator[StoredRun]:
    """The runs of pipelines, variants, sweeps and trials, whether or not their model was ever registered."""
    for experiment, name in runs.list_experiments().items():
        for run in find_runs(experiment, {}, f"tags.`{runs.KEY_TAG}` LIKE '%'"):
            yield _stored_run(run, f"{name}: {run.info.run_name}")


def stored_bytes(root_uri: str, folders: Sequence[str]) -> int:
    with connect():
        return sum(_size(repository_at(root_uri), folder) for folder in folders)


def _delete_version(version: Version) -> None:
    """Its files stay. One that was given an alias a moment ago stays altogether."""
    with connect() as client:
        if not resolve(str(version)).aliases:
            client.delete_model_version(version.name, str(version.number))


def _delete_files(run_id: str, folders: Sequence[str], going: Version | None = None) -> None:
    """Unless a version points to the run, other than one that is going and still has no alias."""
    with connect() as client:
        pointing = {f"{each.name}/{each.version}" for each in client.search_model_versions(f"run_id = '{run_id}'")}
        if not pointing or (pointing == {str(going)} and not resolve(str(going)).aliases):
            for folder in folders:
                repository_at(artifact_uri(run_id)).delete_artifacts(folder)


def _delete_run(run_id: str) -> None:
    """Put a run among MLflow's deleted ones, so that nothing looks to it for files any more."""
    with connect() as client:
        client.delete_run(run_id)


def _size(repository: ArtifactRepository, folder: str) -> int:
    found = repository.list_artifacts(folder)
    return sum(_size(repository, each.path) if each.is_dir else each.file_size or 0 for each in found)


def _stored_run(run: Run, title: str) -> StoredRun:
    inputs = run.inputs.dataset_inputs if run.inputs else []
    return StoredRun(
        run_id=run.info.run_id,
        title=title,
        status=run.info.status,
        touched_at=(run.info.end_time or run.info.start_time) / 1000,
        tags=run.data.tags,
        datasets=frozenset(each.dataset.digest for each in inputs),
        artifact_uri=run.info.artifact_uri,
    )


def _running(stored_runs: Iterable[StoredRun], home: Home) -> list[StoredRun]:
    """The runs in progress on any machine, less those of this home whose process has died."""
    dead = {name.partition(".")[0] for name in leases.expired(home.run_leases)}
    return [run for run in stored_runs if run.status == "RUNNING" and run.tags.get(runs.FLOW_RUN_TAG) not in dead]


def _spare_versions(name: str, references: Sequence[VersionReference], kept: Collection[str] = ()) -> list[Version]:
    """All but those that are served, rolled back to, judged against or trained from."""
    history, versions = read_history(name), {version.number: version for version in list_versions(name)}
    listed, rollbacks = list(versions.values()), (read_policy(name) or Gate()).rollbacks
    earlier = [versions[number] for number in history.rollback_targets() if number in versions]
    champions = [versions.get(history.champion or 0), history.anchor(listed), *earlier[:rollbacks]]
    needed = [each for each in champions if each]
    needed += [best for champion in tuple(needed) for best, *_ in ancestors(listed, champion.number).values()]
    needed += [each for each in earlier if SCHEDULED_TAG not in each.tags or ACCEPTED_TAG in each.tags]
    needed += [each for each in listed if each.aliases or str(each) in kept]
    names = {str(each) for each in needed} | {each.tags.get(WARM_START_TAG) for each in needed}
    automatic = {str(each) for each in listed if SCHEDULED_TAG in each.tags}
    names |= {each.parent for each in references if each.name not in automatic}
    return [each for each in listed if WORK_TAG in each.tags and str(each) not in names]


def _version_garbage(version: Version, run: StoredRun | None) -> Garbage:
    files = _run_garbage(run) if run else None

    def delete() -> None:
        _delete_version(version)
        if files:
            files.delete()

    def delete_files() -> None:
        if run:
            _delete_files(run.run_id, RUN_FOLDERS, version)

    return Garbage("version", str(version), files.bytes if files else 0, delete, delete_files)


def _run_garbage(run: StoredRun) -> Garbage:
    def delete() -> None:
        if run.status != "FINISHED":  # or it would be taken up again, as if it still had its model
            _delete_run(run.run_id)
        _delete_files(run.run_id, RUN_FOLDERS)

    size = stored_bytes(run.artifact_uri, RUN_FOLDERS)
    name = f"{run.title} ({run.run_id[:8]})"
    return Garbage("files of a run", name, size, delete, partial(_delete_files, run.run_id, RUN_FOLDERS))


def _upload_garbage(run: StoredRun) -> Garbage:
    def delete() -> None:
        _delete_run(run.run_id)
        _delete_files(run.run_id, ["dataset"])

    return Garbage("shared dataset", run.title, stored_bytes(run.artifact_uri, ["dataset"]), delete)


def _unused_folders(kind: str, parent: Path, needed: set[str], cutoff: float) -> Iterator[Garbage]:
    for folder in sorted(parent.iterdir()):
        if folder.is_dir() and not folder.is_symlink() and folder.name not in needed:
            found = [path.lstat() for path in (folder, *folder.rglob("*"))]
            if max(each.st_mtime for each in found) <= cutoff:
                yield Garbage(kind, folder.name, sum(each.st_size for each in found[1:]), partial(_remove, folder))


def _remove(folder: Path) -> None:
    if folder.exists():
        unpublish(folder)


def _stored_errors(folder: Path, cutoff: float) -> Iterator[Garbage]:
    """Prefect keeps a file for the exception of each run that failed."""
    files = [file for file in folder.glob("*") if file.is_file() and file.stat().st_mtime <= cutoff]

    def delete() -> None:
        for file in files:
            file.unlink(missing_ok=True)

    if files:
        yield Garbage("errors of failed runs", "prefect/storage", sum(file.stat().st_size for file in files), delete)


@contextmanager
def _excluding_runs(home: Home) -> Iterator[None]:
    files = {*home.locks.glob(home.model_lock("*").name), *(home.model_lock(model.name) for model in list_models())}
    with ExitStack() as stack:
        for file in [*sorted(files), writers_lock(home.datasets)]:
            if leases.is_held(file):
                current_reporter().note("A run is in progress. Deleting starts when it has ended.")
            stack.enter_context(FileLock(file))
        yield
