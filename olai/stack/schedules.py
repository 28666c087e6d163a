"""Schedules are Prefect deployments of the retraining flow, one for each model. Call these within `prefect_api`."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from uuid import UUID

import anyio
from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate, DeploymentUpdate, WorkPoolCreate
from prefect.client.schemas.filters import FlowFilter, FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.schedules import CronSchedule
from prefect.client.schemas.sorting import FlowRunSort
from prefect.exceptions import ObjectAlreadyExists, ObjectNotFound
from prefect.server.schemas import schedules as server_schedules
from prefect.workers.process import ProcessWorker
from tzlocal import get_localzone_name

from olai import leases
from olai.environment import shared_prefect_url
from olai.flows.retraining import retrain
from olai.home import Home
from olai.progress import current_reporter
from olai.recipes.errors import suggestion
from olai.recipes.loading import absolute_source, as_setting, built_in_names, load_recipe, recipe_file, replaces_source
from olai.registry.registration import check_inferred_name
from olai.schemas.corpus import public
from olai.schemas.errors import OlaiError
from olai.schemas.frozen import Frozen
from olai.schemas.recipe import Recipe
from olai.tasks import secrets

POOL = "olai"
WORKER_SILENCE = timedelta(seconds=90)  # three of its heartbeats


class LastRun(Frozen):
    state: str
    """Running, Completed, Skipped, Held, Behind, Partial, Failed or Crashed."""
    message: str
    at: datetime


class Schedule(Frozen):
    name: str
    """The model that it retrains."""
    cron: str
    timezone: str
    paused: bool
    next_run: datetime | None
    """In the past while it waits for a worker."""
    last_run: LastRun | None


def timing(cron: str, timezone: str | None = None) -> CronSchedule:
    """Like cron itself, it goes by this machine's clock unless it is told otherwise."""
    zone = timezone or get_localzone_name() or "UTC"
    try:
        CronSchedule(cron="0 0 * * *", timezone=zone)
    except ValueError:
        raise OlaiError(f"--timezone {zone} is not known. Give a name such as Asia/Kolkata.") from None
    advice = "Give five fields, for minute, hour, day, month and weekday: '0 3 * * *' is daily at 03:00."
    if (fields := len(cron.split())) > 5:  # programs disagree on which of them is the seconds
        raise OlaiError(f"--cron {cron!r} has {fields} fields. {advice}")
    try:  # Prefect accepts the 31st of February, and its scheduler then fails for every deployment
        next_times(when := CronSchedule(cron=cron, timezone=zone))
    except ValueError:
        raise OlaiError(f"--cron {cron!r} names no time. {advice}") from None
    return when


def next_times(when: CronSchedule, count: int = 3) -> list[datetime]:
    """As Prefect's scheduler works them out, in the schedule's time zone."""
    return list(anyio.run(server_schedules.CronSchedule(cron=when.cron, timezone=when.timezone).get_dates, count))


def add(
    when: CronSchedule,
    recipe: str | None,
    sources: Sequence[str] = (),
    settings: Sequence[str] = (),
    variants: Sequence[str] = (),
    name: str | None = None,
) -> Schedule:
    """It replaces any schedule that the model has. One that reads another source gives way only to a `name`."""
    loaded = load_recipe(recipe, sources, settings, name)
    if other := _other_source(loaded):
        if name is None:
            raise OlaiError(
                f"{loaded.name} has a schedule already, which reads {other}. Give this source a model of its own with "
                f"--name, or add --name {loaded.name} to replace that schedule."
            )
        current_reporter().note(f"This replaces the schedule that read {other}.")
    check_inferred_name(loaded)
    parameters = _parameters(loaded, recipe, sources, settings)
    parameters["variants"] = list(variants)
    with get_client(sync_client=True) as client:
        with suppress(ObjectAlreadyExists):
            template = ProcessWorker.get_default_base_job_template()
            client.create_work_pool(WorkPoolCreate(name=POOL, type="process", base_job_template=template))
        client.create_deployment(
            client.create_flow(retrain),
            parameters["name"],
            schedules=[DeploymentScheduleCreate(schedule=when)],
            parameters=parameters,
            parameter_openapi_schema=retrain.parameters.model_dump_for_openapi(),
            description=f"Retrains {parameters['name']} when its data or its recipe has changed.",
            work_pool_name=POOL,
            entrypoint=f"{retrain.fn.__module__}.{retrain.fn.__name__}",
            paused=False,
        )
        return _described(client, _find(client, parameters["name"]))


def list_schedules() -> list[Schedule]:
    with get_client(sync_client=True) as client:
        return [_described(client, deployment) for deployment in _deployments(client)]


def pause(name: str) -> Schedule:
    with get_client(sync_client=True) as client:
        client.pause_deployment(_find(client, name).id)
        return _described(client, _find(client, name))


def resume(name: str) -> Schedule:
    with get_client(sync_client=True) as client:
        deployment = _find(client, name)
        client.resume_deployment(deployment.id)
        for schedule in deployment.schedules:  # the Prefect UI pauses these one by one
            client.update_deployment_schedule(deployment.id, schedule.id, active=True)
        return _described(client, _find(client, name))


