"""A recipe: one corpus, its variants, how to sample and how to gate. It feeds one registered model."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, PrivateAttr, model_validator

from olai.schemas.corpus import Corpus
from olai.schemas.frozen import Frozen
from olai.schemas.kinds import Objective
from olai.schemas.sampling import Sampling
from olai.schemas.sweep import Sweep
from olai.schemas.variant import BUDGETS, Variant

# A name becomes part of paths, URLs and MLflow filters, and "@" and "/" belong to the forms of MODEL.
Name = Annotated[str, Field(pattern=r"^\w[\w.-]{0,63}$")]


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
    objective: Objective = "bits_per_byte"
    """What picks checkpoints, variants and champions. `accuracy` is that of a word's next letter."""
    corpus: Corpus
    variants: dict[Name, Variant] = Field(min_length=1)
    sampling: Sampling = Sampling()
    gate: Gate = Gate()
    sweep: Sweep | None = None

    _name_is_inferred: bool = PrivateAttr(False)

    @property
    def name_is_inferred(self) -> bool:
        """Nobody chose the name: it is that of the first source."""
        return self._name_is_inferred

    def with_inferred_name(self) -> Self:
        copy = self.model_copy()
        copy._name_is_inferred = True
        return copy

    def makes_the_same(self, other: "Recipe") -> bool:
        """Whether both would make the same versions of one dataset."""
        compared: dict[str, Any] = {"objective": True, "variants": True, "sampling": True, "corpus": {"public"}}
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
    def _accuracy_is_of_letters(self) -> Self:
        for name, variant in self.variants.items():
            if self.objective == "accuracy" and not variant.mix and variant.tokenizer.kind != "letters":
                raise ValueError(f'accuracy is that of the next letter: set variants.{name}.tokenizer.kind = "letters"')
        return self


def _with_training(variant: Any, shared: dict[str, Any]) -> Any:
    if not (isinstance(variant, dict) and isinstance(own := variant.get("training", {}), dict)):
        return variant  # validation names the fault
    if own.keys() & set(BUDGETS):
        shared = {key: value for key, value in shared.items() if key not in BUDGETS}
    return {**variant, "training": shared | own}
