"""Putting a version through the gate, and acting on the verdict."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

from olai.evaluation.gate import judge
from olai.evaluation.scores import loss
from olai.inference.bundle import Bundle
from olai.registry import ledger, runs, versions
from olai.registry.catalog import find_champion, resolve
from olai.registry.files import fetch_bundle
from olai.schemas.errors import BadBundle
from olai.schemas.gate import Verdict
from olai.schemas.outcome import Decision, VariantOutcome
from olai.schemas.recipe import Recipe
from olai.schemas.versions import CHALLENGER, Version
from olai.stack.watcher import current_watcher
from olai.stack.webhook import announce
from olai.tasks.cards import write_card
from olai.tasks.datasets import find_dataset
from olai.tasks.notices import leave_verdict
from olai.tasks.step import step

Mode = Literal["automatic", "manual", "forced"]

VERDICT_TAG, REASON_TAG, FIGURES_TAG = "gate", "gate_reason", "gate_figures"


@step("gate")
def promote_best(recipe: Recipe, variants: Sequence[VariantOutcome]) -> Decision | None:
    """Judge the best variant by validation, once. While there is no champion, a refusal gives the next its turn."""
    decision = None
    for variant in sorted(variants, key=lambda each: loss(each.metrics, recipe.objective)):
        candidate, history = resolve(f"{recipe.name}/{variant.version}"), ledger.settled_history(recipe.name)
        verdict = candidate.tags.get(VERDICT_TAG)
        if history.has_reigned(candidate.number) or (verdict == "passed" and recipe.gate.promotion == "manual"):
            break
        if verdict != "refused":  # one that passed and never reigned was interrupted
            decision = _consider(candidate, recipe.gate.promotion)
            if decision.promoted or decision.challenger:
                break
        if history.champion is not None:
            break
    return decision


@step("gate {candidate}")
def promote(candidate: Version, force: bool = False) -> Decision:
    return _consider(candidate, "forced" if force else "automatic")


def _consider(candidate: Version, mode: Mode) -> Decision:
    current_watcher().doing(f"Judging {candidate}")
    while True:
        with suppress(ledger.Overtaken):  # the verdict was against a champion that has gone: judge again
            decision = _decide(candidate, mode)
            break
    leave_verdict(decision)
    if decision.promoted or decision.challenger:
        event = "promoted" if decision.promoted else "challenger"
        announce(event, candidate.name, decision.reason, candidate.number)
    return decision


def _decide(candidate: Version, mode: Mode) -> Decision:
    history = ledger.settled_history(candidate.name)
    unchanged = Decision(
        model=candidate.name,
        version=candidate.number,
        promoted=False,
        champion=history.champion,
        reason=f"{candidate} is the champion already.",
    )
    if history.champion == candidate.number:
        return unchanged
    verdict = _judge(candidate)
    forced, waits = mode == "forced" and not verdict.passed, mode == "manual" and verdict.passed
    reason = f"Forced, against the gate: {verdict.reason}" if forced else verdict.reason
    # In this order, a run that is killed between any two writes is finished by the next.
    if waits:
        versions.set_alias(candidate, CHALLENGER)
    _record(candidate, "forced" if forced else "passed" if verdict.passed else "refused", reason, verdict)
    judged = unchanged.model_copy(update={"reason": reason, "figures": verdict.figures, "challenger": waits})
    if waits or not (verdict.passed or forced):
        return judged
    ledger.move_champion(history, "forced" if forced else "promoted", candidate.number, reason)
    if CHALLENGER in resolve(str(candidate)).aliases:
        versions.remove_alias(candidate.name, CHALLENGER)
    return judged.model_copy(update={"promoted": True, "champion": candidate.number})


def _judge(candidate: Version) -> Verdict:
    """A candidate that does not load is an error, which not even `--force` passes."""
    bundle, champion = Bundle.open(fetch_bundle(candidate)), find_champion(candidate.name)
    if not (dataset := find_dataset(name := bundle.manifest.datasets[-1])):
        return _refusal(
            f"Its dataset, {name}, is gone, and with it the text to judge on. `olai ingest` makes it again."
        )
    try:
        rival = Bundle.open(fetch_bundle(champion)) if champion else None
    except BadBundle as error:
        return _refusal(f"The champion cannot be loaded to compare with: {error}")
    return judge(bundle, rival, dataset, runs.read_metrics(candidate.run_id))


def _refusal(reason: str) -> Verdict:
    return Verdict(passed=False, reason=reason, figures={})


def _record(candidate: Version, word: str, reason: str, verdict: Verdict) -> None:
    figures = json.dumps({key: round(value, 5) for key, value in verdict.figures.items()})
    compared = {FIGURES_TAG: figures} if verdict.figures or FIGURES_TAG in candidate.tags else {}
    versions.set_version_tags(candidate, {REASON_TAG: reason, **compared, VERDICT_TAG: word})
    write_card(candidate)
