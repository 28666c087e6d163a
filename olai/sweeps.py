"""A sweep's search space, and Optuna's two decisions: what to try next, and when to prune a trial.

Each decision is made by a study that is rebuilt from the trials so far. Those are in MLflow, so a sweep needs no other
store, resumes after it was killed, and prunes on machines that share nothing else.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self, get_args, get_origin

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState, create_trial
from pydantic import Field, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from olai.recipes.errors import explain, suggestion
from olai.recipes.loading import apply_setting, as_setting, choose_variants
from olai.schemas.errors import BadRecipe
from olai.schemas.frozen import Frozen
from olai.schemas.outcome import RunReference
from olai.schemas.recipe import Recipe
from olai.schemas.sweep import SECTIONS, Range, Settings, Sweep, Value
from olai.schemas.variant import BUDGETS, Variant

FIELDS: dict[str, FieldInfo] = {
    f"{section}.{key}": field
    for section in SECTIONS
    for key, field in type(getattr(Variant(), section)).model_fields.items()
    if key != "warm_start"
}

RANDOM_TRIALS = 5  # before the results so far guide the draws
GUIDED_DRAWS, MAX_DRAWS = 10, 500  # in search of settings that are new and go together
TRIALS_BEFORE_PRUNING = 3
PERCENT_BEFORE_PRUNING = 50  # a high rate or more dropout starts behind and may end ahead
DIGITS = 3

# To Optuna a pruned trial without a curve is the worst of all, whereas a failed one teaches it nothing.
STATES = {"running": TrialState.RUNNING, "complete": TrialState.COMPLETE}


class Trial(Frozen):
    """One training of a sweep. Once it has ended, it is stored with its MLflow run."""

    format: Literal[1] = 1
    number: int
    settings: Settings
    """What differs from the variant: nothing in trial 0."""
    state: Literal["running", "complete", "pruned", "failed"] = "running"
    loss: float | None = None
    """On validation text: bits per byte, or the share of wrong next letters. Only a complete trial has one."""
    curve: dict[int, float] = Field(default_factory=dict)
    """The loss at each validation, by the percentage of the budget that was spent."""
    metrics: dict[str, float] = Field(default_factory=dict)
    reason: str = ""
    """Why it was pruned or failed."""
    run_id: str = ""

    @property
    def headline(self) -> str:
        settings = ", ".join(f"{key}={value}" for key, value in self.settings.items()) or "the recipe's own settings"
        result = f"{self.state}. {self.reason}" if self.loss is None else f"validation loss {self.loss:.4f}."
        return f"Trial {self.number} ({settings}): {result}"


class SweepOutcome(Frozen):
    model: str
    dataset: str
    variant: str
    trials: tuple[Trial, ...]
    best: Trial
    run: RunReference

    @property
    def headline(self) -> str:
        if self.best.number == 0:
            return f"No trial beat {self.variant} as the recipe has it."
        return f"Trial {self.best.number} is the best of {len(self.trials)}."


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
    kinds = get_args(FIELDS[key].annotation) or (FIELDS[key].annotation,)
    return tuple(get_args(kind)[0] if get_origin(kind) is Annotated else kind for kind in kinds)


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
    trained = [each for each in trained if not recipe.variants[each].optional] or trained
    if name is None and len(trained) > 1:
        raise BadRecipe(f"A sweep searches one variant. Give --variant, or sweep.variant, one of {', '.join(trained)}.")
    (name,) = choose_variants(recipe, [trained[0] if name is None else name])
    if mix := recipe.variants[name].mix:
        raise BadRecipe(f"{name} is a mix, which has no network of its own to search. Sweep {mix.of}.")
    return name


optuna.logging.set_verbosity(optuna.logging.WARNING)


def next_trial(space: Space, trials: Sequence[Trial]) -> Trial | None:
    """None once there are trials enough, or nothing is left to try. The same trials so far give the same next one."""
    if len(trials) >= space.sweep.trials:
        return None
    number = min(set(range(len(trials) + 1)) - {trial.number for trial in trials})
    settings = draw(space, trials, number) if number else {}
    return None if settings is None else Trial(number=number, settings=settings)


def draw(space: Space, trials: Sequence[Trial], number: int) -> Settings | None:
    """Raises `BadRecipe` if none of the settings drawn go together."""
    ranges = {key: _distribution(key, span) for key, span in space.sweep.ranges.items()}
    seed = (space.sweep.seed * 1009 + number) % 2**32
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=seed))
    study.add_trials(_for_optuna(trial, ranges) for trial in trials if trial.settings)
    tried = [space.recipe_with(trial.settings).variants[space.variant] for trial in trials]
    conflicts = []
    for attempt in range(MAX_DRAWS):
        if attempt == GUIDED_DRAWS:
            study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed))
        settings = {key: _rounded(value, ranges[key]) for key, value in study.ask(ranges).params.items()}
        try:
            if space.recipe_with(settings).variants[space.variant] not in tried:
                return settings
        except BadRecipe as conflict:
            conflicts.append(conflict)
    if len(conflicts) == MAX_DRAWS:
        raise BadRecipe(f"No settings in the ranges of [sweep] go together. For one, {conflicts[0]}")
    return None


def is_behind(curve: Mapping[int, float], trials: Sequence[Trial]) -> bool:
    """Whether a trial's best loss so far is worse than the median of the complete trials at the same point."""
    study = optuna.create_study(pruner=optuna.pruners.MedianPruner(TRIALS_BEFORE_PRUNING, PERCENT_BEFORE_PRUNING))
    for other in (trial for trial in trials if trial.state == "complete" and trial.curve):
        # Under a time budget, each trial is validated at points of its own.
        losses = np.interp(list(curve), list(other.curve), list(other.curve.values()), left=np.nan)
        study.add_trial(create_trial(value=other.loss, intermediate_values=dict(zip(curve, losses, strict=True))))
    running = study.ask()
    for percent, loss in curve.items():
        running.report(loss, percent)
    return running.should_prune()


def _distribution(key: str, span: Range) -> BaseDistribution:
    if span.low is None or span.high is None:
        return CategoricalDistribution(list(dict.fromkeys(typed(key, choice) for choice in span.choices)))
    if is_whole(key):
        return IntDistribution(int(span.low), int(span.high), span.log)
    return FloatDistribution(span.low, span.high, span.log)


def _rounded(value: Value, within: BaseDistribution) -> Value:
    """People read the winning recipe, and the later digits are noise."""
    if not isinstance(within, FloatDistribution):
        return value
    return min(max(float(f"{value:.{DIGITS}g}"), within.low), within.high)


def _for_optuna(trial: Trial, ranges: dict[str, BaseDistribution]) -> FrozenTrial:
    return create_trial(
        state=STATES.get(trial.state, TrialState.PRUNED),
        value=trial.loss,
        params={key: trial.settings[key] for key in ranges},
        distributions=ranges,
        intermediate_values=trial.curve,
    )
