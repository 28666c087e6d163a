"""Optuna's two decisions: what to try next, and when to give a trial up.

Each is made by a study that is rebuilt from the trials so far. Those are in MLflow, so a sweep needs no other
store, goes on after it was killed, and prunes on machines that share nothing else.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState, create_trial

from olai.schemas.errors import BadRecipe
from olai.schemas.sweep import Range, Settings, Value
from olai.schemas.trials import Trial
from olai.tasks.space import Space, is_whole, typed

RANDOM_TRIALS = 5  # before the results so far guide the draws
GUIDED_DRAWS, MOST_DRAWS = 10, 500  # in search of settings that are new and go together
TRIALS_BEFORE_PRUNING = 3
PERCENT_BEFORE_PRUNING = 50  # a high rate or more dropout starts behind and may end ahead
DIGITS = 3

# To Optuna a pruned trial without a curve is the worst of all, whereas a failed one teaches it nothing.
STATES = {"running": TrialState.RUNNING, "complete": TrialState.COMPLETE}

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
    for attempt in range(MOST_DRAWS):
        if attempt == GUIDED_DRAWS:
            study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed))
        settings = {key: _rounded(value, ranges[key]) for key, value in study.ask(ranges).params.items()}
        try:
            if space.recipe_with(settings).variants[space.variant] not in tried:
                return settings
        except BadRecipe as conflict:
            conflicts.append(conflict)
    if len(conflicts) == MOST_DRAWS:
        raise BadRecipe(f"No settings in the ranges of [sweep] go together. For one, {conflicts[0]}")
    return None


def is_behind(curve: Mapping[int, float], trials: Sequence[Trial]) -> bool:
    """Whether a trial's best loss so far is worse than the median of the complete trials at the same point."""
    study = optuna.create_study(pruner=optuna.pruners.MedianPruner(TRIALS_BEFORE_PRUNING, PERCENT_BEFORE_PRUNING))
    for rival in (trial for trial in trials if trial.state == "complete" and trial.curve):
        # Under a time budget, each trial is validated at points of its own.
        losses = np.interp(list(curve), list(rival.curve), list(rival.curve.values()), left=np.nan)
        study.add_trial(create_trial(value=rival.loss, intermediate_values=dict(zip(curve, losses, strict=True))))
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
