"""Whoever watches a run from the process that started it, such as the command line's progress bars."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class Watcher:
    """This one shows nothing."""

    def doing(self, activity: str, done: float = 0, total: float | None = None, detail: str = "") -> None:
        """What is going on now. The same activity is sent again as it advances."""

    def note(self, text: str) -> None:
        """Something that should stay on the screen."""


_watcher: ContextVar[Watcher] = ContextVar("watcher")


def current_watcher() -> Watcher:
    return _watcher.get(Watcher())


@contextmanager
def watched_by(watcher: Watcher) -> Iterator[None]:
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)
