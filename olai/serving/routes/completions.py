"""`POST /v1/completions` and `/v1/chat/completions`, as the OpenAI API has them."""

import asyncio
import secrets
import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import AsyncExitStack, aclosing
from functools import partial
from itertools import accumulate
from typing import Annotated, Any, Generic, Literal, TypeVar

from fastapi import APIRouter, Depends
from pydantic import BaseModel, Field
from starlette.responses import Response, StreamingResponse

from olai.inference.bundle import Bundle
from olai.inference.job import Sample, SamplingJob
from olai.inference.logprobs import Logprob
from olai.inference.sampler import Piece
from olai.schemas.versions import Version
from olai.serving.cache import Runner
from olai.serving.errors import ApiError, for_http
from olai.serving.metrics import Metrics
from olai.serving.routes.requests import ChatRequest, CompletionRequest, SamplingRequest
from olai.serving.routes.tokens import START
from olai.serving.state import ServerState, SharedState

routes = APIRouter(tags=["Generating"])

EVENTS = "text/event-stream"
_UNBUFFERED = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}

FinishReason = Literal["stop", "length", "content_filter"]


class Logprobs(BaseModel):
    """Each of `tokens` is a character, but that a completion of one token is one entry."""

    tokens: list[str]
    token_logprobs: list[float | None]
    top_logprobs: list[dict[str, float] | None]
    text_offset: list[int]


class Choice(BaseModel):
    index: int
    finish_reason: FinishReason | None = None
    problem: str | None = Field(None, description="Why this is not the sample asked for: out of form, or a copy.")


class TextChoice(Choice):
    text: str
    logprobs: Logprobs | None = None


class Message(BaseModel):
    role: Literal["assistant"] = "assistant"
    content: str


class ChatChoice(Choice):
    message: Message


class ChatChunk(Choice):
    delta: dict[str, str]


Choices = TypeVar("Choices", bound=Choice)


class Usage(BaseModel):
    prompt_tokens: int
    completion_tokens: int
    total_tokens: int


class Reply(BaseModel, Generic[Choices]):
    """A whole reply, or one chunk of a stream."""

    id: str
    object: Literal["text_completion", "chat.completion", "chat.completion.chunk"]
    created: int
    model: str = Field(description="The version that wrote it, such as `kural/3`.")
    system_fingerprint: str = Field(description="The MLflow run that trained that version.")
    choices: list[Choices]
    usage: Usage | None


async def _until_replied() -> AsyncIterator[AsyncExitStack]:
    """FastAPI ends a dependency after the last byte of a stream, or once the client has left."""
    async with AsyncExitStack() as stack:
        yield stack


Held = Annotated[AsyncExitStack, Depends(_until_replied)]


@routes.post("/v1/completions", response_model=Reply[TextChoice], responses={200: {"content": {EVENTS: {}}}})
async def complete(body: CompletionRequest, state: SharedState, held: Held) -> Response:
    """Continue a prompt. With `stream`, the reply is server-sent events that end with `[DONE]`."""
    return await _reply(body, state, held)


@routes.post("/v1/chat/completions", response_model=Reply[ChatChoice], responses={200: {"content": {EVENTS: {}}}})
async def chat(body: ChatRequest, state: SharedState, held: Held) -> Response:
    """Continue the last user message. These models do not converse, so the other messages are not read."""
    return await _reply(body, state, held)


async def _reply(body: CompletionRequest | ChatRequest, state: ServerState, held: AsyncExitStack) -> Response:
    body.check_totals()
    version, runner = await held.enter_async_context(state.router.use(body.model))
    options, prompts = body.options(), [prompt.removeprefix(START) for prompt in body.prompts]
    jobs = await asyncio.to_thread(lambda: [runner.bundle.job(prompt, **options) for prompt in prompts])
    pieces = await held.enter_async_context(aclosing(_nothing_added(jobs) if body.length == 0 else runner.write(jobs)))
    writer = _ReplyWriter(body, version, jobs, state.metrics)
    if body.stream:
        return StreamingResponse(writer.events(pieces), media_type=EVENTS, headers=_UNBUFFERED)
    return Response(await writer.whole(pieces, runner), media_type="application/json")


