"""The versions in memory: a fixed number at most, of which the longest unused makes room for a new one."""

import asyncio
import math
from collections import OrderedDict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from olai.inference.bundle import Bundle
from olai.schemas.errors import BadBundle
from olai.schemas.versions import Version
from olai.serving.errors import Refusal
from olai.serving.limits import Capacity
from olai.serving.metrics import Metrics
from olai.serving.runner import Runner

_GLANCE_SECONDS = 0.01
_TRIAL_TOKENS = 8


@dataclass
class _Place:
    loading: asyncio.Task[Runner | str]  # a string says why the bundle is unusable
    users: int = 0


class Shelf:
    def __init__(self, capacity: Capacity, metrics: Metrics) -> None:
        self._capacity, self._metrics = capacity, metrics
        self._places = OrderedDict[Path, _Place]()  # the longest unused first
        self._line = asyncio.Lock()
        metrics.loaded.set_function(lambda: len(self._places))

    @asynccontextmanager
    async def use(self, version: Version, folder: Path) -> AsyncIterator[Runner]:
        """The bundle in a folder, loaded and checked. It stays in memory for as long as the block lasts."""
        place = self._places.get(folder) or await self._new_place(folder)
        self._places.move_to_end(folder)
        place.users += 1
        try:
            if isinstance(runner := await asyncio.shield(place.loading), str):
                raise BadBundle(f"{version} cannot be served: {runner.replace(str(folder), 'its folder')}")
            yield runner
        finally:
            place.users -= 1

    async def _new_place(self, folder: Path) -> _Place:
        try:
            async with asyncio.timeout(self._capacity.room_seconds), self._line:
                while folder not in self._places and not self._make_room():
                    await asyncio.sleep(_GLANCE_SECONDS)
        except TimeoutError:
            message = f"All {len(self._places)} versions that fit in memory are in use. Try again in a moment."
            raise Refusal(429, "too_many_versions", message) from None
        if folder not in self._places:
            self._places[folder] = _Place(asyncio.create_task(self._load(folder)))
        return self._places[folder]

    def _make_room(self) -> bool:
        idle = (folder for folder, place in self._places.items() if not place.users and place.loading.done())
        if len(self._places) >= self._capacity.versions and (folder := next(idle, None)):
            del self._places[folder]
        return len(self._places) < self._capacity.versions

    async def _load(self, folder: Path) -> Runner | str:
        try:
            return Runner(await asyncio.to_thread(_checked, folder), self._metrics)
        except Exception as error:  # damaged arrays can fail in any way
            del self._places[folder]
            return str(error) if isinstance(error, BadBundle) else f"it fails on a trial ({error!r:.200})."


def _checked(folder: Path) -> Bundle:
    bundle = Bundle.open(folder)
    (trial,) = bundle.generate(length=_TRIAL_TOKENS, seed=0, raw=True)
    if not math.isfinite(bundle.score(f"{trial.text} ").bits):
        raise BadBundle("its probabilities are not numbers. Train it again.")
    return bundle
