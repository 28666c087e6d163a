"""One run of a model at a time, and no run that stays open after its process has died."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import UUID

import httpx
from filelock import FileLock, Timeout
from prefect import get_client
from prefect.exceptions import ObjectNotFound
from prefect.runtime import flow_run
from prefect.states import Crashed

from olai.registry import runs
from olai.schemas.faults import ServiceDown, describe
from olai.schemas.versions import Address
from olai.stack import claims
from olai.stack.home import Home
from olai.stack.watcher import current_watcher
from olai.stack.webhook import announce
from olai.tasks.watching import tell

FAREWELL_SECONDS = 120  # after a flow's code ends, Prefect's client may take this long to report how
DIED = "Its process died. The next run resumes its work."


@contextmanager
def attending(model: str) -> Iterator[None]:
    """Wrap the body of a flow that works on a model. It waits its turn, and its end is recorded however it comes."""
    with on_the_register(model), _turn(model):
        close_dead_runs()
        status = "KILLED"
        try:
            yield
            status = "FAILED"  # what is still open belongs to a variant that failed
        except Exception as error:
            status = "FAILED"
            announce("failed", model, describe(error))
            raise
        finally:
            with suppress(ServiceDown):  # `close_dead_runs` will do it
                runs.close_runs_of(model, flow_run.id or "", status)


def close_dead_runs() -> None:
    """Mark the runs whose processes died in this home, in Prefect and in MLflow. That frees their slots."""
    folder = _register()
    with suppress(Timeout, ServiceDown, httpx.HTTPError), FileLock(folder.with_suffix(".lock"), blocking=False):
        for name in claims.abandoned(folder):
            flow_run_id, _, model = name.partition(".")
            entry = (folder / f"{name}.claim").stat()
            ended_by_itself = entry.st_size > 0
            if ended_by_itself and time.time() - entry.st_mtime < FAREWELL_SECONDS:
                continue
            mark_crashed(UUID(flow_run_id), DIED)
            runs.close_runs_of(model, flow_run_id, "FAILED" if ended_by_itself else "KILLED")
            claims.forget(folder, name)
            if not ended_by_itself:
                announce("failed", model, DIED)


def is_alive_here(flow_run_id: UUID) -> bool:
    return any(name.startswith(str(flow_run_id)) for name in claims.living(_register()))


def mark_crashed(flow_run_id: UUID, reason: str) -> None:
    with get_client(sync_client=True) as client, suppress(ObjectNotFound):
        state = client.read_flow_run(flow_run_id).state
        if not (state and state.is_final()):
            client.set_flow_run_state(flow_run_id, Crashed(message=reason), force=True)


def _register() -> Path:
    return Home.open().locks / "runs"


@contextmanager
def on_the_register(model: str) -> Iterator[None]:
    """Let `close_dead_runs` know of this flow run."""
    name = f"{flow_run.id}.{Address.parse(model).name}"
    with claims.claim(_register(), name):
        try:
            yield
        finally:
            with suppress(OSError):
                (_register() / f"{name}.claim").write_text("ended")


@contextmanager
def _turn(model: str) -> Iterator[None]:
    file = Home.open().model_lock(model)
    if claims.is_held(file):
        tell(f"Another run of {model} is at work. This one starts when it has ended.")
        current_watcher().doing("Waiting")
    with FileLock(file):
        yield
