"""A recipe: one corpus, its variants, how to sample and how to gate. It feeds one registered model."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, PrivateAttr, model_validator

from olai.schemas.corpus import Corpus
from olai.schemas.errors import BadRecipe
from olai.schemas.frozen import Frozen
from olai.schemas.kinds import Objective
from olai.schemas.sampling import Sampling
from olai.schemas.sweep import Sweep
from olai.schemas.variant import BUDGETS, Variant

# A name becomes part of paths, URLs and MLflow filters, and "@" and "/" belong to the forms of MODEL.
Name = Annotated[str, Field(pattern=r"^\w[\w.-]{0,63}$")]
_CHECK_NAME = re.compile(r"[A-Za-z]\w{0,39}", re.ASCII)  # it is part of a metric's name
_TAKEN_NAMES = (*get_args(Objective), "copies", "loops", "median_words", "problems")  # olai goes by these itself


class Limit(Frozen):
    min: float | None = None
    """The lowest value that passes."""
    max: float | None = None
    """The highest value that passes."""


class Gate(Frozen):
    """What a version must show to become the champion."""

    promotion: Literal["automatic", "manual"] = "automatic"
    """With `manual`, a run's winner gets `@challenger`, and only `olai promote` moves the champion."""
    confidence: float = Field(0.95, ge=0.5, le=0.999)
    """How sure the gate must be to call one version better or worse than another."""
    tolerance: float = Field(0.01, ge=0)
    """How much worse than the champion and the anchor a version may score and still count as not worse."""
    max_gone: float = Field(0.2, ge=0, le=1)
    """Share of the champion's corpus that may be gone before a version is held."""
    max_strangeness: float = Field(2, gt=1)
    """New text is suspect if the champion needs more than so many times its usual bits for it."""
    rollbacks: int = Field(3, ge=0)
    """Of the earlier champions that a schedule made, how many are kept to roll back to."""
    limits: dict[str, Limit] = {}
    """Bounds on any metric of a version, by the metric's name. One replaces the floor's bound on that metric."""


class Recipe(Frozen):
    name: Name
    """The registered model that this recipe feeds."""
    description: str = ""
    """Shown with the model in MLflow."""
    objective: str = "bits_per_byte"
    """What picks variants and champions: that, `accuracy` of a word's next letter, or a check, whose highest wins."""
    corpus: Corpus
    variants: dict[Name, Variant] = Field(min_length=1)
    sampling: Sampling = Sampling()
    checks: dict[str, str] = {}
    """Your own measures of a text, each as `NAME = "file.py:function"`."""
    gate: Gate = Gate()
    sweep: Sweep | None = None

    _name_is_inferred: bool = PrivateAttr(False)

    @property
    def name_is_inferred(self) -> bool:
        """Nobody chose the name: it is that of the first source."""
        return self._name_is_inferred

    @property
    def measure(self) -> Objective:
        """What picks checkpoints, and decides between variants that are level on a check."""
        return "accuracy" if self.objective == "accuracy" else "bits_per_byte"

    @property
    def deciding_check(self) -> str | None:
        return self.objective if self.objective in self.checks else None

    def with_inferred_name(self) -> Self:
        copy = self.model_copy()
        copy._name_is_inferred = True
        return copy

    def makes_the_same(self, other: "Recipe") -> bool:
        """Whether both would make the same versions of one dataset."""
        compared: dict[str, Any] = dict.fromkeys(("objective", "variants", "sampling", "checks"), True)
        compared["corpus"] = {"public"}
        return self.model_dump(include=compared) == other.model_dump(include=compared)

    @model_validator(mode="before")
    @classmethod
    def _share_training(cls, data: Any) -> Any:
        """Fold the top-level `[training]` into each variant, whose own keys win."""
        if not (isinstance(data, dict) and isinstance(data.get("training"), dict)):
            return data
        data = dict(data)
        shared = data.pop("training")
        if isinstance(variants := data.get("variants"), dict):
            data["variants"] = {name: _with_training(variant, shared) for name, variant in variants.items()}
        return data

    @model_validator(mode="after")
    def _mixes_have_networks(self) -> Self:
        trained = [name for name, variant in self.variants.items() if variant.mix is None]
        for name, variant in self.variants.items():
            if variant.mix and variant.mix.of not in trained:
                raise ValueError(f"variants.{name}.mix.of is {variant.mix.of!r}: choose from {', '.join(trained)}")
            if variant.mix and "mixed" not in name:
                raise ValueError(f"variants.{name} is a mix, so its name must say so: call it {name}-mixed")
        return self

    @model_validator(mode="after")
    def _checks_are_named(self) -> Self:
        for name, location in self.checks.items():
            if name in _TAKEN_NAMES or name.endswith("_error") or not _CHECK_NAME.fullmatch(name):
                raise ValueError(f"checks.{name:.60} needs another name: letters, digits and _, and none of olai's own")
            file, _, function = location.rpartition(":")
            if not (file and function.isidentifier()):
                raise ValueError(f'checks.{name} is {location!r:.200}: write it as "file.py:function"')
        if self.objective not in (known := (*get_args(Objective), *self.checks)):
            raise ValueError(
                f"objective is {self.objective!r:.60}: choose from {', '.join(known)}, or add it to [checks]"
            )
        return self

    @model_validator(mode="after")
    def _accuracy_is_of_letters(self) -> Self:
        for name, variant in self.variants.items():
            if self.objective == "accuracy" and not variant.mix and variant.tokenizer.kind != "letters":
                raise ValueError(f'accuracy is that of the next letter: set variants.{name}.tokenizer.kind = "letters"')
        return self


def check_source(name: str, location: str) -> tuple[Path, bytes, str]:
    """A check's file, what that holds, and the function's name."""
    file, _, function = location.rpartition(":")
    try:
        return Path(file), Path(file).read_bytes(), function
    except OSError as error:
        raise BadRecipe(f"checks.{name}: {file} cannot be read: {error.strerror}. Check the path.") from None


def _with_training(variant: Any, shared: dict[str, Any]) -> Any:
    if not (isinstance(variant, dict) and isinstance(own := variant.get("training", {}), dict)):
        return variant  # validation names the fault
    if own.keys() & set(BUDGETS):
        shared = {key: value for key, value in shared.items() if key not in BUDGETS}
    return {**variant, "training": shared | own}
