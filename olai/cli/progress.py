"""Progress on stderr: a live bar with the time left on a terminal, and plain lines anywhere else."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.progress import (
    BarColumn,
    Progress,
    SpinnerColumn,
    TaskID,
    TaskProgressColumn,
    TextColumn,
    TimeRemainingColumn,
)

from olai.cli.output import console, note, visible
from olai.progress import Reporter, reporting_to

LINE_SECONDS = 10


class Bar(Reporter):
    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._activity: tuple[str, bool] | None = None
        self._task: TaskID | None = None

    def update(self, activity: str, done: float = 0, total: float | None = None, detail: str = "") -> None:
        if self._task is None or self._activity != (activity, total is None):
            self.close()
            self._task = self._progress.add_task(activity, completed=int(done), total=total, detail=detail)
            self._activity = activity, total is None
        self._progress.update(self._task, completed=done, total=total, detail=detail)

    def note(self, text: str) -> None:
        self._progress.console.print(visible(text), soft_wrap=True)

    def branch(self) -> Reporter:
        self.close()
        return Bar(self._progress)

    def close(self) -> None:
        if self._task is not None:
            self._progress.remove_task(self._task)
            self._task = None


class Lines(Reporter):
    def __init__(self) -> None:
        self._activity, self._shown_at = "", 0.0

    def update(self, activity: str, done: float = 0, total: float | None = None, detail: str = "") -> None:
        if activity != self._activity:
            self._activity, self._shown_at = activity, time.monotonic()
        elif total and time.monotonic() - self._shown_at > LINE_SECONDS:
            self._shown_at = time.monotonic()
            note(f"{activity}: {done / total:.0%} {detail}".rstrip())

    def note(self, text: str) -> None:
        note(text)

    def branch(self) -> Reporter:
        return Lines()


@contextmanager
def showing_progress(plain: bool = False) -> Iterator[None]:
    screen = console(stderr=True)
    if plain or not screen.is_interactive:
        with reporting_to(Lines()):
            yield
        return
    words = TextColumn("{task.description}", markup=False), TextColumn("{task.fields[detail]}", markup=False)
    columns = SpinnerColumn(), words[0], BarColumn(24), TaskProgressColumn(), TimeRemainingColumn(True), words[1]
    bar = Progress(*columns, console=screen, transient=True, refresh_per_second=4, redirect_stdout=False)
    with bar, reporting_to(Bar(bar)):
        yield
