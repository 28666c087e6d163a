"""The run lock and the reaper: one run of a model at a time, and none left open after its process has died."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from uuid import UUID

import httpx
from filelock import FileLock, Timeout
from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowFilter, FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.exceptions import ObjectNotFound
from prefect.runtime import flow_run
from prefect.states import Crashed

from olai import leases
from olai.environment import shared_mlflow_uri
from olai.home import Home
from olai.progress import current_reporter
from olai.registry import runs
from olai.registry.locks import RegistryLock
from olai.registry.runs import close_runs_of
from olai.schemas.errors import OlaiError
from olai.schemas.faults import ServiceDown, describe
from olai.schemas.versions import Address
from olai.tasks.alerts import report_failure
from olai.tasks.step import notify, step

FINAL_STATE_SECONDS = 120  # after a flow's code ends, Prefect's client may take this long to report how
MAX_START = timedelta(minutes=2)
MAX_SILENCE = timedelta(minutes=15)  # five of a flow run's heartbeats
DIED = "Its process died. The next run resumes its work."
SILENT = f"The run's worker has sent no heartbeat for {MAX_SILENCE.seconds // 60} minutes."


@contextmanager
def run_lock(model: str, scheduled: bool = False) -> Iterator[None]:
    """For the body of a flow that works on a model. It waits for the lock, and closes its MLflow runs at any exit."""
    with run_lease(model), _model_lock(model), ExitStack() as stack:
        reap_dead_runs()
        status = "KILLED"
        try:
            if shared_mlflow_uri():
                stack.enter_context(_lock_registry(model).held())
            yield
            status = "FAILED"  # what is still open belongs to a variant that failed
        except Exception as error:
            status = "FAILED"
            report_failure(model, describe(error), scheduled)
            raise
        finally:
            with suppress(ServiceDown, OlaiError):  # `reap_dead_runs` will do it
                runs.close_runs_of(model, flow_run.id or "", status)


def flow_run_tags() -> dict[str, str]:
    """For each MLflow run that a flow opens, so that it is closed with the flow."""
    return {runs.FLOW_RUN_TAG: flow_run.id or ""}


def reap_dead_runs() -> None:
    """Mark the runs whose processes died in this home, in Prefect and in MLflow."""
    folder = Home.open().run_leases
    with suppress(Timeout, ServiceDown, httpx.HTTPError), FileLock(folder.with_suffix(".lock"), blocking=False):
        for name in leases.expired(folder):
            flow_run_id, _, model = name.partition(".")
            status = (folder / f"{name}.claim").stat()
            ended_by_itself = status.st_size > 0
            if ended_by_itself and time.time() - status.st_mtime < FINAL_STATE_SECONDS:
                continue
            _mark_crashed(UUID(flow_run_id), DIED)
            runs.close_runs_of(model, flow_run_id, "FAILED" if ended_by_itself else "KILLED")
            leases.remove(folder, name)
            if not ended_by_itself:
                report_failure(model, DIED)


def reap_lost_runs(flow_name: str) -> None:
    """Mark the scheduled runs that have no lease in this home as crashed, if their worker or its machine has died."""
    ours = FlowFilter.model_validate({"name": {"any_": [flow_name]}})
    unfinished = FlowRunFilter.model_validate({"state": {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}})
    with get_client(sync_client=True) as client:
        for run in client.read_flow_runs(flow_filter=ours, flow_run_filter=unfinished):
            if reason := _why_lost(client, run):
                model = str(run.parameters.get("name"))
                _mark_crashed(run.id, reason)
                close_runs_of(model, str(run.id), "KILLED")
                report_failure(model, reason)


def _why_lost(client: SyncPrefectClient, run: FlowRun) -> str | None:
    if run.state is None or _is_alive_here(run.id):
        return None
    age = datetime.now(UTC) - run.state.timestamp
    if run.state.is_pending():
        return "Its worker stopped before it could start." if age > MAX_START else None
    return SILENT if age > MAX_SILENCE and is_silent(client, run) else None


def is_silent(client: SyncPrefectClient, run: FlowRun) -> bool:
    recent = {
        "occurred": {"since": (datetime.now(UTC) - MAX_SILENCE).isoformat()},
        "any_resource": {"id": [f"prefect.flow-run.{run.id}"]},
    }
    return not client.request("POST", "/events/filter", json={"filter": recent, "limit": 1}).json()["events"]


def _is_alive_here(flow_run_id: UUID) -> bool:
    return any(name.startswith(str(flow_run_id)) for name in leases.held(Home.open().run_leases))


def _mark_crashed(flow_run_id: UUID, reason: str) -> None:
    with get_client(sync_client=True) as client, suppress(ObjectNotFound):
        state = client.read_flow_run(flow_run_id).state
        if not (state and state.is_final()):
            client.set_flow_run_state(flow_run_id, Crashed(message=reason), force=True)


@contextmanager
def run_lease(model: str) -> Iterator[None]:
    """Let `reap_dead_runs` find this flow run if its process dies."""
    name = f"{flow_run.id}.{Address.parse(model).name}"
    with leases.lease(Home.open().run_leases, name):
        try:
            yield
        finally:
            with suppress(OSError):
                (Home.open().run_leases / f"{name}.claim").write_text("ended")


@contextmanager
def _model_lock(model: str) -> Iterator[None]:
    file = Home.open().model_lock(model)
    if leases.is_held(file):
        _say_waiting(model)
    with FileLock(file):
        yield


@step("lock the model")
def _lock_registry(model: str) -> RegistryLock:
    (lock := RegistryLock(model)).acquire(on_wait=cache(partial(_say_waiting, model)))  # said once
    return lock


def _say_waiting(model: str) -> None:
    notify(f"Another run of {model} is in progress. This one starts when it has ended.")
    current_reporter().update("Waiting")
