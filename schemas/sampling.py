"""How to draw samples: a recipe's defaults, and one request."""

from typing import Annotated, Literal

from pydantic import Field

from olai.schemas.frozen import Frozen

MAX_LENGTH = 20_000

Temperature = Annotated[float, Field(ge=0, le=10)]


class Sampling(Frozen):
    """The `[sampling]` section of a recipe."""

    prompts: tuple[str, ...] = ("",)
    """Starts of the samples that a run records."""
    temperatures: tuple[Temperature, ...] = (0.2, 0.5, 1.0, 1.2)
    """Temperatures of the samples that a run records."""
    temperature: Temperature = 0.8
    """Default for `generate`. 0 always takes the likeliest token."""
    length: int = Field(400, ge=1, le=MAX_LENGTH)
    """Default for `generate`: most tokens added to the prompt."""
    form: Literal["kural", "java"] | None = None
    """The form that samples keep, unless `--raw`."""


class Request(Frozen):
    """What to generate. `None` takes the recipe's default."""

    prompt: str = Field("", max_length=MAX_LENGTH)
    n: int = Field(1, ge=1, le=10_000)
    length: int | None = Field(None, ge=1, le=MAX_LENGTH)
    temperature: Temperature | None = None
    top_k: int | None = Field(None, ge=1)
    top_p: float | None = Field(None, gt=0, le=1)
    seed: int | None = None
    label: str | None = None
    stop: tuple[Annotated[str, Field(min_length=1)], ...] = ()
    raw: bool = False
