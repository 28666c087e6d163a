"""The parts of a running server, which its routes share."""

from typing import Annotated

from fastapi import Depends, Request

from olai.serving.aliases import AliasWatcher, Router
from olai.serving.cache import ModelCache
from olai.serving.limits import Capacity
from olai.serving.metrics import Metrics
from olai.serving.registry import Registry, RegistryCalls


class ServerState:
    def __init__(self, source: RegistryCalls, capacity: Capacity) -> None:
        self.metrics = Metrics()
        self.registry = Registry(source)
        self.router = Router(
            self.registry, ModelCache(capacity, self.metrics), max_age_seconds=3 * capacity.poll_seconds
        )
        self.watcher = AliasWatcher(self.registry, self.router, capacity.poll_seconds)


async def _state(request: Request) -> ServerState:
    state: ServerState = request.app.state.server
    return state


SharedState = Annotated[ServerState, Depends(_state)]
