"""A Prefect API for the length of a command: the shared server, the caller's own, or this home's."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from olai import environment, proxies
from olai.home import Home
from olai.progress import current_reporter
from olai.schemas.corpus import public
from olai.schemas.faults import ServiceDown
from olai.stack.servers import PREFECT, RunningService, prefect_login, using

RECORDING_SECONDS = 0.3  # the server takes events from its socket at once, and writes them a moment later


@contextmanager
def prefect_api(meanwhile: Callable[[], object] = lambda: None) -> Iterator[None]:
    """Flows called within the block are recorded there. `meanwhile` is for slow imports, while a server starts."""
    environment.set_defaults(environment.PRIVATE)
    proxies.bypass_for_loopback()
    with ExitStack() as stack:
        current_reporter().update("Starting")
        is_given = environment.shared_prefect_url() or _is_within_a_flow()
        server = None if is_given else stack.enter_context(using(PREFECT, Home.open()))
        meanwhile()
        if not _is_within_a_flow():
            stack.enter_context(_connected(server))
        yield


def _is_within_a_flow() -> bool:
    if "prefect" not in sys.modules:
        return False
    from prefect.context import FlowRunContext, TaskRunContext

    return bool(FlowRunContext.get() or TaskRunContext.get())


@contextmanager
def _connected(server: RunningService | None) -> Iterator[None]:
    import httpx
    from prefect import get_client
    from prefect.settings import temporary_settings

    url = f"{server.url}/api" if server else environment.shared_prefect_url() or ""
    # Prefect stores a failed run's exception whatever the flow says, and by default in the user's own folder.
    settings: dict[Any, object] = {"api.url": url, "results.local_storage_path": Home.open().prefect / "storage"}
    if server:
        server.wait_until_ready()
        settings["api.auth_string"] = prefect_login(server.home)
    with temporary_settings(settings):
        try:
            with get_client(sync_client=True) as client:
                client.api_version()
            with _flushed(is_ours=server is not None):
                yield
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            reply = error.response if isinstance(error, httpx.HTTPStatusError) else None
            cause = f"HTTP {reply.status_code} {' '.join(reply.text.split()):.200}".strip() if reply else error
            advice = "Try again." if server else "Check PREFECT_API_URL, which should end in /api, or unset it."
            if reply and reply.status_code == 401:
                restart = f"{Home.open().secret_file} has changed since it started. Stop `olai up`, and start it again."
                advice = restart if server else "Set PREFECT_API_AUTH_STRING to its USER:PASSWORD."
            raise ServiceDown(f"Prefect at {public(url)} is not answering properly: {cause}. {advice}") from None


@contextmanager
def _flushed(is_ours: bool) -> Iterator[None]:
    """Task states and logs are sent in the background, and must arrive before the server stops."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    try:
        yield
    finally:
        if is_ours:
            APILogWorker.drain_all(timeout=10)
            EventsWorker.drain_all(timeout=10)
            time.sleep(RECORDING_SECONDS)
