"""The web application: the API, its documentation and the playground."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import metadata
from pathlib import Path

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from starlette.responses import FileResponse
from starlette.staticfiles import StaticFiles

from olai.serving.door import Door
from olai.serving.errors import EXPECTED, ErrorReply, respond
from olai.serving.limits import Capacity
from olai.serving.registry import Source
from olai.serving.routes import completions, models, questions, status
from olai.serving.service import Service

PLAYGROUND = Path(__file__).parent / "playground"

_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-cache",
}


def create_app(source: Source, key: str | None = None, capacity: Capacity | None = None) -> FastAPI:
    capacity = capacity or Capacity()
    app = FastAPIOffline(
        title="olai",
        version=metadata.version("olai"),
        summary="Text from the versions in the registry. The OpenAI clients work with /v1 as their base.",
        redoc_url=None,
        static_url="/swagger",
        swagger_ui_parameters={"validatorUrl": None},
        redirect_slashes=False,
        lifespan=_following,
        exception_handlers=dict.fromkeys((*EXPECTED, Exception), respond),
    )
    app.state.service = service = Service(source, capacity)
    app.add_middleware(Door, key, capacity, service.metrics)
    for group in (completions, questions, models):
        app.include_router(group.routes, responses={code: {"model": ErrorReply} for code in ("4XX", "503")})
    app.include_router(status.routes)
    app.add_api_route("/", _playground, include_in_schema=False)
    app.mount("/playground", StaticFiles(directory=PLAYGROUND))
    if key:  # `Door` checks the key; this only tells the readers of the schema
        schema = app.openapi()
        schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"key": []}]
    return app


async def _playground() -> FileResponse:
    return FileResponse(PLAYGROUND / "index.html", headers=_PAGE_HEADERS)


@asynccontextmanager
async def _following(app: FastAPI) -> AsyncIterator[None]:
    service: Service = app.state.service
    async with asyncio.TaskGroup() as group:
        following = group.create_task(service.follower.run())
        yield
        following.cancel()
    service.registry.threads.shutdown(wait=False, cancel_futures=True)
