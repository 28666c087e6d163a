"""One loaded version at work: all requests for it share a batch, which steps beside the event loop."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from olai.inference.bundle import Bundle
from olai.inference.job import Job
from olai.inference.sampler import Piece
from olai.serving.errors import Refusal, as_refusal
from olai.serving.metrics import Metrics

Answer = TypeVar("Answer")
Inbox = asyncio.Queue[Piece | Refusal]

log = logging.getLogger(__name__)


class Runner:
    """Its threads are its own, so that a slow version holds up no other. They end when it is dropped."""

    def __init__(self, bundle: Bundle, metrics: Metrics) -> None:
        self.bundle, self._metrics = bundle, metrics
        self._stepping, self._answering = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._inboxes: dict[Job, Inbox] = {}
        self._joining: list[Job] = []
        self._pump: asyncio.Task[None] | None = None

    async def ask(self, question: Callable[[Bundle], Answer]) -> Answer:
        """For work that is no part of the batch, such as a score."""
        return await asyncio.get_running_loop().run_in_executor(self._answering, question, self.bundle)

    async def write(self, jobs: Sequence[Job]) -> AsyncGenerator[Piece]:
        """The jobs' pieces as they come. Closing this stops the jobs."""
        inbox, unfinished = Inbox(), sum(job.request.n for job in jobs)
        self._inboxes |= dict.fromkeys(jobs, inbox)
        self._joining += jobs
        if not self._pump or self._pump.done():
            self._pump = asyncio.create_task(self._step_until_idle())
        try:
            while unfinished:
                if isinstance(piece := await inbox.get(), Refusal):
                    raise piece
                unfinished -= piece.sample is not None
                yield piece
        finally:
            for job in jobs:
                job.cancel()
                del self._inboxes[job]

    async def _step_until_idle(self) -> None:
        batch, loop = self.bundle.batch(), asyncio.get_running_loop()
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
                inbox.put_nowait(as_refusal(error))
