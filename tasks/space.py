"""A recipe's `[sweep]` as a space of settings: checking it, and putting a point of it into the recipe."""

from dataclasses import dataclass
from typing import Annotated, Any, Self, get_args

from pydantic import TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from olai.recipes.loading import choose_variants
from olai.recipes.mistakes import explain, suggestion
from olai.recipes.overrides import apply_setting, as_setting
from olai.schemas.errors import BadRecipe
from olai.schemas.recipe import Recipe
from olai.schemas.sweep import SECTIONS, Range, Settings, Sweep, Value
from olai.schemas.variant import BUDGETS, Variant

FIELDS: dict[str, FieldInfo] = {
    f"{section}.{key}": field
    for section in SECTIONS
    for key, field in type(getattr(Variant(), section)).model_fields.items()
    if key != "warm_start"
}


@dataclass(frozen=True)
class Space:
    recipe: Recipe
    sweep: Sweep
    variant: str

    @classmethod
    def of(cls, recipe: Recipe) -> Self:
        """Raises `BadRecipe` for all that can be known to be wrong before any work."""
        if not (recipe.sweep and recipe.sweep.ranges):
            example = "`training.learning_rate = { low = 0.01, high = 0.1, log = true }`"
            raise BadRecipe(f"{recipe.name} has no ranges to search. Add a [sweep] table with lines like {example}.")
        for key, span in recipe.sweep.ranges.items():
            _check(key, span)
        if len(budgets := [key for key in BUDGETS if key in recipe.sweep.training]) > 1:
            raise BadRecipe(f"sweep.training: {' and '.join(budgets)} are each a budget. Keep one.")
        return cls(recipe, recipe.sweep, _variant(recipe, recipe.sweep.variant))

    def recipe_with(self, settings: Settings) -> Recipe:
        """Raises `BadRecipe` if these settings do not go together."""
        table = self.recipe.model_dump(exclude_unset=True)
        variant = {"variants": {self.variant: table["variants"][self.variant]}}
        for key, value in settings.items():
            apply_setting(variant, as_setting(key, value))
        try:
            return Recipe.model_validate(table)
        except ValidationError as error:
            raise BadRecipe(explain(error)) from None


def is_whole(key: str) -> bool:
    return int in _types(key)


def typed(key: str, value: Value) -> Value:
    """The value as the setting holds it, so that `1` and `1.0` are one choice."""
    field = FIELDS[key]
    kind: Any = Annotated[field.annotation, field]
    checked: Value = TypeAdapter(kind).validate_python(value)
    return checked


def _types(key: str) -> tuple[Any, ...]:
    return get_args(FIELDS[key].annotation) or (FIELDS[key].annotation,)


def _check(key: str, span: Range) -> None:
    if key not in FIELDS:
        elsewhere = [name for name in FIELDS if name.partition(".")[2] == key.partition(".")[2]]
        advice = f"Did you mean {elsewhere[0]}?" if elsewhere else suggestion(key, FIELDS)
        raise BadRecipe(f"sweep.{key} is no setting that a sweep can search. {advice}")
    if not span.choices and not (is_whole(key) or float in _types(key)):
        raise BadRecipe(f"sweep.{key} has low and high, but is not a number. Give a list of choices.")
    for value in span.choices or (span.low or 0, span.high or 0):
        try:
            typed(key, value)
        except ValidationError as error:
            problem = error.errors()[0]["msg"].replace("Input", "it", 1)
            raise BadRecipe(f"sweep.{key} takes in {value!r:.80}, but {problem}. Change the range.") from None


def _variant(recipe: Recipe, name: str | None) -> str:
    trained = [each for each, variant in recipe.variants.items() if not variant.mix]
    if name is None and len(trained) > 1:
        raise BadRecipe(f"A sweep searches one variant. Give --variant, or sweep.variant, one of {', '.join(trained)}.")
    (name,) = choose_variants(recipe, [trained[0] if name is None else name])
    if mix := recipe.variants[name].mix:
        raise BadRecipe(f"{name} is a mix, which has no network of its own to search. Sweep {mix.of}.")
    return name
