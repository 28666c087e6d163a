"""Making versions, and writing on them."""

from collections.abc import Mapping

from mlflow.exceptions import MlflowException

from olai.registry.catalog import MARK, as_version, find_model, list_versions
from olai.registry.connection import connect
from olai.registry.files import MODEL_FOLDER, artifact_uri
from olai.registry.ledger import LEDGER_TAG, new_ledger
from olai.schemas.versions import Version

MAX_TEXT = 5000  # the width of MLflow's columns, which PostgreSQL holds it to


def ensure_model(name: str, description: str = "") -> None:
    model = find_model(name)
    with connect() as client:
        if model is None:
            ledger = new_ledger(name)
            try:
                client.create_registered_model(name, {MARK: "text model", LEDGER_TAG: ledger}, description[:MAX_TEXT])
            except MlflowException as error:
                if error.error_code != "RESOURCE_ALREADY_EXISTS":
                    raise
                client.delete_run(ledger)
        elif MARK not in client.get_registered_model(name).tags:  # it was made in the MLflow UI
            client.set_registered_model_tag(name, MARK, "text model")
        elif description and not model.description:
            client.update_registered_model(name, description[:MAX_TEXT])


def register(name: str, run_id: str, work: str, tags: Mapping[str, str], description: str = "") -> Version:
    """Make a version of the model that a run has stored, unless an earlier try has. It is one write, so it is whole."""
    if made := list_versions(name, work=work):
        return made[0]
    source, tags = f"{artifact_uri(run_id)}/{MODEL_FOLDER}", {**tags, "work": work}
    with connect() as client:
        return as_version(client.create_model_version(name, source, run_id, tags, None, description[:MAX_TEXT]), {})


def set_version_tags(version: Version, tags: Mapping[str, str]) -> None:
    """One by one, in the order given."""
    with connect() as client:
        for key, value in tags.items():
            client.set_model_version_tag(version.name, str(version.number), key, value[:MAX_TEXT])


def describe_version(version: Version, description: str) -> None:
    with connect() as client:
        client.update_model_version(version.name, str(version.number), description[:MAX_TEXT])


def set_alias(version: Version, alias: str) -> None:
    """For any alias but the champion, which moves through the ledger."""
    with connect() as client:
        client.set_registered_model_alias(version.name, alias, str(version.number))


def remove_alias(name: str, alias: str) -> None:
    with connect() as client:
        client.delete_registered_model_alias(name, alias)
