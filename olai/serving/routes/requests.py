"""The bodies that the routes take."""

from abc import abstractmethod
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo, field_validator

from olai.schemas.errors import BadRequest
from olai.schemas.sampling import MAX_STOPS, Grammar, Pattern, Stop, Temperature
from olai.serving.limits import (
    MAX_CANDIDATES,
    MAX_CHARACTERS,
    MAX_LISTED_CHARACTERS,
    MAX_LOGPROBS,
    MAX_SAMPLES,
    MAX_TEXTS,
    MAX_TOKENS,
)
from olai.serving.routes.tokens import START, text_of

Text = Annotated[str, Field(min_length=1, max_length=MAX_CHARACTERS)]
Prompt = Annotated[str, Field(max_length=MAX_CHARACTERS + len(START))]
Numbers = Annotated[list[int], Field(min_length=1, max_length=MAX_CHARACTERS + 1)]
Label = Annotated[str, Field(max_length=MAX_CHARACTERS)]
Length = Annotated[int, Field(ge=1, le=MAX_TOKENS)]


class Body(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


class Addressed(Body):
    model: str = Field(max_length=400, examples=["kural"])
    """`kural` (its champion), `kural@alias` or `kural/3`."""


class TextRequest(Addressed):
    text: Text


class TextsRequest(Addressed):
    text: Text | Annotated[list[str], Field(min_length=1, max_length=MAX_TEXTS)]
    """One text, or a list. The results of a list are in `lines`, in its order."""

    @property
    def texts(self) -> list[str]:
        texts = [self.text] if isinstance(self.text, str) else self.text
        if (size := sum(map(len, texts))) > MAX_LISTED_CHARACTERS:
            raise BadRequest(
                f"The texts have {size:,} characters, over the limit of {MAX_LISTED_CHARACTERS:,}. Send fewer."
            )
        return texts


class ScoreRequest(TextsRequest):
    label: Label | list[Label | None] | None = None
    """For a one-to-many version: one for all the texts, or one for each."""


class ClassifyRequest(TextsRequest):
    top: int = Field(5, ge=1, le=MAX_CANDIDATES)


class NextRequest(Addressed):
    prompt: str = Field("", max_length=MAX_CHARACTERS)
    top: int = Field(5, ge=1, le=MAX_CANDIDATES)
    label: Label | None = None


class StreamOptions(Body):
    include_usage: bool = False
    """End with a chunk that has `usage` and no choices."""
    include_obfuscation: bool = False
    """Ignored."""


def unsupported(*neutral: object) -> Any:
    """For a setting that clients send unasked. A value that would change something is refused, never ignored."""

    def check(value: object) -> object:
        if value is not None and value not in neutral:
            raise ValueError("olai does not have this setting, so leave it out")
        return value

    return AfterValidator(check)


class SamplingRequest(Addressed):
    """A value left out, or null, is the recipe's default."""

    n: int | None = Field(None, ge=1, le=MAX_SAMPLES)
    """Samples for each prompt."""
    temperature: Temperature | None = None
    top_p: float | None = Field(None, ge=0, le=1)
    seed: int | None = None
    """The same seed gives the same text, whatever else the server is doing."""
    stop: Stop | Annotated[list[Stop], Field(max_length=MAX_STOPS)] | None = None
    echo: bool | None = None
    """Start each text with its prompt."""
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    user: str | None = None
    """Ignored."""

    top_k: int | None = Field(None, ge=1)
    """olai's own: draw from this many of the likeliest tokens."""
    label: Label | None = None
    """olai's own: what a one-to-many version writes about."""
    raw: bool | None = None
    """olai's own: turn off the form, the control of loops and the check for copies."""
    pattern: Pattern | None = None
    """olai's own: a regular expression that each whole text matches."""
    grammar: Grammar | None = None
    """olai's own: the same for the text of a Lark grammar or a JSON Schema."""
    unique: bool | None = None
    """olai's own: no two of a prompt's samples are the same, and the corpus has none of them."""

    frequency_penalty: Annotated[float | None, unsupported(0)] = None
    presence_penalty: Annotated[float | None, unsupported(0)] = None
    logit_bias: Annotated[dict[str, float] | None, unsupported({})] = None

    @property
    @abstractmethod
    def prompts(self) -> list[str]: ...

    @property
    @abstractmethod
    def length(self) -> int | None: ...

    def options(self) -> dict[str, Any]:
        """As `Bundle.job` takes them."""
        cut = {"top_k": 1} if self.top_p == 0 else {"top_k": self.top_k, "top_p": self.top_p}
        names = {"n", "temperature", "seed", "stop", "label", "raw", "pattern", "grammar", "unique"}
        return {"length": self.length or None, **cut, **self.model_dump(include=names, exclude_none=True)}

    def check_totals(self) -> None:
        if (samples := len(self.prompts) * (self.n or 1)) > MAX_SAMPLES:
            raise BadRequest(f"{samples:,} samples are over the limit of {MAX_SAMPLES} a request. Lower n.")
        if (size := sum(len(prompt.removeprefix(START)) for prompt in self.prompts)) > MAX_CHARACTERS:
            raise BadRequest(f"The prompts have {size:,} characters, over the limit of {MAX_CHARACTERS:,}. Send fewer.")


class CompletionRequest(SamplingRequest):
    model_config = ConfigDict(json_schema_extra={"examples": [{"model": "kural", "prompt": "", "n": 2, "seed": 1}]})

    prompt: Prompt | Annotated[list[Prompt | Numbers], Field(min_length=1, max_length=MAX_SAMPLES)] | Numbers | None = (
        None
    )
    """One start, or several. Token numbers are those of `/tokenize`."""
    max_tokens: int | None = Field(None, ge=0, le=MAX_TOKENS)
    """0, with `echo`, only reads the prompt."""
    logprobs: int | None = Field(None, ge=0, le=MAX_LOGPROBS)
    """Give each character's log-probability, and those of so many of the likeliest."""
    best_of: int | None = None
    suffix: Annotated[str | None, unsupported("")] = None

    @field_validator("best_of")
    @classmethod
    def _chooses_nothing(cls, value: int | None, info: ValidationInfo) -> object:
        return unsupported(1, info.data.get("n")).func(value)

    @cached_property
    def prompts(self) -> list[str]:
        is_many = isinstance(self.prompt, list) and not isinstance(self.prompt[0], int)
        listed: Any = self.prompt if is_many else [self.prompt or ""]
        return [each if isinstance(each, str) else text_of(each) for each in listed]

    @property
    def length(self) -> int | None:
        return self.max_tokens

    def options(self) -> dict[str, Any]:
        """A request that is about its prompt must not fail because no text in the version's form starts so."""
        only_reads = self.max_tokens == 0 or (self.max_tokens == 1 and self.logprobs is not None)
        return {"raw": only_reads} | super().options()

    def check_totals(self) -> None:
        super().check_totals()
        if self.max_tokens == 0 and not self.echo:
            raise BadRequest("max_tokens = 0 would give nothing. Raise it, or add echo to have the prompt read.")
        if self.logprobs is not None and (self.stream or (self.n or 1) > 1):
            raise BadRequest("logprobs goes with neither stream nor an n above 1. Leave one out.")


class TextPart(BaseModel):
    type: Literal["text"]
    text: str


class ChatMessage(BaseModel):
    role: str
    content: str | list[TextPart] | None = None


class ChatRequest(SamplingRequest):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"model": "kural", "messages": [{"role": "user", "content": "அன்பு"}]}]}
    )

    messages: list[ChatMessage]
    """The last one from the user is the start to continue."""
    max_completion_tokens: Length | None = None
    max_tokens: Length | None = None

    logprobs: Annotated[bool | None, unsupported(False)] = None
    top_logprobs: Annotated[int | None, unsupported(0)] = None
    response_format: Annotated[dict[str, Any] | None, unsupported({"type": "text"})] = None
    tools: Annotated[list[Any] | None, unsupported([])] = None
    tool_choice: Annotated[str | dict[str, Any] | None, unsupported("none", "auto")] = None
    store: Annotated[bool | None, unsupported(False)] = None
    parallel_tool_calls: bool | None = None
    """Ignored."""
    metadata: dict[str, Any] | None = None
    """Ignored."""

    @property
    def prompts(self) -> list[str]:
        if not (asked := [message.content or "" for message in self.messages if message.role == "user"]):
            raise BadRequest("No message is from the user. Add one with the start to continue, which may be empty.")
        return [asked[-1] if isinstance(asked[-1], str) else "".join(part.text for part in asked[-1])]

    @property
    def length(self) -> int | None:
        return self.max_completion_tokens or self.max_tokens


class Paging(BaseModel):
    after: str | None = None
    limit: int = Field(10_000, ge=1)
    order: Literal["asc", "desc"] = "desc"
