"""The parts of a running server, which its routes share."""

from typing import Annotated

from fastapi import Depends, Request

from olai.serving.follower import Follower
from olai.serving.limits import Capacity
from olai.serving.metrics import Metrics
from olai.serving.registry import Registry, Source
from olai.serving.routing import Router
from olai.serving.shelf import Shelf


class Service:
    def __init__(self, source: Source, capacity: Capacity) -> None:
        self.metrics = Metrics()
        self.registry = Registry(source)
        self.router = Router(self.registry, Shelf(capacity, self.metrics), trust_seconds=3 * capacity.poll_seconds)
        self.follower = Follower(self.registry, self.router, capacity.poll_seconds)


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Running = Annotated[Service, Depends(_service)]
