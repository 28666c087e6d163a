"""What all of olai's tasks share: they retry passing faults, and leave skipping to content-named outputs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ParamSpec, TypeVar

from prefect import State, Task
from prefect.cache_policies import NO_CACHE

from olai.schemas.faults import ServiceDown, describe
from olai.tasks.watching import tell

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

RETRY_DELAYS_SECONDS = [2.0, 4.0, 8.0, 16.0, 30.0]  # together they outlast a server's restart
PASSING_FAULTS = (ServiceDown, OSError)


def step(run_name: str) -> Callable[[Callable[Parameters, Result]], Task[Parameters, Result]]:
    """Make a task. `run_name` may hold its parameters in braces. Its function must be safe to call again."""

    def decorate(function: Callable[Parameters, Result]) -> Task[Parameters, Result]:
        return Task(
            function,
            task_run_name=run_name,
            retries=len(RETRY_DELAYS_SECONDS),
            retry_delay_seconds=RETRY_DELAYS_SECONDS,
            retry_condition_fn=_may_pass,
            cache_policy=NO_CACHE,
            persist_result=False,
        )

    return decorate


@contextmanager
def dispensable(what: str) -> Iterator[None]:
    """For what only describes the work. A lasting fault in it is told, and costs no version and no promotion."""
    try:
        yield
    except PASSING_FAULTS:
        raise
    except Exception as error:
        tell(f"{what} could not be written. {describe(error)}")


def _may_pass(task: Any, task_run: Any, state: State[Any]) -> bool:
    fault = state.result(raise_on_failure=False)
    if not isinstance(fault, PASSING_FAULTS):
        return False
    tell(f"Trying again shortly. {describe(fault)}")
    return True
