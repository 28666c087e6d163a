"""How tasks tell whoever started them what is going on. Prefect's log hears the notes too."""

from contextlib import suppress

from prefect import get_run_logger
from prefect.exceptions import MissingContextError

from olai.stack.watcher import current_watcher


def tell(note: str) -> None:
    current_watcher().note(note)
    log(note)


def log(line: str) -> None:
    with suppress(MissingContextError):
        get_run_logger().info("%s", line)
