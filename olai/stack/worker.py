"""The worker that runs schedules, one run at a time, and reaps runs that have died."""

import uuid
from contextlib import suppress
from typing import Any

import anyio
import httpx
from prefect import settings
from prefect.workers.process import ProcessWorker

from olai import leases
from olai.flows.retraining import retrain
from olai.home import Home
from olai.schemas.errors import OlaiError
from olai.schemas.faults import ServiceDown
from olai.stack.schedules import POOL, lift_concurrency_limits
from olai.stack.servers import HOST
from olai.tasks.liveness import reap_dead_runs, reap_lost_runs

POLL_SECONDS = 5


def work(health_port: int | None = None) -> None:
    """Until interrupted. Call it within `prefect_api`."""
    changes: dict[Any, object] = {"worker.query_seconds": POLL_SECONDS}
    if health_port:
        changes |= {"worker.webserver.host": HOST, "worker.webserver.port": health_port}
    lift_concurrency_limits()
    folder = Home.open().worker_leases
    for name in leases.expired(folder):
        leases.remove(folder, name)
    with leases.lease(folder, uuid.uuid4().hex), settings.temporary_settings(changes):
        anyio.run(_work, health_port is not None)


async def _work(with_healthcheck: bool) -> None:
    worker = ProcessWorker(POOL, limit=1)  # a training uses every core, against a budget of time
    async with anyio.create_task_group() as group:
        group.start_soon(_keep_reaping)
        await worker.start(with_healthcheck=with_healthcheck, printer=lambda *_: None)
        group.cancel_scope.cancel()


async def _keep_reaping() -> None:
    while True:
        await anyio.to_thread.run_sync(_reap)
        await anyio.sleep(POLL_SECONDS)


def _reap() -> None:
    with suppress(httpx.HTTPError, ServiceDown, OlaiError, OSError):  # the next round tries again
        reap_dead_runs()
        reap_lost_runs(retrain.name)
