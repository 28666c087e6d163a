"""Where submitted tasks run. This is the one place that decides it."""

from collections.abc import Iterable
from concurrent.futures import Future
from typing import Any
from uuid import uuid4

from prefect import Task
from prefect.futures import PrefectConcurrentFuture
from prefect.task_engine import run_task_sync
from prefect.task_runners import TaskRunner


def choose_task_runner() -> TaskRunner[Any]:
    return InTurn()


class InTurn(TaskRunner[PrefectConcurrentFuture[Any]]):
    """Runs each task as it is submitted. A training uses every core, and only the main thread hears Ctrl-C."""

    def duplicate(self) -> Any:
        """Prefect calls this as each flow run starts, which is when the choice must be made."""
        return choose_task_runner()

    def submit(  # type: ignore[override]
        self,
        task: Task[..., Any],
        parameters: dict[str, Any],
        wait_for: Iterable[Any] | None = None,
        dependencies: dict[str, Any] | None = None,
    ) -> PrefectConcurrentFuture[Any]:
        task_run_id = uuid4()
        done: Future[Any] = Future()
        done.set_result(run_task_sync(task, task_run_id, None, parameters, wait_for, "state", dependencies))
        return PrefectConcurrentFuture(task_run_id, done)
