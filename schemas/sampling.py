"""How to draw samples: a recipe's defaults, and one request."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from olai.schemas.frozen import Frozen
from olai.schemas.kinds import FormName
from olai.text.normalization import normalize

MAX_LENGTH = 20_000
MAX_STOPS = 16
MAX_GRAMMAR_CHARACTERS = 100_000


_NORMALIZED = BeforeValidator(lambda value: normalize(value) if isinstance(value, str) else value)
_ONE_OR_MANY = BeforeValidator(lambda value: [value] if isinstance(value, str) else () if value is None else value)

Prompt = Annotated[str, Field(max_length=MAX_LENGTH), _NORMALIZED]
Stop = Annotated[str, Field(min_length=1, max_length=200), _NORMALIZED]
Temperature = Annotated[float, Field(ge=0, le=10)]
Pattern = Annotated[str, Field(min_length=1, max_length=MAX_LENGTH), _NORMALIZED]
Grammar = Annotated[str, Field(min_length=1, max_length=MAX_GRAMMAR_CHARACTERS), _NORMALIZED]


class Constraints(Frozen):
    pattern: Pattern | None = None
    """A regular expression that each whole sample matches. It takes the place of `form`."""
    grammar: Grammar | None = None
    """The same for a Lark grammar or a JSON Schema: its file, or its text."""
    unique: bool | None = None
    """No two samples of a request are the same, and the corpus has none of them."""

    @property
    def has_rules(self) -> bool:
        return bool(self.pattern or self.grammar)

    @model_validator(mode="after")
    def _one_set_of_rules(self) -> Self:
        if self.pattern and self.grammar:
            raise ValueError("both a pattern and a grammar: keep one")
        return self


class Sampling(Constraints):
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


class Request(Constraints):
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
