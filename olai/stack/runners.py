"""Where submitted tasks run. This is the one place that decides it."""

import os
from collections.abc import Iterable
from concurrent.futures import Future
from importlib.util import find_spec
from threading import Event
from typing import Any
from uuid import uuid4

from prefect import Task
from prefect.context import FlowRunContext
from prefect.futures import PrefectConcurrentFuture
from prefect.task_engine import run_task_sync
from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner

from olai.cores import trainings_at_once
from olai.progress import Reporter, current_reporter, reporting_to
from olai.schemas.errors import OlaiError


def choose_task_runner() -> TaskRunner[Any]:
    if not (address := os.environ.get("OLAI_DASK_SCHEDULER", "").strip()):
        return ThreadRunner(threads) if (threads := trainings_at_once()) > 1 else SequentialRunner()
    if not find_spec("prefect_dask"):
        advice = 'Run `pip install ".[dask]"` in the folder of olai, or unset it.'
        raise OlaiError(f"OLAI_DASK_SCHEDULER is set, but the dask extra is not installed. {advice}")
    from olai.stack.cluster import ClusterRunner

    return ClusterRunner(address=address)


def tasks_at_once() -> int:
    """How many submitted tasks the current flow can have running just now."""
    context = FlowRunContext.get()
    return int(getattr(context and context.task_runner, "threads", 1))


class SequentialRunner(TaskRunner[PrefectConcurrentFuture[Any]]):
    """Runs each task as it is submitted, where one training uses every core."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]

    def duplicate(self) -> Any:
        """Prefect calls this as each flow run starts, which is when the choice must be made."""
        return choose_task_runner()

    def submit(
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


class ThreadRunner(ThreadPoolTaskRunner[Any]):
    """Runs tasks side by side. Only the main thread hears Ctrl-C, so the others stop as they next report progress."""

    def __init__(self, threads: int) -> None:
        super().__init__(threads)
        self.threads, self._is_leaving = threads, Event()

    def submit(self, task: Task[..., Any], *arguments: Any, **options: Any) -> PrefectConcurrentFuture[Any]:
        reporter = current_reporter().branch()
        with reporting_to(_Interruptible(reporter, self._is_leaving)):  # the task's thread copies this context
            future = super().submit(task, *arguments, **options)
        future.wrapped_future.add_done_callback(lambda _: reporter.close())
        return future

    def __exit__(self, *error: Any) -> None:
        self._is_leaving.set()
        super().__exit__(*error)


class _Interruptible(Reporter):
    def __init__(self, reporter: Reporter, is_leaving: Event) -> None:
        self._reporter, self._is_leaving = reporter, is_leaving

    def update(self, activity: str, done: float = 0, total: float | None = None, detail: str = "") -> None:
        if self._is_leaving.is_set():
            raise KeyboardInterrupt
        self._reporter.update(activity, done, total, detail)

    def note(self, text: str) -> None:
        self._reporter.note(text)
