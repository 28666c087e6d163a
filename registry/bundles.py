"""The bundles of versions: where they lie in the artifact store, and on this machine."""

import hashlib
import shutil
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from olai.home import Home
from olai.inference.bundle import Bundle, verified_manifest
from olai.registry.catalog import catalog
from olai.registry.connection import connect
from olai.schemas.errors import BadBundle, DamagedBundle, UnknownVersion
from olai.schemas.versions import Version
from olai.storage import publishing, sync, unpublish

MODEL_FOLDER = "model"  # in a run's artifacts
BUNDLE_FOLDER = "data/bundle"  # in the model
REMEDY = "`olai run` of its recipe makes a new version in its place, unless you restore it from a backup."


def open_version(version: Version) -> Bundle:
    bundle = Bundle.open(fetch_bundle(version), str(version), REMEDY)
    recipe = bundle.manifest.recipe.model_copy(update={"name": version.name})  # it may have been renamed in MLflow
    bundle.manifest = bundle.manifest.model_copy(update={"recipe": recipe})
    return bundle


def is_damaged(version: Version) -> bool:
    """Not if only a newer olai can open it."""
    try:
        open_version(version)
    except BadBundle as error:
        return isinstance(error, DamagedBundle)
    return False


def fetch_bundle(version: Version) -> Path:
    """The folder of a version's bundle on this machine. The code that lies beside it in the registry stays there."""
    if not (model_uri := catalog().model_uri(version)):
        raise UnknownVersion(f"{version} was deleted. `olai models {version.name}` lists the rest.")
    local = _local_bundle(model_uri)
    folder = local or cached_bundle(model_uri)
    if not (local or _keep_if_intact(folder)):
        from olai.registry.artifacts import download  # MLflow

        download(model_uri, BUNDLE_FOLDER, folder)
    if folder.is_dir():
        return folder
    if local and not local.is_relative_to(Home.open().path):  # other machines may have it, so no run may replace it
        raise BadBundle(f"{version} has no bundle on this machine. Mount the folder that its run has for artifacts.")
    raise DamagedBundle(f"{version} has no bundle in the artifact store. {REMEDY}")


def _keep_if_intact(copy: Path) -> bool:
    if not copy.exists():
        return False
    try:
        with suppress(ValueError):  # a newer olai wrote it, as opening it will say
            verified_manifest(copy)
    except DamagedBundle:
        with suppress(FileNotFoundError):  # another process was first
            unpublish(copy)
        return False
    return True


def upload_model(run_id: str, model: Path) -> str:
    """Store an MLflow model among a run's artifacts, and return its URI. Its bundle will not need to be fetched."""
    with connect() as client:
        client.log_artifacts(run_id, str(model), MODEL_FOLDER)
        model_uri = f"{client.get_run(run_id).info.artifact_uri}/{MODEL_FOLDER}"
    if folder := _local_bundle(model_uri):
        sync(folder)
    else:
        shutil.rmtree(cached := cached_bundle(model_uri), ignore_errors=True)  # of an earlier try
        with publishing(cached) as draft:
            shutil.copytree(model / BUNDLE_FOLDER, draft)
    return model_uri


def cached_bundle(model_uri: str) -> Path:
    """Where the bundle of a model in a remote store is kept once it has been fetched."""
    parent = home.bundles if (home := Home.open()).is_writable else Path(_scratch_folder().name)
    return parent / hashlib.sha256(model_uri.encode()).hexdigest()[:16]


@cache
def _scratch_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="olai-")


def _local_bundle(model_uri: str) -> Path | None:
    """Where the bundle is, if the artifact store is a folder on this machine."""
    if (parts := urlsplit(model_uri)).scheme == "file":
        return Path(url2pathname(parts.path)) / BUNDLE_FOLDER
    return None if parts.scheme[1:] else Path(model_uri) / BUNDLE_FOLDER  # one letter is a drive
