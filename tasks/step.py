"""What all tasks share: retries of transient errors, logging, and no Prefect cache, as outputs are named by content."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, ParamSpec, TypeVar, cast

from prefect import State, Task, get_run_logger
from prefect.cache_policies import NO_CACHE
from prefect.exceptions import MissingContextError
from prefect.states import Completed

from olai.progress import current_reporter
from olai.schemas.faults import ServiceDown, describe

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

RETRY_DELAYS_SECONDS = [2.0, 4.0, 8.0, 16.0, 30.0]  # together they outlast a server's restart
TRANSIENT_ERRORS = (ServiceDown, OSError)


def step(run_name: str, retried: bool = True) -> Callable[[Callable[Parameters, Result]], Task[Parameters, Result]]:
    """Make a task. `run_name` may hold its parameters in braces. Its function must be safe to call again."""

    def decorate(function: Callable[Parameters, Result]) -> Task[Parameters, Result]:
        return Task(
            function,
            task_run_name=run_name,
            retries=len(RETRY_DELAYS_SECONDS) if retried else 0,
            retry_delay_seconds=RETRY_DELAYS_SECONDS,
            retry_condition_fn=_should_retry,
            cache_policy=NO_CACHE,
            persist_result=False,
        )

    return decorate


@contextmanager
def best_effort(what: str) -> Iterator[None]:
    """For what only describes the work. A lasting error in it is reported, and costs no version or promotion."""
    try:
        yield
    except TRANSIENT_ERRORS:
        raise
    except Exception as error:
        notify(f"{what} could not be written. {describe(error)}")


def _should_retry(task: Any, task_run: Any, state: State[Any]) -> bool:
    error = state.result(raise_on_failure=False)
    if not isinstance(error, TRANSIENT_ERRORS):
        return False
    notify(f"Trying again shortly. {describe(error)}")
    return True


def completed(result: Result, message: str, name: str = "Completed") -> Result:
    """What a flow returns, so that its state in Prefect says what happened. Its caller gets the result."""
    return cast(Result, Completed(name=name, message=message, data=result))


def notify(note: str) -> None:
    """Tell whoever started the run, and Prefect's log."""
    current_reporter().note(note)
    log(note)


def log(line: str) -> None:
    with suppress(MissingContextError):
        get_run_logger().info("%s", line)
