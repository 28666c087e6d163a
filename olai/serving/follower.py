"""Following the registry's aliases, whoever moves them. No request waits for any of this."""

import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

from olai.schemas.errors import BadBundle, UnknownVersion
from olai.schemas.faults import ServiceDown
from olai.schemas.versions import Address, RegisteredModel
from olai.serving.errors import Refusal
from olai.serving.registry import Registry
from olai.serving.routing import Router, spelled

Target = tuple[int, datetime]  # a number alone is not enough: a model that is made anew starts at 1 again

_SWAPS_AT_ONCE = 3
_POLLS_BETWEEN_TRIES = 10  # of a version that failed its check

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Attempt:
    target: Target
    problem: str | None = None
    at: float = field(default_factory=time.monotonic)


class Follower:
    def __init__(self, registry: Registry, router: Router, poll_seconds: float) -> None:
        self._registry, self._router, self._poll_seconds = registry, router, poll_seconds
        self.models: list[RegisteredModel] | None = None  # as last read
        self.outage: str | None = None
        self.attempts: dict[Address, Attempt] = {}
        self.started = asyncio.Event()  # every alias has had its first try, or the registry is down
        self._swaps: dict[Address, asyncio.Task[None]] = {}
        self._turns = asyncio.Semaphore(_SWAPS_AT_ONCE)

    @property
    def is_ready(self) -> bool:
        return self.started.is_set() and self.models is not None

    @property
    def is_in_touch(self) -> bool:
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
            with suppress(ServiceDown, Refusal):  # these pass, so the next reading tries again
                async with self._turns:
                    route = await self._router.refresh(address)
                self.attempts[address] = Attempt(target)
                if not before or before.version.number != route.version.number:
                    log.info("%s is served by %s.", spelled(address), route.version)
        except (BadBundle, UnknownVersion) as error:
            self.attempts[address] = Attempt(target, str(error))
            if not last or last.problem != str(error):
                log.warning("%s%s", error, f" {before.version} still answers for {spelled(address)}." if before else "")
        finally:
            del self._swaps[address]
