"""How to draw samples: a recipe's defaults, and one request."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from olai.schemas.frozen import Frozen
from olai.schemas.kinds import FormName
from olai.text.normalization import normalize

MAX_LENGTH = 20_000
MAX_STOPS = 16


_NORMALIZED = BeforeValidator(lambda value: normalize(value) if isinstance(value, str) else value)
_ONE_OR_MANY = BeforeValidator(lambda value: [value] if isinstance(value, str) else () if value is None else value)

Prompt = Annotated[str, Field(max_length=MAX_LENGTH), _NORMALIZED]
Stop = Annotated[str, Field(min_length=1, max_length=200), _NORMALIZED]
Temperature = Annotated[float, Field(ge=0, le=10)]


class Sampling(Frozen):
    """The `[sampling]` section of a recipe."""

    prompts: tuple[Prompt, ...] = ("",)
    """Starts of the samples that a run records."""
    temperatures: tuple[Temperature, ...] = (0.2, 0.5, 1.0, 1.2)
    """Temperatures of the samples that a run records."""
    temperature: Temperature | None = None
    """Default for `generate`. Left out, each version gets the one at which it writes most like held-out text."""
    length: int | None = Field(None, ge=1, le=MAX_LENGTH)
    """Default for `generate`: most tokens added to the prompt. Left out, 400, or 150 longer tokens of running prose."""
    form: FormName | None = None
    """The form that samples keep, unless `--raw`. Left out, `lines` for poems of regular shapes, and else none."""


class Request(Frozen):
    """What to generate. `None` takes the recipe's default."""

    prompt: Prompt = ""
    n: int = Field(1, ge=1, le=10_000)
    length: int | None = Field(None, ge=1, le=MAX_LENGTH)
    temperature: Temperature | None = None
    top_k: int | None = Field(None, ge=1)
    top_p: float | None = Field(None, gt=0, le=1)
    seed: int | None = None
    label: Annotated[str, _NORMALIZED] | None = None
    stop: Annotated[tuple[Stop, ...], Field(max_length=MAX_STOPS), _ONE_OR_MANY] = ()
    raw: bool = False
