"""A schedule, as `olai schedule list` shows it."""

from datetime import datetime

from olai.schemas.frozen import Frozen


class LastRun(Frozen):
    state: str
    """Running, Completed, Skipped, Partial, Failed or Crashed."""
    message: str
    at: datetime


class Schedule(Frozen):
    name: str
    """The model that it retrains."""
    cron: str
    timezone: str
    paused: bool
    next_run: datetime | None
    """In the past while it waits for a worker."""
    last_run: LastRun | None
