"""Telling people, once, that a version is held, the champion is behind or runs fail, and then that it is over."""

import re
from collections.abc import Sequence
from contextlib import suppress

from olai.home import Home
from olai.keys import digest
from olai.planning import Plan
from olai.registry import versions
from olai.registry.registration import read_recipe
from olai.schemas.errors import OlaiError
from olai.schemas.faults import ServiceDown
from olai.schemas.outcome import Outcome, VariantOutcome
from olai.schemas.versions import CHALLENGER, VERDICT_TAG, Alert, RegisteredModel, Version
from olai.tasks.data_check import inspect_data
from olai.tasks.promotion import REASON_TAG, last_case, ranked
from olai.tasks.step import step
from olai.webhook import announce

BEHIND_SHARE = 0.1  # of the corpus, that the champion has not trained on


@step("check the champion")
def check_champion(plan: Plan, variants: Sequence[VariantOutcome]) -> Alert | None:
    """Raise, keep or clear the model's alert, after the gate. A hold on data that has since been mended is lifted."""
    if not (model := versions.find_model(plan.recipe.name)):
        return None
    candidates, challenger = ranked(plan.recipe, variants), versions.find_version(model, model.aliases.get(CHALLENGER))
    if challenger and challenger.tags.get(VERDICT_TAG) == "held" and challenger.dataset != plan.dataset.name:
        versions.remove_alias(model.name, CHALLENGER)
        challenger = None
    if challenger and challenger.dataset == plan.dataset.name:
        alert = _held(challenger, model)
    elif any(candidate.number == model.champion for candidate in candidates):
        alert = None
    else:
        alert = _behind(plan, model, candidates)
    _raise(model, alert)
    return alert


def report_failure(name: str, reason: str, scheduled: bool = False) -> None:
    """Each cause is announced once, until a run succeeds. A schedule's is also the model's alert.

    The home remembers it, since MLflow may be the fault, and in a file's name, which a full disk still takes.
    """
    cause = re.sub(r"\b[0-9a-f]{8,}\b|\d+", "", reason)[:500]  # a line, step or id may differ from night to night
    if not (record := Home.open().faults / f"{digest(name)}-{digest(cause)}").exists():
        announce("failed", name, reason)
        with suppress(OSError):
            record.touch()
    with suppress(ServiceDown, OlaiError, OSError):
        if scheduled and (model := versions.find_model(name)):
            alert = Alert(event="failed", version=None, champion=model.champion, reason=reason, causes=(cause,))
            versions.set_alert(name, alert)


def report_outcome(outcome: Outcome) -> None:
    """For the end of a flow: a variant's failure is announced, and so is the first run that has none."""
    if outcome.failures:
        report_failure(outcome.model, " ".join(f"{name}: {reason}" for name, reason in outcome.failures.items()))
    elif records := list(Home.open().faults.glob(f"{digest(outcome.model)}-*")):
        announce("recovered", outcome.model, "Its runs succeed.")
        for record in records:
            record.unlink(missing_ok=True)


def _raise(model: RegisteredModel, alert: Alert | None) -> None:
    """Announced before it is stored, so that a kill between the two repeats it and does not lose it."""
    before = model.alert
    if alert and not (before and (before.event, before.causes) == (alert.event, alert.causes)):
        announce(alert.event, model.name, alert.reason, alert.version)
    elif before and before.event != "failed" and not alert:
        announce("recovered", model.name, "No version is held, and the champion is not behind.")
    versions.set_alert(model.name, alert)


def _held(challenger: Version, model: RegisteredModel) -> Alert | None:
    """None for one that has passed, and only waits for a person."""
    if challenger.tags.get(VERDICT_TAG) != "held" or not (case := last_case(challenger)):
        return None
    reason = challenger.tags[REASON_TAG]
    return Alert(
        event="held", version=challenger.number, champion=model.champion, reason=reason, causes=case.suspicions
    )


def _behind(plan: Plan, model: RegisteredModel, candidates: Sequence[Version]) -> Alert | None:
    cases = [(candidate, case) for candidate in candidates if (case := last_case(candidate))]
    candidate, case = next(((each, its) for each, its in cases if not its.unfit), cases[0] if cases else (None, None))
    lost = candidate is not None and candidate.tags[VERDICT_TAG] in ("refused", "undecided")
    causes = ("unfit", *case.suspicions) if case and case.unfit else ()
    if not (lag := _lag(plan, model, lost, unfit=bool(causes))):
        return None
    if candidate and lost:
        why = f"{candidate} was not promoted. {candidate.tags[REASON_TAG]}"
    elif candidates:
        why = f"A person chose it over {candidates[0]}. Mend the source, or run `olai promote {candidates[0]}`."
    else:
        why = "The versions of that data were deleted. `olai run` makes them again."
    version = candidate.number if candidate else None
    return Alert(event="behind", version=version, champion=model.champion, reason=f"{lag} {why}", causes=causes)


def _lag(plan: Plan, model: RegisteredModel, lost: bool, unfit: bool) -> str | None:
    """What the champion lacks, if that matters. A person who only tries other settings needs no alert."""
    if not (champion := versions.find_version(model, model.champion)):
        return f"{model.name} has no champion." if plan.scheduled and lost else None
    if data := inspect_data(plan.recipe.gate, champion, plan.dataset.name):
        if data.difference.removes_text:
            return f"{champion} was made from text that the source no longer has."
        if data.difference.new_share >= BEHIND_SHARE or unfit:
            return f"{champion} has not trained on the {data.difference.new_share:.0%} of the corpus that is new."
    if plan.scheduled and lost and (its := read_recipe(champion)) and not its.makes_the_same(plan.recipe):
        return f"{champion} was made with an earlier recipe."
    return None
