"""Which version answers for a name. A route changes only once its new version has been loaded and checked."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from olai.schemas.errors import BadBundle, UnknownVersion
from olai.schemas.faults import ServiceDown
from olai.schemas.versions import CHAMPION, Address, Version
from olai.serving.registry import Registry
from olai.serving.runner import Runner
from olai.serving.shelf import Shelf

_MOST_NUMBERED_ROUTES = 1024
_CONFIRMATION_SECONDS = 1  # that a request waits to hear that its version has not been deleted


@dataclass
class Route:
    """Holds the bundle's folder, so that a version that has left memory comes back without the registry."""

    version: Version
    folder: Path
    asked_at: float = field(default_factory=time.monotonic)


def spelled(address: Address) -> str:
    if address.number is not None:
        return f"{address.name}/{address.number}"
    return address.name if address.alias == CHAMPION else f"{address.name}@{address.alias}"


class Router:
    def __init__(self, registry: Registry, shelf: Shelf, trust_seconds: float) -> None:
        self._registry, self._shelf, self._trust_seconds = registry, shelf, trust_seconds
        self.aliases: dict[Address, Route] = {}  # the follower keeps these current
        self._numbered: dict[Address, Route] = {}
        self._refreshing: dict[Address, asyncio.Task[Route]] = {}

    @asynccontextmanager
    async def use(self, model: str) -> AsyncIterator[tuple[Version, Runner]]:
        """The version that `kural`, `kural@alias` or `kural/3` is served by. A swap does not disturb the block."""
        address = Address.parse(model)
        route = await self._route(address)
        async with AsyncExitStack() as stack:
            try:
                runner = await stack.enter_async_context(self._shelf.use(route.version, route.folder))
            except BadBundle:  # it passed its check once, so its copy on this disk has been cleared away since
                route = await self.refresh(address)
                runner = await stack.enter_async_context(self._shelf.use(route.version, route.folder))
            yield route.version, runner

    def refresh(self, address: Address) -> asyncio.Future[Route]:
        """Ask the registry again. All who ask at once share one answer, and none can cancel it for the others."""
        if address not in self._refreshing:
            task = self._refreshing[address] = asyncio.create_task(self._look_up(address))
            task.add_done_callback(lambda done: done.cancelled() or done.exception())  # all may have left by then
        return asyncio.shield(self._refreshing[address])

    async def _route(self, address: Address) -> Route:
        if not (known := self._table(address).get(address)):
            return await self.refresh(address)
        if address.number is not None and time.monotonic() - known.asked_at > self._trust_seconds:
            known.asked_at = time.monotonic()
            with suppress(ServiceDown, TimeoutError):
                async with asyncio.timeout(_CONFIRMATION_SECONDS):
                    return await self.refresh(address)
        return known

    async def _look_up(self, address: Address) -> Route:
        try:
            version = await self._registry.resolve(spelled(address))
            route = Route(version, await self._registry.fetch(version))
            async with self._shelf.use(version, route.folder):
                self._table(address)[address] = route
        except UnknownVersion:
            self._table(address).pop(address, None)
            raise
        finally:
            del self._refreshing[address]
        if len(self._numbered) > _MOST_NUMBERED_ROUTES:
            del self._numbered[next(iter(self._numbered))]
        return route

    def _table(self, address: Address) -> dict[Address, Route]:
        return self.aliases if address.number is None else self._numbered
