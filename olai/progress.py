"""Reporting progress to whoever started a run in this process, such as the command line with its progress bars."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class Reporter:
    """The default, which shows nothing."""

    def update(self, activity: str, done: float = 0, total: float | None = None, detail: str = "") -> None:
        """What is going on now. The same activity is sent again as it advances."""

    def note(self, text: str) -> None:
        """Something that should stay on the screen."""

    def branch(self) -> "Reporter":
        """For work that goes on beside other work."""
        return self

    def close(self) -> None:
        """The activity has ended."""


_reporter: ContextVar[Reporter] = ContextVar("reporter")


def current_reporter() -> Reporter:
    return _reporter.get(Reporter())


@contextmanager
def reporting_to(reporter: Reporter) -> Iterator[None]:
    token = _reporter.set(reporter)
    try:
        yield
    finally:
        _reporter.reset(token)
