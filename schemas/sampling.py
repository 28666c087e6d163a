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
