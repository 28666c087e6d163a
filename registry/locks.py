"""A lock on a model among homes that share a registry, so that two of them never do the same work.

MLflow has no locks. A home sets a tag of its own on the model's experiment, and has the lock if it then sees no other
home's. It keeps changing the tag. One that stays the same is a dead home's, which tells without comparing clocks.
"""

import random
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread

from olai.home import Home
from olai.keys import digest
from olai.registry.connection import connect, unless_missing
from olai.registry.runs import experiment_id
from olai.schemas.errors import OlaiError
from olai.schemas.faults import ServiceDown

TAG_PREFIX = "olai.lock."
HEARTBEAT_SECONDS = 10
MAX_SILENCE_SECONDS = 120


class RegistryLock:
    """Take it under the home's own lock on the model, so that a tag of this home is known to be a dead run's."""

    def __init__(self, model: str) -> None:
        self._model, self._experiment = model, ""
        self._tag = TAG_PREFIX + digest(socket.gethostname(), str(Home.open().path))
        self._first_seen: dict[tuple[str, str], float] = {}

    def acquire(self, on_wait: Callable[[], object]) -> None:
        self._experiment = experiment_id(self._model)
        while True:
            if not self._is_taken():
                self._beat()
                if not self._is_taken():
                    return
                self._remove(self._tag)
            on_wait()
            time.sleep(random.uniform(0.5, 2))  # or two homes could give way to each other for ever

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keeps the acquired lock for the block, and frees it."""
        ended = Event()

        def keep_beating() -> None:
            while not ended.wait(HEARTBEAT_SECONDS):
                with suppress(ServiceDown, OlaiError):
                    self._beat()

        (heart := Thread(target=keep_beating, daemon=True)).start()
        try:
            yield
        finally:
            ended.set()
            heart.join()
            with suppress(ServiceDown, OlaiError):  # the others then wait out its silence
                self._remove(self._tag)

    def _is_taken(self) -> bool:
        with connect() as client:
            tags = client.get_experiment(self._experiment).tags
        now = time.monotonic()
        for tag, beat in tags.items():
            if tag.startswith(TAG_PREFIX) and tag != self._tag:
                if now - self._first_seen.setdefault((tag, beat), now) < MAX_SILENCE_SECONDS:
                    return True
                self._remove(tag)
        return False

    def _beat(self) -> None:
        with connect() as client:
            client.set_experiment_tag(self._experiment, self._tag, str(time.time()))

    def _remove(self, tag: str) -> None:
        unless_missing(lambda client: client.delete_experiment_tag(self._experiment, tag))
