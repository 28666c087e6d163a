"""Registered models and their versions: finding them, and writing their tags, descriptions and aliases."""

from collections.abc import Mapping

from olai.registry.catalog import ALERT_TAG, catalog
from olai.registry.connection import connect
from olai.schemas.errors import UnknownVersion
from olai.schemas.recipe import Gate
from olai.schemas.versions import CHAMPION, Address, Alert, RegisteredModel, Version

POLICY_TAG = "olai.gate"

MAX_TEXT = 5000  # the width of MLflow's columns, which PostgreSQL holds it to


def list_models() -> list[RegisteredModel]:
    """The models that olai feeds, with their aliases."""
    return catalog().models()


def find_model(name: str) -> RegisteredModel | None:
    if Address.parse(name).name != name:
        raise UnknownVersion(f"{name} is a version, where a model is wanted. Write {Address.parse(name).name}.")
    return catalog().model(name)


def get_model(name: str) -> RegisteredModel:
    if model := find_model(name):
        return model
    if known := [model.name for model in list_models()]:
        raise UnknownVersion(f"There is no model {name}. The registry has {', '.join(known[:20])}.")
    raise UnknownVersion(f"There is no model {name}: the registry is empty. `olai run kural` trains a first one.")


def list_versions(name: str, **tags: str) -> list[Version]:
    """A model's versions that have these tags, oldest first; none if there is no such model."""
    return catalog().versions(model, tags) if (model := find_model(name)) else []


def find_version(model: RegisteredModel, number: int | None) -> Version | None:
    return None if number is None else catalog().version(model, number)


def find_champion(name: str) -> Version | None:
    model = find_model(name)
    return find_version(model, model.champion) if model else None


def resolve(model: str) -> Version:
    """The version that `kural`, `kural@alias` or `kural/3` means just now. Never a path."""
    address = Address.parse(model)
    found, name = get_model(address.name), address.name
    number = found.aliases.get(address.alias) if address.number is None else address.number
    if version := find_version(found, number):
        return version
    if address.number is not None:
        raise UnknownVersion(f"{name} has no version {number}. `olai models {name}` lists them.")
    if address.alias == CHAMPION:
        advice = f"`olai models {name}` lists its versions, and `olai promote {name}/N` makes one the champion."
        raise UnknownVersion(f"{name} has no champion. {advice}")
    raise UnknownVersion(f"{name} has no alias @{address.alias}. `olai models {name}` lists its aliases.")


def read_policy(name: str) -> Gate | None:
    """The `[gate]` of the model's latest run."""
    with connect() as client:
        return Gate.from_tag(client.get_registered_model(name).tags.get(POLICY_TAG))


def set_policy(name: str, policy: Gate) -> None:
    if read_policy(name) != policy:
        with connect() as client:
            client.set_registered_model_tag(name, POLICY_TAG, policy.model_dump_json(exclude_defaults=True))


def set_alert(name: str, alert: Alert | None) -> None:
    with connect() as client:
        if alert:
            short = alert.model_copy(update={"reason": alert.reason[: MAX_TEXT // 4]})
            client.set_registered_model_tag(name, ALERT_TAG, short.model_dump_json())
        elif ALERT_TAG in client.get_registered_model(name).tags:
            client.delete_registered_model_tag(name, ALERT_TAG)


def read_description(version: Version) -> str:
    with connect() as client:
        return str(client.get_model_version(version.name, str(version.number)).description or "")


def set_version_tags(version: Version, tags: Mapping[str, str]) -> None:
    """One by one, in the order given."""
    with connect() as client:
        for key, value in tags.items():
            client.set_model_version_tag(version.name, str(version.number), key, value[:MAX_TEXT])


def describe_version(version: Version, description: str) -> None:
    with connect() as client:
        client.update_model_version(version.name, str(version.number), description[:MAX_TEXT])


def set_alias(version: Version, alias: str) -> None:
    """For any alias but the champion, which moves through its history."""
    with connect() as client:
        client.set_registered_model_alias(version.name, alias, str(version.number))


def remove_alias(name: str, alias: str) -> None:
    with connect() as client:
        client.delete_registered_model_alias(name, alias)