async def _nothing_added(jobs: list[SamplingJob]) -> AsyncGenerator[Piece]:
    for job in jobs:
        for index in range(job.request.n):
            yield Piece(job, index, "", Sample(job.request.prompt, "", "length"))


class _ReplyWriter:
    def __init__(self, body: SamplingRequest, version: Version, jobs: list[SamplingJob], metrics: Metrics) -> None:
        self._body, self._version, self._jobs, self._metrics = body, version, jobs, metrics
        self._is_chat = isinstance(body, ChatRequest)
        self._id, self._created = f"{'chat' * self._is_chat}cmpl-{secrets.token_hex(12)}", int(time.time())
        self._places = {job: place for place, job in enumerate(jobs)}
        self._begun: set[int] = set()

    async def whole(self, pieces: AsyncIterator[Piece], runner: Runner) -> str:
        body, choices = self._body, list[Choice]()
        async for piece in pieces:
            if sample := piece.sample:
                choices.append(choice := self._choice(piece, sample.completion))
                if isinstance(body, CompletionRequest) and isinstance(choice, TextChoice) and body.logprobs is not None:
                    has_start = body.prompts[self._places[piece.job]].startswith(START)
                    choice.logprobs = await runner.call(partial(_logprobs, body, sample, has_start), len(sample.text))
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
        index, sample = self._places[piece.job] * piece.job.request.n + piece.index, piece.sample
        is_first = index not in self._begun
        self._begun.add(index)
        if self._body.echo and is_first:
            text = piece.job.request.prompt + text
        shared: dict[str, Any] = {"index": index}
        if sample:
            self._metrics.count_sample(self._version.name, sample)
            shared |= {"finish_reason": _finish_reason(sample), "problem": sample.problem and for_http(sample.problem)}
        if not self._is_chat:
            return TextChoice(text=text, **shared)
        if self._body.stream:
            return ChatChunk(delta={"role": "assistant", "content": text} if is_first else {"content": text}, **shared)
        return ChatChoice(message=Message(content=text), **shared)

    def _usage(self) -> Usage:
        read = sum(job.prompt_tokens for job in self._jobs)
        written = sum(sample.tokens for job in self._jobs for sample in job.samples)
        return Usage(prompt_tokens=read, completion_tokens=written, total_tokens=read + written)

    def _json(self, choices: list[Choice], usage: Usage | None = None) -> str:
        return Reply[Choice](
            id=self._id,
            object=("chat.completion.chunk" if self._body.stream else "chat.completion")
            if self._is_chat
            else "text_completion",
            created=self._created,
            model=str(self._version),
            system_fingerprint=self._version.run_id,
            choices=choices,
            usage=usage,
        ).model_dump_json(serialize_as_any=True)


def _logprobs(body: CompletionRequest, sample: Sample, has_start: bool, bundle: Bundle) -> Logprobs:
    reader = bundle.logprob_reader(body.logprobs or 0, body.label)
    read, written = reader.read(sample.prompt), reader.read(sample.completion)
    if body.length == 1 and len(written) != 1:  # harnesses ask for one token, and drop the last entry
        total = sum(each.logprob for each in written)
        written = [Logprob(sample.completion, total, {sample.completion: total})]
    entries, start = read + written if body.echo else written, [None] * (has_start and bool(body.echo))
    tokens = ["" for _ in start] + [each.text for each in entries]
    return Logprobs(
        tokens=tokens,
        token_logprobs=[*start, *(each.logprob for each in entries)],
        top_logprobs=[*start, *(each.top for each in entries)],
        text_offset=[*accumulate(map(len, tokens), initial=0 if body.echo else len(sample.prompt))][:-1],
    )


def _finish_reason(sample: Sample) -> FinishReason:
    """A client that knows only OpenAI's fields must not take a failed sample for one that ended well."""
    return "content_filter" if sample.problem and sample.finish == "stop" else sample.finish


def _event(data: str) -> str:
    # JSON may hold these as they are, but some clients split lines as `str.splitlines` does.
    escaped = data.replace("\x85", r"\u0085").replace("\u2028", r"\u2028").replace("\u2029", r"\u2029")
    return f"data: {escaped}\n\n"
