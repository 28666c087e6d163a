"""The worker that runs schedules, one run at a time, and clears away runs that have died."""

import uuid
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

import anyio
import httpx
from prefect import get_client, settings
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowFilter, FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.workers.process import ProcessWorker

from olai.flows.retraining import retrain
from olai.flows.schedules import POOL
from olai.registry.runs import close_runs_of
from olai.schemas.faults import ServiceDown
from olai.stack import claims
from olai.stack.home import Home
from olai.stack.service import HOST
from olai.stack.webhook import announce
from olai.tasks.attendance import close_dead_runs, is_alive_here, mark_crashed

POLL_SECONDS = 5
LONGEST_START = timedelta(minutes=2)
LONGEST_SILENCE = timedelta(minutes=15)  # five of a flow run's heartbeats


def work(health_port: int | None = None) -> None:
    """Until interrupted. Call it within `prefect_api`."""
    changes: dict[Any, object] = {"worker.query_seconds": POLL_SECONDS}
    if health_port:
        changes |= {"worker.webserver.host": HOST, "worker.webserver.port": health_port}
    folder = Home.open().workers
    for name in claims.abandoned(folder):
        claims.forget(folder, name)
    with claims.claim(folder, uuid.uuid4().hex), settings.temporary_settings(changes):
        anyio.run(_work, health_port is not None)


async def _work(with_healthcheck: bool) -> None:
    worker = ProcessWorker(POOL, limit=1)  # a training uses every core, against a budget of time
    async with anyio.create_task_group() as group:
        group.start_soon(_keep_clearing)
        await worker.start(with_healthcheck=with_healthcheck, printer=lambda *_: None)
        group.cancel_scope.cancel()


async def _keep_clearing() -> None:
    while True:
        await anyio.to_thread.run_sync(_clear)
        await anyio.sleep(POLL_SECONDS)


def _clear() -> None:
    with suppress(httpx.HTTPError, ServiceDown, OSError):  # the next round tries again
        close_dead_runs()
        close_lost_runs()


def close_lost_runs() -> None:
    """Runs that left no trace in this home: their worker died as it started them, or their machine has gone."""
    ours = FlowFilter.model_validate({"name": {"any_": [retrain.name]}})
    unfinished = FlowRunFilter.model_validate({"state": {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}})
    with get_client(sync_client=True) as client:
        for run in client.read_flow_runs(flow_filter=ours, flow_run_filter=unfinished):
            if reason := _why_lost(client, run):
                model = str(run.parameters.get("name"))
                mark_crashed(run.id, reason)
                close_runs_of(model, str(run.id), "KILLED")
                announce("failed", model, reason)


def _why_lost(client: SyncPrefectClient, run: FlowRun) -> str | None:
    if run.state is None or is_alive_here(run.id):
        return None
    age = datetime.now(UTC) - run.state.timestamp
    if run.state.is_pending():
        return "Its worker stopped before it could start." if age > LONGEST_START else None
    return "Nothing has been heard of it for too long." if age > LONGEST_SILENCE and is_silent(client, run) else None


def is_silent(client: SyncPrefectClient, run: FlowRun) -> bool:
    recent = {
        "occurred": {"since": (datetime.now(UTC) - LONGEST_SILENCE).isoformat()},
        "any_resource": {"id": [f"prefect.flow-run.{run.id}"]},
    }
    return not client.request("POST", "/events/filter", json={"filter": recent, "limit": 1}).json()["events"]
