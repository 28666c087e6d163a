"""The bodies that the routes take."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator

from olai.schemas.errors import BadRequest
from olai.schemas.sampling import MAX_STOPS, Prompt, Stop, Temperature
from olai.serving.limits import MAX_CANDIDATES, MAX_CHARACTERS, MAX_SAMPLES, MAX_TOKENS


class Body(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


class Addressed(Body):
    model: str = Field(max_length=400, examples=["kural"])
    """`kural` (its champion), `kural@alias` or `kural/3`."""


class TextRequest(Addressed):
    text: str = Field(min_length=1, max_length=MAX_CHARACTERS)


class NextRequest(Addressed):
    prompt: str = Field("", max_length=MAX_CHARACTERS)
    top: int = Field(5, ge=1, le=MAX_CANDIDATES)


class StreamOptions(Body):
    include_usage: bool = False
    """End with a chunk that has `usage` and no choices."""
    include_obfuscation: bool = False
    """Ignored."""


class CompletionRequest(Addressed):
    """A value left out, or null, is the recipe's default."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"model": "kural", "prompt": "", "n": 2, "seed": 1}]})

    prompt: Prompt | Annotated[list[Prompt], Field(min_length=1, max_length=MAX_SAMPLES)] | None = None
    """One start, or several. Token numbers are not taken, as they differ from version to version."""
    max_tokens: int | None = Field(None, ge=1, le=MAX_TOKENS)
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
    label: str | None = Field(None, max_length=MAX_CHARACTERS)
    """olai's own: what a one-to-many version writes about."""
    raw: bool | None = None
    """olai's own: turn off the form, the control of loops and the check for copies."""

    # Clients send these unasked, with values that change nothing. Any other value is refused, never ignored.
    best_of: int | None = None
    frequency_penalty: float | None = None
    presence_penalty: float | None = None
    logit_bias: dict[str, float] | None = None
    logprobs: int | None = None
    suffix: str | None = None

    @field_validator("best_of", "frequency_penalty", "presence_penalty", "logit_bias", "logprobs", "suffix")
    @classmethod
    def _changes_nothing(cls, value: Any, info: ValidationInfo) -> Any:
        neutral = {"best_of": (1, info.data.get("n")), "logprobs": ()}.get(info.field_name or "", (0, "", {}))
        if value is not None and value not in neutral:
            raise ValueError("olai does not have this setting, so leave it out")
        return value

    @property
    def prompts(self) -> list[str]:
        return self.prompt if isinstance(self.prompt, list) else [self.prompt or ""]

    def options(self) -> dict[str, Any]:
        """As `Bundle.job` takes them."""
        cut = {"top_k": 1} if self.top_p == 0 else {"top_k": self.top_k, "top_p": self.top_p}
        same = self.model_dump(include={"n", "temperature", "seed", "stop", "label", "raw"}, exclude_none=True)
        return {"length": self.max_tokens, **cut, **same}

    def check_totals(self) -> None:
        if (samples := len(self.prompts) * (self.n or 1)) > MAX_SAMPLES:
            raise BadRequest(f"{samples:,} samples are over the limit of {MAX_SAMPLES} a request. Lower n.")
        if (size := sum(map(len, self.prompts))) > MAX_CHARACTERS:
            raise BadRequest(f"The prompts have {size:,} characters, over the limit of {MAX_CHARACTERS:,}. Send fewer.")


class Paging(BaseModel):
    after: str | None = None
    limit: int = Field(10_000, ge=1)
    order: Literal["asc", "desc"] = "desc"
