"""Health, readiness and metrics."""

from fastapi import APIRouter
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import BaseModel
from starlette.responses import PlainTextResponse, Response

from olai.serving.state import SharedState

routes = APIRouter(tags=["Status"])

_NO_KEY: dict[str, object] = {"security": []}


class Readiness(BaseModel):
    ready: bool
    registry_up: bool


@routes.get("/health", openapi_extra=_NO_KEY)
async def health() -> dict[str, str]:
    """The process answers."""
    return {"status": "ok"}


@routes.get("/ready", responses={503: {"model": Readiness}}, openapi_extra=_NO_KEY)
async def ready(state: SharedState, response: Response) -> Readiness:
    """The registry has been read once and its aliases loaded. A later outage leaves the server ready."""
    watcher = state.watcher
    response.status_code = 200 if watcher.is_ready else 503
    return Readiness(ready=watcher.is_ready, registry_up=watcher.is_registry_up)


@routes.get("/metrics", response_class=PlainTextResponse)
async def show_metrics(state: SharedState) -> Response:
    """For Prometheus."""
    metrics, watcher = state.metrics, state.watcher
    metrics.registry_up.set(watcher.is_registry_up)
    metrics.alias_version.clear()
    metrics.alias_stuck.clear()
    for address, route in state.router.aliases.items():
        metrics.alias_version.labels(address.name, address.alias).set(route.version.number)
    for address, attempt in watcher.attempts.items():
        metrics.alias_stuck.labels(address.name, address.alias).set(bool(attempt.problem))
    return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)
