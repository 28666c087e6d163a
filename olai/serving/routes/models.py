"""What there is to ask: `/v1/models` as the OpenAI API has it, and the registry's own view."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from olai.schemas.errors import BadRequest, UnknownVersion
from olai.schemas.faults import ServiceDown
from olai.schemas.sampling import Sampling
from olai.schemas.versions import Address, RegisteredModel, Version
from olai.serving.aliases import model_id
from olai.serving.routes.requests import Paging
from olai.serving.state import ServerState, SharedState

routes = APIRouter(tags=["Models"])


class Model(BaseModel):
    id: str
    object: Literal["model"] = "model"
    created: int
    owned_by: Literal["olai"] = "olai"
    version: str = Field(description="The version that answers for it just now.")
    problem: str | None = Field(description="Why that is not the version that the alias points at.")


class ModelInDetail(Model):
    variant: str
    tokenizer: str
    parameters: int
    labels: tuple[str, ...]
    sampling: Sampling


class ModelList(BaseModel):
    object: Literal["list"] = "list"
    data: list[Model]
    first_id: str | None
    last_id: str | None
    has_more: bool


class RegistryView(BaseModel):
    models: list[RegisteredModel]
    outage: str | None = Field(description="Why this may be out of date.")


class VersionInBrief(BaseModel):
    number: int
    variant: str
    created: int
    aliases: tuple[str, ...]


@routes.get("/v1/models")
async def list_models(paging: Annotated[Paging, Query()], state: SharedState) -> ModelList:
    """Each champion as `NAME`, and each other alias as `NAME@ALIAS`. `NAME/NUMBER` works too, though not listed."""
    await _registered(state)
    live = (Model(**_facts(state, address, route.version)) for address, route in state.router.aliases.items())
    models = sorted(live, key=lambda model: (model.created, model.id), reverse=paging.order == "desc")
    ids = [model.id for model in models]
    if paging.after is not None and paging.after not in ids:
        raise BadRequest(f"after = {paging.after!r:.80} is not in the list. Leave it out to start again.")
    rest = models if paging.after is None else models[ids.index(paging.after) + 1 :]
    page = rest[: paging.limit]
    first, last = (page[0].id, page[-1].id) if page else (None, None)
    return ModelList(data=page, first_id=first, last_id=last, has_more=len(rest) > len(page))


@routes.get("/v1/models/{model:path}")
async def show_model(model: str, state: SharedState) -> ModelInDetail:
    """The version behind any form of a model's name, with its labels and its defaults for sampling."""
    async with state.router.use(model) as (version, runner):
        manifest = runner.bundle.manifest
    return ModelInDetail(
        **_facts(state, Address.parse(model), version),
        variant=manifest.variant,
        tokenizer=manifest.settings.tokenizer.kind,
        parameters=manifest.parameters,
        labels=manifest.labels,
        sampling=manifest.recipe.sampling,
    )


@routes.get("/v1/registry")
async def show_registry(state: SharedState) -> RegistryView:
    """Every registered model with its aliases, whether or not it has a champion."""
    return RegistryView(models=await _registered(state), outage=state.watcher.outage)


@routes.get("/v1/registry/{name}")
async def list_versions(name: str, state: SharedState) -> list[VersionInBrief]:
    """A model's versions, newest first."""
    if name not in (model.name for model in await _registered(state)):
        raise UnknownVersion(f"There is no model {name!r:.80}. /v1/registry lists them.")
    if state.watcher.outage:
        raise ServiceDown(state.watcher.outage)
    return [
        VersionInBrief(number=each.number, variant=each.variant, created=_created(each), aliases=each.aliases)
        for each in reversed(await state.registry.versions(name))
    ]


async def _registered(state: ServerState) -> list[RegisteredModel]:
    await state.watcher.started.wait()
    if state.watcher.models is None:
        raise ServiceDown(state.watcher.outage)
    return state.watcher.models


def _facts(state: ServerState, address: Address, version: Version) -> dict[str, Any]:
    attempt = state.watcher.attempts.get(address)
    problem = attempt and attempt.problem
    return {"id": model_id(address), "created": _created(version), "version": str(version), "problem": problem}


def _created(version: Version) -> int:
    return int(version.created.timestamp())
