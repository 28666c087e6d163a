"""Finding what nothing needs any more. Like a rollback it uses no Prefect, as it is for when the disk is full."""

import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Self

from filelock import FileLock

from olai.registry import holdings, runs
from olai.registry.catalog import list_models, list_versions
from olai.registry.files import MODEL_FOLDER
from olai.registry.holdings import Record, Reference
from olai.registry.ledger import read_history
from olai.schemas.versions import Version
from olai.stack import claims
from olai.stack.environment import shared_mlflow_uri
from olai.stack.home import Home
from olai.stack.watcher import current_watcher

RUN_FOLDERS = (MODEL_FOLDER, "checkpoint")
WRITERS_OWN = ".partial"  # cleared by whoever ingests next


@dataclass(frozen=True)
class Garbage:
    kind: str
    name: str
    bytes: int = field(compare=False)
    delete: Callable[[], object] = field(compare=False)


@dataclass(frozen=True)
class Needed:
    runs: set[str]
    datasets: set[str]
    checkpoints: set[str]
    cached_bundles: set[str]

    @classmethod
    def by(cls, versions: list[Reference], unfinished: list[Record]) -> Self:
        return cls(
            runs={run.run_id for run in unfinished}.union(*(version.run_ids for version in versions)),
            datasets={version.dataset for version in versions}.union(*(run.datasets for run in unfinished)),
            checkpoints={run.tags[runs.KEY_TAG] for run in unfinished},
            cached_bundles={version.cached_bundle for version in versions},
        )


def survey(older_than_days: float) -> list[Garbage]:
    """What may go, in an order that can be cut short anywhere: nothing goes before what points to it."""
    cutoff, home = time.time() - older_than_days * 86_400, Home.open()
    records = {record.run_id: record for record in holdings.trainings()}
    working = _working(records.values(), home)
    spare = [
        version
        for model in list_models()
        for version in _spare(model.name)
        if version.created.timestamp() <= cutoff and not any(version.dataset in each.datasets for each in working)
    ]
    resumable = [record for record in records.values() if record.status != "FINISHED" and record.touched_at > cutoff]
    needed = Needed.by(holdings.references(without=spare), [*working, *resumable])
    unneeded = {run_id: record for run_id, record in records.items() if run_id not in needed.runs}
    versions = [_version(version, unneeded.pop(version.run_id, None)) for version in spare]
    leftovers = [_leftovers(record) for record in unneeded.values() if record.touched_at <= cutoff]
    uploads = [run for run in holdings.shared_datasets() if run.title not in needed.datasets]
    # With two registries, the one that is not in use may need any of the home's datasets.
    has_two_registries = shared_mlflow_uri() and home.database.exists()
    return [
        # These come first, as a full disk takes no write to the registry.
        *_folders("checkpoint", home.work, needed.checkpoints, cutoff),
        *_folders("cached bundle", home.bundles, needed.cached_bundles, cutoff),
        *_errors(home.prefect / "storage", cutoff),
        *versions,
        *(garbage for garbage in leftovers if garbage.bytes),
        *(_upload(run) for run in uploads if run.touched_at <= cutoff),
        *([] if has_two_registries else _folders("dataset", home.datasets, needed.datasets, cutoff)),
    ]


def collect(agreed: list[Garbage], older_than_days: float) -> list[Garbage]:
    """Delete those of the agreed that are still garbage once this home's runs have ended."""
    with _no_runs(Home.open()):
        current_watcher().doing("Deleting")
        wanted = set(agreed)
        doomed = [garbage for garbage in survey(older_than_days) if garbage in wanted]
        for garbage in doomed:
            garbage.delete()
    return doomed


def _working(records: Iterable[Record], home: Home) -> list[Record]:
    """On any machine. Only of its own runs can this home know that they have died."""
    dead = {name.partition(".")[0] for name in claims.abandoned(home.locks / "runs")}
    return [run for run in records if run.status == "RUNNING" and run.tags.get(runs.FLOW_RUN_TAG) not in dead]


def _spare(name: str) -> list[Version]:
    """All but those with an alias, those that rollbacks return to, and those that retraining would start from."""
    history, versions = read_history(name), list_versions(name)
    needed = {history.champion, *history.rollback_targets()}
    if champion := next((version for version in versions if version.number == history.champion), None):
        peers = [version for version in versions if version.dataset == champion.dataset]
        first = {peer.variant: peer.number for peer in reversed(peers)}
        last_up_to_champion = {peer.variant: peer.number for peer in peers if peer.number <= champion.number}
        needed.update((first | last_up_to_champion).values())
    return [each for each in versions if "work" in each.tags and not each.aliases and each.number not in needed]


def _version(version: Version, run: Record | None) -> Garbage:
    files = _leftovers(run) if run else None

    def delete() -> None:
        holdings.delete_version(version)
        if files:
            files.delete()

    return Garbage("version", str(version), files.bytes if files else 0, delete)


def _leftovers(run: Record) -> Garbage:
    def delete() -> None:
        if run.status != "FINISHED":  # or it would be taken up again, as if it still had its model
            holdings.retire(run.run_id)
        holdings.delete_files(run.run_id, RUN_FOLDERS)

    size = holdings.stored_bytes(run.artifact_uri, RUN_FOLDERS)
    return Garbage("files of a run", f"{run.title} ({run.run_id[:8]})", size, delete)


def _upload(run: Record) -> Garbage:
    def delete() -> None:
        holdings.retire(run.run_id)
        holdings.delete_files(run.run_id, ["dataset"])

    return Garbage("shared dataset", run.title, holdings.stored_bytes(run.artifact_uri, ["dataset"]), delete)


def _folders(kind: str, shelf: Path, needed: set[str], cutoff: float) -> Iterator[Garbage]:
    for folder in sorted(shelf.iterdir()):
        if folder.is_dir() and not folder.is_symlink() and folder.name not in {*needed, WRITERS_OWN}:
            found = [path.lstat() for path in (folder, *folder.rglob("*"))]
            if max(each.st_mtime for each in found) <= cutoff:
                yield Garbage(kind, folder.name, sum(each.st_size for each in found[1:]), partial(_remove, folder))


def _errors(folder: Path, cutoff: float) -> Iterator[Garbage]:
    """Prefect keeps a file for the exception of each run that failed."""
    files = [file for file in folder.glob("*") if file.is_file() and file.stat().st_mtime <= cutoff]

    def delete() -> None:
        for file in files:
            file.unlink()

    if files:
        yield Garbage("errors of failed runs", "prefect/storage", sum(file.stat().st_size for file in files), delete)


def _remove(folder: Path) -> None:
    """Renamed first, so that half of it is never taken for the whole."""
    shutil.rmtree(folder.rename(folder.with_name(f".deleted-{time.time_ns()}")))


@contextmanager
def _no_runs(home: Home) -> Iterator[None]:
    files = {*home.locks.glob(home.model_lock("*").name), *(home.model_lock(model.name) for model in list_models())}
    with ExitStack() as stack:
        for file in [*sorted(files), home.datasets / ".lock"]:
            if claims.is_held(file):
                current_watcher().note("A run is at work. Deleting starts when it has ended.")
            stack.enter_context(FileLock(file))
        yield
