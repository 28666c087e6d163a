"""Which version answers for a name, and watching the registry's aliases, whoever moves them.

A route changes only once its new version has been loaded and checked, and no request waits for that.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from olai.schemas.errors import BadBundle, UnknownVersion
from olai.schemas.faults import ServiceDown
from olai.schemas.versions import CHAMPION, Address, RegisteredModel, Version
from olai.serving.cache import ModelCache, Runner
from olai.serving.errors import ApiError
from olai.serving.registry import Registry

_MAX_NUMBERED_ROUTES = 1024
_CONFIRMATION_SECONDS = 1  # that a request waits to hear that its version has not been deleted

Target = tuple[int, datetime]  # a number alone is not enough: a model that is made anew starts at 1 again

_SWAPS_AT_ONCE = 3
_POLLS_BETWEEN_TRIES = 10  # of a version that failed its check

log = logging.getLogger(__name__)


@dataclass
class Route:
    """Holds the bundle's folder, so that a version that has left memory comes back without the registry."""

    version: Version
    folder: Path
    asked_at: float = field(default_factory=time.monotonic)


def model_id(address: Address) -> str:
    if address.number is not None:
        return f"{address.name}/{address.number}"
    return address.name if address.alias == CHAMPION else f"{address.name}@{address.alias}"


class Router:
    def __init__(self, registry: Registry, cache: ModelCache, max_age_seconds: float) -> None:
        self._registry, self._cache, self._max_age_seconds = registry, cache, max_age_seconds
        self.aliases: dict[Address, Route] = {}  # the watcher keeps these current
        self._numbered: dict[Address, Route] = {}
        self._refreshing: dict[Address, asyncio.Task[Route]] = {}

    @asynccontextmanager
    async def use(self, model: str) -> AsyncIterator[tuple[Version, Runner]]:
        """The version that `kural`, `kural@alias` or `kural/3` is served by. A swap does not disturb the block."""
        address = Address.parse(model)
        route = await self._route(address)
        async with AsyncExitStack() as stack:
            try:
                runner = await stack.enter_async_context(self._cache.use(route.version, route.folder))
            except BadBundle:  # it passed its check once, so its copy on this disk has been cleared away since
                route = await self.refresh(address)
                runner = await stack.enter_async_context(self._cache.use(route.version, route.folder))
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
        if address.number is not None and time.monotonic() - known.asked_at > self._max_age_seconds:
            known.asked_at = time.monotonic()
            with suppress(ServiceDown, TimeoutError):
                async with asyncio.timeout(_CONFIRMATION_SECONDS):
                    return await self.refresh(address)
        return known

    async def _look_up(self, address: Address) -> Route:
        try:
            version = await self._registry.resolve(model_id(address))
            route = Route(version, await self._registry.fetch(version))
            async with self._cache.use(version, route.folder):
                self._table(address)[address] = route
        except UnknownVersion:
            self._table(address).pop(address, None)
            raise
        finally:
            del self._refreshing[address]
        if len(self._numbered) > _MAX_NUMBERED_ROUTES:
            del self._numbered[next(iter(self._numbered))]
        return route

    def _table(self, address: Address) -> dict[Address, Route]:
        return self.aliases if address.number is None else self._numbered


@dataclass(frozen=True)
class SwapAttempt:
    target: Target
    problem: str | None = None
    at: float = field(default_factory=time.monotonic)


class AliasWatcher:
    def __init__(self, registry: Registry, router: Router, poll_seconds: float) -> None:
        self._registry, self._router, self._poll_seconds = registry, router, poll_seconds
        self.models: list[RegisteredModel] | None = None  # as last read
        self.outage: str | None = None
        self.attempts: dict[Address, SwapAttempt] = {}
        self.started = asyncio.Event()  # every alias has had its first try, or the registry is down
        self._swaps: dict[Address, asyncio.Task[None]] = {}
        self._swap_slots = asyncio.Semaphore(_SWAPS_AT_ONCE)

    @property
    def is_ready(self) -> bool:
        return self.started.is_set() and self.models is not None

    @property
    def is_registry_up(self) -> bool:
        return self.models is not None and not self.outage

    async def run(self) -> None:
        async with asyncio.TaskGroup() as swaps:
            while True:
                for address, target in (await self._read()).items():
                    if address not in self._swaps and self._is_due(address, target):
                        self._swaps[address] = swaps.create_task(self._swap(address, target))
                if self._swaps and not self.started.is_set():
                    await asyncio.wait(self._swaps.values())
                self.started.set()
                await asyncio.sleep(self._poll_seconds)

    async def _read(self) -> dict[Address, Target]:
        """Where each alias points. One that is gone loses its route; in an outage all keep theirs."""
        try:
            models = await self._registry.models()
        except ServiceDown as error:
            if not self.outage:
                log.warning("%s%s", error, " What was being served still is." if self._router.aliases else "")
            self.outage = str(error)
            return {}
        if self.outage:
            log.info("The registry answers again.")
        if self.models is None:
            self.started.clear()
        self.models, self.outage = models, None
        targets = {
            Address(name=model.name, alias=alias): (number, model.updated)
            for model in models
            for alias, number in model.aliases.items()
        }
        for address in {*self._router.aliases, *self.attempts} - targets.keys():
            self._router.aliases.pop(address, None)
            self.attempts.pop(address, None)
        return targets

    def _is_due(self, address: Address, target: Target) -> bool:
        last, route = self.attempts.get(address), self._router.aliases.get(address)
        if not last or last.target != target:
            return True
        is_there = route is not None and route.version.number == target[0] and not last.problem
        wait_seconds = _POLLS_BETWEEN_TRIES * self._poll_seconds if last.problem else 0
        return not is_there and time.monotonic() - last.at >= wait_seconds

    async def _swap(self, address: Address, target: Target) -> None:
        before, last = self._router.aliases.get(address), self.attempts.get(address)
        try:
            with suppress(ServiceDown, ApiError):  # these pass, so the next reading tries again
                async with self._swap_slots:
                    route = await self._router.refresh(address)
                self.attempts[address] = SwapAttempt(target)
                if not before or before.version.number != route.version.number:
                    log.info("%s is served by %s.", model_id(address), route.version)
        except (BadBundle, UnknownVersion) as error:
            self.attempts[address] = SwapAttempt(target, str(error))
            if not last or last.problem != str(error):
                log.warning(
                    "%s%s", error, f" {before.version} still answers for {model_id(address)}." if before else ""
                )
        finally:
            del self._swaps[address]
