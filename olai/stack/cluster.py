"""Running submitted tasks on a Dask cluster, whose workers share no disk with this process or each other."""

import os
from concurrent.futures import CancelledError
from importlib import metadata
from typing import Any

from distributed import Client, KilledWorker
from prefect_dask.client import PrefectDaskClient
from prefect_dask.task_runners import DaskTaskRunner, PrefectDaskFuture

from olai.environment import shared_prefect_url
from olai.progress import current_reporter
from olai.registry.connection import is_remote
from olai.schemas.corpus import public
from olai.schemas.errors import OlaiError
from olai.schemas.faults import ServiceDown
from olai.tasks.step import notify

WAIT_SECONDS = 60  # for a first worker


class ClusterFuture(PrefectDaskFuture[Any]):
    """A task on the cluster, whose loss is reported in one line and not as a traceback."""

    def result(self, timeout: float | None = None, raise_on_failure: bool = True) -> Any:
        try:
            return super().result(timeout, raise_on_failure)
        except KilledWorker:
            raise ServiceDown("Each Dask worker that took this task died. See their logs and memory limits.") from None
        except CancelledError:
            raise ServiceDown("The Dask scheduler was lost. Once it is back, the same command resumes.") from None


class ClusterRunner(DaskTaskRunner):
    """Connects at the first task, so a run with nothing to train needs no cluster."""

    @property
    def client(self) -> PrefectDaskClient:
        if self._client is None:
            _check_servers()
            self._connect()
        return super().client

    @property
    def threads(self) -> int:
        by_worker: dict[str, int] = self.client.nthreads()  # type: ignore[no-untyped-call]
        return max(sum(by_worker.values()), 1)

    def submit(self, *arguments: Any, **options: Any) -> ClusterFuture:  # type: ignore[override]
        future = super().submit(*arguments, **options)
        return ClusterFuture(future.task_run_id, future.wrapped_future)

    def _connect(self) -> None:
        where = f"the Dask scheduler at {public(self.address or '')}"
        current_reporter().update("Reaching the cluster")
        try:
            client = super().client
        except ValueError as error:
            raise OlaiError(f"OLAI_DASK_SCHEDULER is no address ({error}). Write it like tcp://HOST:8786.") from None
        except OSError:
            raise ServiceDown(f"There is no answer from {where}. Start it, or unset OLAI_DASK_SCHEDULER.") from None
        try:
            client.wait_for_workers(1, WAIT_SECONDS)
        except TimeoutError:
            raise ServiceDown(f"No worker joined {where} in {WAIT_SECONDS} s. Start one with `dask worker`.") from None
        _check_workers(client)
        notify(f"Working on {where}, {self.threads} tasks at a time. Prefect and MLflow show the progress.")
        current_reporter().update("Working on the cluster")


def _check_servers() -> None:
    if not (is_remote() and shared_prefect_url()):
        advice = "Set MLFLOW_TRACKING_URI and PREFECT_API_URL to servers that they can reach, or unset it."
        raise OlaiError(f"OLAI_DASK_SCHEDULER is set, but Dask's workers cannot use this home's own stores. {advice}")


def _check_workers(client: Client) -> None:
    release = metadata.version("olai")

    def fault() -> str | None:
        """Runs on a worker, which may have no olai: so it is sent whole, and uses only the standard library."""
        if not any(found.version == release for found in metadata.distributions(name="olai")):
            return f"does not have olai {release}. Install it there"
        if not os.environ.get("MLFLOW_TRACKING_URI", "").startswith(("http:", "https:")):
            return "has no MLflow server. Set MLFLOW_TRACKING_URI there"
        return None

    for worker, found in client.run(fault, on_error="ignore").items():
        if found:
            raise OlaiError(f"The Dask worker at {worker} {found}, and start it again.")