def remove(name: str) -> None:
    with get_client(sync_client=True) as client:
        deployment = _find(client, name)
        client.delete_deployment(deployment.id)
    secrets.discard(deployment.parameters.get("sources") or [])


def lift_concurrency_limits() -> None:
    """Release 0.1.0 gave each deployment one. It is a lease, whose loss in a restart or a sleep cancels the run."""
    with get_client(sync_client=True) as client:
        for deployment in _deployments(client):
            if deployment.global_concurrency_limit:
                client.update_deployment(deployment.id, DeploymentUpdate(concurrency_limit=None))


def has_worker() -> bool:
    if not shared_prefect_url():  # Prefect counts a stopped worker as online for a while
        return bool(leases.held(Home.open().worker_leases))
    with get_client(sync_client=True) as client, suppress(ObjectNotFound):
        beats = [worker.last_heartbeat_time for worker in client.read_workers_for_work_pool(POOL)]
        return any(beat and datetime.now(UTC) - beat < WORKER_SILENCE for beat in beats)
    return False


def _other_source(recipe: Recipe) -> str | None:
    """The first source of the model's schedule, if that is not this recipe's. One that no longer loads has none."""
    with get_client(sync_client=True) as client, suppress(OlaiError):
        given = _find(client, recipe.name).parameters
        old = given.get("sources") or load_recipe(given.get("recipe"), name=recipe.name).corpus.sources
        if replaces_source(old, recipe.corpus.sources):
            return public(old[0])
    return None


def _parameters(loaded: Recipe, recipe: str | None, sources: Sequence[str], settings: Sequence[str]) -> dict[str, Any]:
    """Parameters that mean the same in the worker's folder, and hold no secret."""
    kept = [_anchored(each, loaded) for each in settings if each.partition("=")[0].strip() != "corpus.sources"]
    replaces_sources = sources or len(kept) < len(settings)
    return {
        "name": loaded.name,
        "recipe": str(recipe_file(recipe)) if recipe and recipe not in built_in_names() else recipe,
        "sources": secrets.hide(loaded.name, list(loaded.corpus.sources)) if replaces_sources else [],
        "settings": kept,
    }


def _anchored(setting: str, loaded: Recipe) -> str:
    key, _, value = (part.strip() for part in setting.partition("="))
    if key in ("corpus.validation_sources", "corpus.test_sources"):
        sources = getattr(loaded.corpus, key.removeprefix("corpus."))
        if any(public(source) != source for source in sources):
            raise OlaiError(f"--set {key} may hold a secret, which Prefect would show. Put it in a recipe file.")
        return as_setting(key, sources)
    if key.partition(".")[0] == "checks":
        return as_setting(key, loaded.checks if key == "checks" else loaded.checks.get(key.removeprefix("checks.")))
    is_path = value.startswith(".") if key.endswith("warm_start") else key == "sampling.grammar" and ":" not in value
    return f"{key}={absolute_source(value, Path.cwd())}" if is_path else setting


def _deployments(client: SyncPrefectClient) -> list[DeploymentResponse]:
    ours = FlowFilter.model_validate({"name": {"any_": [retrain.name]}})
    found: list[DeploymentResponse] = []
    while page := client.read_deployments(flow_filter=ours, offset=len(found)):
        found += page
    return found


def _find(client: SyncPrefectClient, name: str) -> DeploymentResponse:
    deployments = {deployment.name: deployment for deployment in _deployments(client)}
    if name not in deployments:
        advice = suggestion(name, deployments) if deployments else "`olai schedule add` makes one."
        raise OlaiError(f"{name} has no schedule. {advice}")
    return deployments[name]


def _described(client: SyncPrefectClient, deployment: DeploymentResponse) -> Schedule:
    timings = [each.schedule for each in deployment.schedules]
    paused = deployment.paused or not any(each.active for each in deployment.schedules)
    if not paused:  # the server would get round to it, but a local one may stop first
        client.request("POST", "/deployments/{id}/schedule", path_params={"id": deployment.id})
    coming = _first_run(client, deployment.id, ["SCHEDULED"], FlowRunSort.EXPECTED_START_TIME_ASC)
    last = _first_run(client, deployment.id, ["RUNNING", "COMPLETED", "FAILED", "CRASHED"], FlowRunSort.START_TIME_DESC)
    state = last.state if last else None
    return Schedule(
        name=deployment.name,
        cron=", ".join(getattr(each, "cron", "set in Prefect") for each in timings),
        timezone=", ".join(getattr(each, "timezone", None) or "UTC" for each in timings),
        paused=paused,
        next_run=coming.expected_start_time if coming else None,
        last_run=LastRun(state=state.name or "", message=_message(state.message), at=state.timestamp)
        if state
        else None,
    )


def _first_run(client: SyncPrefectClient, deployment_id: UUID, states: list[str], sort: FlowRunSort) -> FlowRun | None:
    wanted = {"deployment_id": {"any_": [deployment_id]}, "state": {"type": {"any_": states}}}
    return next(
        iter(client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(wanted), sort=sort, limit=1)), None
    )


def _message(message: str | None) -> str:
    return (message or "").removeprefix("Flow run encountered an exception: ")
