"""The `[sweep]` section of a recipe."""

from typing import Any, Self

from pydantic import Field, model_validator

from olai.schemas.frozen import Frozen

SECTIONS = ("tokenizer", "network", "training")

Value = bool | int | float | str
Settings = dict[str, Value]  # by their names in `--set`, such as network.units


class Range(Frozen):
    """The values that one setting may take: `{ low = 0.01, high = 0.1 }`, or a list of choices."""

    low: float | None = None
    """The least value. A setting that takes whole numbers gets only those."""
    high: float | None = None
    """The greatest value."""
    log: bool = False
    """Spread the trials evenly over the logarithm, as suits a rate."""
    choices: tuple[Value, ...] = ()
    """The values themselves, in place of `low` and `high`."""

    @model_validator(mode="before")
    @classmethod
    def _list_is_choices(cls, data: Any) -> Any:
        if isinstance(data, Value):
            raise ValueError(f"{data!r} is no range: write a list such as [1, 2], or {{ low = 1, high = 2 }}")
        return {"choices": data} if isinstance(data, list | tuple) else data

    @model_validator(mode="after")
    def _has_room(self) -> Self:
        if self.choices:
            if self.log or self.low is not None or self.high is not None:
                raise ValueError("give either choices, or low and high")
        elif self.low is None or self.high is None:
            raise ValueError("give low and high, or a list of choices")
        elif self.low >= self.high:
            raise ValueError(f"low is {self.low:g} and high is {self.high:g}, but low must be the smaller")
        elif self.log and self.low <= 0:
            raise ValueError(f"low is {self.low:g}, which has no logarithm: raise it above 0, or remove log")
        return self


class Sweep(Frozen):
    """What `olai sweep` searches. `olai run` ignores it."""

    variant: str | None = None
    """The variant whose settings are searched. It may be left out if only one has a network of its own."""
    trials: int = Field(12, ge=2, le=1000)
    """Trainings in all, each with the variant's budget. The first is the variant as it stands."""
    prune: bool = True
    """Stop a trial that is behind the median of the finished ones, once it is half way."""
    seed: int = Field(0, ge=0, lt=2**31)
    """Fixes the settings that are drawn. Another seed is another sweep."""
    tokenizer: dict[str, Range] = Field(default_factory=dict)
    """Ranges for keys of the variant's `tokenizer`."""
    network: dict[str, Range] = Field(default_factory=dict)
    """Ranges for keys of the variant's `network`."""
    training: dict[str, Range] = Field(default_factory=dict)
    """Ranges for keys of the variant's `training`."""

    @model_validator(mode="before")
    @classmethod
    def _unquote_keys(cls, data: Any) -> Any:
        """`"network.units" = …` means what `network.units = …` does."""
        if not isinstance(data, dict):
            return data
        data = dict(data)
        for name in list(data):
            section, _, key = name.partition(".")
            if key and section in SECTIONS and isinstance(ranges := data.get(section, {}), dict):
                data[section] = {key: data.pop(name)} | ranges
        return data

    @property
    def ranges(self) -> dict[str, Range]:
        return {f"{section}.{key}": each for section in SECTIONS for key, each in getattr(self, section).items()}
