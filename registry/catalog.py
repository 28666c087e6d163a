"""Looking up registered models and versions.

The embedded store is read with SQL, since importing MLflow takes several times as long as all else that `olai models`
or `olai generate` does. Every write, and every read from a server, goes through MLflow's client.
"""

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, Protocol

from olai.environment import shared_mlflow_uri
from olai.home import Home
from olai.registry import embedded
from olai.registry.connection import connect, every_page, unless_missing
from olai.schemas.versions import CHAMPION, Alert, RegisteredModel, Version

PAGE_SIZE = 1000
OLAI_TAG = "olai"  # the tag that tells olai's models from others on a shared server
ALERT_TAG = "olai.alert"

_MODELS = """
    SELECT name, description, last_updated_time, aliases, tags FROM registered_models
    LEFT JOIN (SELECT name, json_group_object(alias, version) aliases FROM registered_model_aliases GROUP BY name)
        USING (name)
    LEFT JOIN (SELECT name, json_group_object(key, value) tags FROM registered_model_tags GROUP BY name) USING (name)
    WHERE name = coalesce(:name, name) ORDER BY name
"""
_CHOSEN = "name = :name AND version = coalesce(:number, version)"
_NOT_DELETED = "current_stage != 'Deleted_Internal'"
_VERSIONS = f"""
    SELECT version, run_id, creation_time, tags FROM model_versions
    LEFT JOIN (SELECT version, json_group_object(key, value) tags FROM model_version_tags WHERE {_CHOSEN} GROUP BY 1)
        USING (version)
    WHERE {_CHOSEN} AND {_NOT_DELETED} ORDER BY version
"""
_MODEL_URI = f"SELECT coalesce(storage_location, source) FROM model_versions WHERE {_CHOSEN} AND {_NOT_DELETED}"


class Catalog(Protocol):
    def models(self) -> list[RegisteredModel]:
        """Those that olai feeds, by name."""

    def model(self, name: str) -> RegisteredModel | None: ...

    def versions(self, model: RegisteredModel, tags: Mapping[str, str]) -> list[Version]:
        """Those that have these tags, oldest first."""

    def version(self, model: RegisteredModel, number: int) -> Version | None: ...

    def model_uri(self, version: Version) -> str | None:
        """Where the version's files are. None if it has been deleted."""


def catalog() -> Catalog:
    return ClientCatalog() if shared_mlflow_uri() else EmbeddedCatalog(Home.open())


class ClientCatalog:
    def models(self) -> list[RegisteredModel]:
        ours = f"tags.{OLAI_TAG} LIKE '%'"
        with connect() as client:
            found = every_page(lambda token: client.search_registered_models(ours, PAGE_SIZE, page_token=token))
            return [*map(self._model, found)]

    def model(self, name: str) -> RegisteredModel | None:
        found = unless_missing(lambda client: client.get_registered_model(name))
        return self._model(found) if found else None

    def versions(self, model: RegisteredModel, tags: Mapping[str, str]) -> list[Version]:
        wanted = " AND ".join([f"name = '{model.name}'", *(f"tags.{key} = '{value}'" for key, value in tags.items())])
        with connect() as client:
            order = ["version_number ASC"]
            found = every_page(lambda token: client.search_model_versions(wanted, PAGE_SIZE, order, token))
            return [self._version(model, version) for version in found]

    def version(self, model: RegisteredModel, number: int) -> Version | None:
        found = unless_missing(lambda client: client.get_model_version(model.name, str(number)))
        return self._version(model, found) if found else None

    def model_uri(self, version: Version) -> str | None:
        return unless_missing(lambda client: client.get_model_version_download_uri(version.name, str(version.number)))

    def _model(self, found: Any) -> RegisteredModel:
        return _model(found.name, found.description, found.last_updated_timestamp, found.aliases, found.tags)

    def _version(self, model: RegisteredModel, found: Any) -> Version:
        return _version(model, int(found.version), found.run_id, found.creation_timestamp, found.tags)


class EmbeddedCatalog:
    def __init__(self, home: Home) -> None:
        self._home = home

    def models(self) -> list[RegisteredModel]:
        return [model for model, tags in self._models(None) if OLAI_TAG in tags]

    def model(self, name: str) -> RegisteredModel | None:
        return next((model for model, _ in self._models(name)), None)

    def versions(self, model: RegisteredModel, tags: Mapping[str, str]) -> list[Version]:
        return [version for version in self._versions(model, None) if tags.items() <= version.tags.items()]

    def version(self, model: RegisteredModel, number: int) -> Version | None:
        return next(iter(self._versions(model, number)), None)

    def model_uri(self, version: Version) -> str | None:
        rows = embedded.select(self._home, _MODEL_URI, name=version.name, number=version.number)
        return next((embedded.relocated(self._home, uri) for (uri,) in rows), None)

    def _models(self, name: str | None) -> list[tuple[RegisteredModel, dict[str, str]]]:
        rows = embedded.select(self._home, _MODELS, name=name)
        decoded = [(name, about, at, _object(aliases), _object(tags)) for name, about, at, aliases, tags in rows]
        return [(_model(*row), row[-1]) for row in decoded]

    def _versions(self, model: RegisteredModel, number: int | None) -> list[Version]:
        rows = embedded.select(self._home, _VERSIONS, name=model.name, number=number)
        return [_version(model, number, run_id, created, _object(tags)) for number, run_id, created, tags in rows]


def _object(text: str | None) -> dict[str, Any]:
    return dict(json.loads(text or "{}"))


def _model(
    name: str, description: str | None, updated: int, aliases: dict[str, int], tags: Mapping[str, str]
) -> RegisteredModel:
    """An alert about an earlier champion no longer holds."""
    alert, champion = Alert.from_tag(tags.get(ALERT_TAG)), aliases.get(CHAMPION)
    return RegisteredModel(
        name=name,
        description=description or "",
        aliases=aliases,
        updated=_time(updated),
        alert=alert if alert and alert.champion == (champion and int(champion)) else None,
    )


def _version(model: RegisteredModel, number: int, run_id: str | None, created: int, tags: dict[str, str]) -> Version:
    """A search leaves out the versions' aliases, so they come from the model."""
    aliases = tuple(sorted(alias for alias, held_by in model.aliases.items() if held_by == number))
    return Version(
        name=model.name, number=number, run_id=run_id or "", created=_time(created), aliases=aliases, tags=tags
    )


def _time(milliseconds: int) -> datetime:
    return datetime.fromtimestamp(milliseconds // 1000, UTC)
