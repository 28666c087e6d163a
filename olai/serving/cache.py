"""The versions in memory, least recently used out first. Requests for one version share its batches."""

import asyncio
import logging
from collections import OrderedDict
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from olai.inference.bundle import Bundle
from olai.inference.job import SamplingJob
from olai.inference.sampler import Piece
from olai.schemas.errors import BadBundle, BadRequest
from olai.schemas.versions import Version
from olai.serving.errors import ApiError, as_api_error
from olai.serving.limits import Capacity
from olai.serving.metrics import Metrics

Result = TypeVar("Result")
Inbox = asyncio.Queue[Piece | ApiError]

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.01
SMALL_REQUEST = 4096  # tokens to write, or characters to read


class Runner:
    """One loaded version. Small requests and large ones have a lane each, so the small never wait for the large."""

    def __init__(self, bundle: Bundle, metrics: Metrics) -> None:
        self.bundle = bundle
        self._small, self._large = _Lane(bundle, metrics), _Lane(bundle, metrics)

    async def call(self, function: Callable[[Bundle], Result], size: int) -> Result:
        """For work that is no part of a batch, such as a score. `size` is the characters that it reads."""
        return await asyncio.get_running_loop().run_in_executor(self._lane(size).calling, function, self.bundle)

    def write(self, jobs: Sequence[SamplingJob]) -> AsyncGenerator[Piece]:
        """The jobs' pieces as they come. Closing this stops the jobs."""
        return self._lane(sum(job.prompt_tokens + job.request.n * job.length for job in jobs)).write(jobs)

    def _lane(self, size: int) -> "_Lane":
        return self._small if size <= SMALL_REQUEST else self._large


class _Lane:
    """A batch that requests share. It has threads of its own, so that it delays no other lane or version."""

    def __init__(self, bundle: Bundle, metrics: Metrics) -> None:
        self._bundle, self._metrics = bundle, metrics
        self._stepping, self.calling = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._inboxes: dict[SamplingJob, Inbox] = {}
        self._joining: list[SamplingJob] = []
        self._stepper: asyncio.Task[None] | None = None

    async def write(self, jobs: Sequence[SamplingJob]) -> AsyncGenerator[Piece]:
        inbox, unfinished = Inbox(), sum(job.request.n for job in jobs)
        self._inboxes |= dict.fromkeys(jobs, inbox)
        self._joining += jobs
        if not self._stepper or self._stepper.done():
            self._stepper = asyncio.create_task(self._step_until_idle())
        try:
            while unfinished:
                if isinstance(piece := await inbox.get(), ApiError):
                    raise piece
                if refusal := piece.job.refusal:
                    raise as_api_error(BadRequest(refusal))
                unfinished -= piece.sample is not None
                yield piece
        finally:
            for job in jobs:
                job.cancel()
                del self._inboxes[job]

    async def _step_until_idle(self) -> None:
        batch, loop = self._bundle.batch(), asyncio.get_running_loop()
        try:
            while self._joining or batch:
                while self._joining:
                    batch.add(self._joining.pop(0))
                self._metrics.batch_prompts.observe(len(batch))
                for piece in await loop.run_in_executor(self._stepping, batch.step):
                    if inbox := self._inboxes.get(piece.job):
                        inbox.put_nowait(piece)
        except Exception as error:  # nobody may be left waiting for a batch that is gone
            log.exception("A batch failed.")
            self._joining.clear()
            for inbox in self._inboxes.values():
                inbox.put_nowait(as_api_error(error))


@dataclass
class _CacheSlot:
    loading: asyncio.Task[Runner | str]  # a string says why the bundle is unusable
    users: int = 0


class ModelCache:
    def __init__(self, capacity: Capacity, metrics: Metrics) -> None:
        self._capacity, self._metrics = capacity, metrics
        self._slots = OrderedDict[Path, _CacheSlot]()  # the least recently used first
        self._waiting = asyncio.Lock()
        metrics.loaded.set_function(lambda: len(self._slots))

    @asynccontextmanager
    async def use(self, version: Version, folder: Path) -> AsyncIterator[Runner]:
        """The bundle in a folder, loaded and checked. It stays in memory for as long as the block lasts."""
        slot = self._slots.get(folder) or await self._new_slot(folder)
        self._slots.move_to_end(folder)
        slot.users += 1
        try:
            if isinstance(runner := await asyncio.shield(slot.loading), str):
                raise BadBundle(f"{version} cannot be served: {runner.replace(str(folder), 'its folder')}")
            yield runner
        finally:
            slot.users -= 1

    async def _new_slot(self, folder: Path) -> _CacheSlot:
        try:
            async with asyncio.timeout(self._capacity.eviction_seconds), self._waiting:
                while folder not in self._slots and not self._evict():
                    await asyncio.sleep(_POLL_SECONDS)
        except TimeoutError:
            message = f"All {len(self._slots)} versions that fit in memory are in use. Try again in a moment."
            raise ApiError(429, "too_many_versions", message) from None
        if folder not in self._slots:
            self._slots[folder] = _CacheSlot(asyncio.create_task(self._load(folder)))
        return self._slots[folder]

    def _evict(self) -> bool:
        idle = (folder for folder, slot in self._slots.items() if not slot.users and slot.loading.done())
        if len(self._slots) >= self._capacity.versions and (folder := next(idle, None)):
            del self._slots[folder]
        return len(self._slots) < self._capacity.versions

    async def _load(self, folder: Path) -> Runner | str:
        try:
            return Runner(await asyncio.to_thread(_open_checked, folder), self._metrics)
        except Exception as error:  # damaged arrays can fail in any way
            del self._slots[folder]
            return str(error) if isinstance(error, BadBundle) else f"It cannot be opened: {error!r:.200}."


def _open_checked(folder: Path) -> Bundle:
    bundle = Bundle.open(folder, "Its bundle", "`olai run` of its recipe makes a new version in its place.")
    if problem := bundle.smoke_test():
        raise BadBundle(f"{problem} Train it again.")
    return bundle
