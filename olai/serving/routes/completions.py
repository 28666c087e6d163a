"""`POST /v1/completions`, as the OpenAI API has it."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing
from typing import Annotated, Literal

from fastapi import APIRouter, Depends
from pydantic import BaseModel, Field
from starlette.responses import Response, StreamingResponse

from olai.inference.job import Sample, SamplingJob
from olai.inference.sampler import Piece
from olai.schemas.versions import Version
from olai.serving.errors import ApiError, for_http
from olai.serving.metrics import Metrics
from olai.serving.routes.requests import CompletionRequest
from olai.serving.state import SharedState

routes = APIRouter(tags=["Generating"])

EVENTS = "text/event-stream"
_UNBUFFERED = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}


class Choice(BaseModel):
    index: int
    text: str
    finish_reason: Literal["stop", "length", "content_filter"] | None = None
    logprobs: None = None
    problem: str | None = Field(None, description="Why this is not the sample asked for: out of form, or a copy.")


class Usage(BaseModel):
    prompt_tokens: int
    completion_tokens: int
    total_tokens: int


class CompletionReply(BaseModel):
    """A whole reply, or one chunk of a stream."""

    id: str
    object: Literal["text_completion"] = "text_completion"
    created: int
    model: str = Field(description="The version that wrote it, such as `kural/3`.")
    system_fingerprint: str = Field(description="The MLflow run that trained that version.")
    choices: list[Choice]
    usage: Usage | None


async def _until_replied() -> AsyncIterator[AsyncExitStack]:
    """FastAPI ends a dependency after the last byte of a stream, or once the client has left."""
    async with AsyncExitStack() as stack:
        yield stack


@routes.post("/v1/completions", response_model=CompletionReply, responses={200: {"content": {EVENTS: {}}}})
async def complete(
    body: CompletionRequest, state: SharedState, held: Annotated[AsyncExitStack, Depends(_until_replied)]
) -> Response:
    """Continue a prompt. With `stream`, the reply is server-sent events that end with `[DONE]`."""
    body.check_totals()
    version, runner = await held.enter_async_context(state.router.use(body.model))
    options = body.options()
    jobs = await asyncio.to_thread(lambda: [runner.bundle.job(prompt, **options) for prompt in body.prompts])
    pieces = await held.enter_async_context(aclosing(runner.write(jobs)))
    reply = _ReplyWriter(body, version, jobs, state.metrics)
    if body.stream:
        return StreamingResponse(reply.events(pieces), media_type=EVENTS, headers=_UNBUFFERED)
    return Response(await reply.whole(pieces), media_type="application/json")


class _ReplyWriter:
    def __init__(self, body: CompletionRequest, version: Version, jobs: list[SamplingJob], metrics: Metrics) -> None:
        self._body, self._version, self._jobs, self._metrics = body, version, jobs, metrics
        self._id, self._created = f"cmpl-{secrets.token_hex(12)}", int(time.time())
        self._first_index = {job: at * job.request.n for at, job in enumerate(jobs)}
        self._begun: set[int] = set()

    async def whole(self, pieces: AsyncIterator[Piece]) -> str:
        choices = [self._choice(piece, piece.sample.completion) async for piece in pieces if piece.sample]
        return self._json(sorted(choices, key=lambda choice: choice.index), self._usage())

    async def events(self, pieces: AsyncIterator[Piece]) -> AsyncIterator[str]:
        try:
            async for piece in pieces:
                yield _event(self._json([self._choice(piece, piece.text)]))
        except ApiError as failure:  # the status has been sent
            yield _event(failure.body())
            return
        if self._body.stream_options and self._body.stream_options.include_usage:
            yield _event(self._json([], self._usage()))
        yield _event("[DONE]")

    def _choice(self, piece: Piece, text: str) -> Choice:
        index, sample = self._first_index[piece.job] + piece.index, piece.sample
        if self._body.echo and index not in self._begun:
            self._begun.add(index)
            text = piece.job.request.prompt + text
        if not sample:
            return Choice(index=index, text=text)
        self._metrics.count_sample(self._version.name, sample)
        problem = sample.problem and for_http(sample.problem)
        return Choice(index=index, text=text, finish_reason=_finish_reason(sample), problem=problem)

    def _usage(self) -> Usage:
        read = sum(job.prompt_tokens for job in self._jobs)
        written = sum(sample.tokens for job in self._jobs for sample in job.samples)
        return Usage(prompt_tokens=read, completion_tokens=written, total_tokens=read + written)

    def _json(self, choices: list[Choice], usage: Usage | None = None) -> str:
        model, run_id = str(self._version), self._version.run_id
        return CompletionReply(
            id=self._id, created=self._created, model=model, system_fingerprint=run_id, choices=choices, usage=usage
        ).model_dump_json()


def _finish_reason(sample: Sample) -> Literal["stop", "length", "content_filter"]:
    """A client that knows only OpenAI's fields must not take a failed sample for one that ended well."""
    return "content_filter" if sample.problem and sample.finish == "stop" else sample.finish


def _event(data: str) -> str:
    # JSON may hold these as they are, but some clients split lines as `str.splitlines` does.
    escaped = data.replace("\x85", r"\u0085").replace("\u2028", r"\u2028").replace("\u2029", r"\u2029")
    return f"data: {escaped}\n\n"
