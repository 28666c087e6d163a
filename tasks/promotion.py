"""Putting a version through the gate, and acting on the verdict."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

from olai.evaluation.gate import Verdict, judge
from olai.evaluation.scores import loss
from olai.inference.bundle import Bundle
from olai.progress import current_reporter
from olai.registry import champions, runs, versions
from olai.registry.artifacts import fetch_bundle, find_dataset
from olai.registry.registration import read_recipe, write_card
from olai.registry.versions import find_champion, resolve
from olai.schemas.errors import BadBundle
from olai.schemas.outcome import Decision, VariantOutcome
from olai.schemas.recipe import Gate, Recipe
from olai.schemas.versions import CHALLENGER, Version
from olai.tasks.artifacts import post_verdict
from olai.tasks.step import best_effort, step
from olai.webhook import announce

Mode = Literal["automatic", "manual", "forced"]

VERDICT_TAG, REASON_TAG, FIGURES_TAG, POLICY_TAG = "gate", "gate_reason", "gate_figures", "gate_policy"


@step("gate")
def promote_best(recipe: Recipe, variants: Sequence[VariantOutcome]) -> Decision | None:
    """Judge the best variant by validation, once per policy. With no champion, a refusal gives the next its turn."""
    decision = None
    for variant in sorted(variants, key=lambda each: loss(each.metrics, recipe.objective)):
        candidate, history = resolve(f"{recipe.name}/{variant.version}"), champions.synced_history(recipe.name)
        verdict = None if has_outdated_verdict(candidate, recipe.gate) else candidate.tags.get(VERDICT_TAG)
        if history.was_champion(candidate.number) or (verdict == "passed" and recipe.gate.promotion == "manual"):
            break
        if verdict != "refused":  # one that passed and never became the champion was interrupted
            decision = _consider(candidate, recipe.gate, recipe.gate.promotion)
            if decision.promoted or decision.challenger:
                break
        if history.champion is not None:
            break
    return decision


@step("gate {candidate}")
def promote(candidate: Version, force: bool = False) -> Decision:
    """Under the policy of its last verdict, or else that of the recipe that it was made with."""
    policy = _last_policy(candidate) or (recipe.gate if (recipe := read_recipe(candidate)) else None)
    return _consider(candidate, policy, "forced" if force else "automatic")


def has_outdated_verdict(version: Version, policy: Gate) -> bool:
    """Whether the version was judged under other limits or another confidence."""
    return _last_policy(version) not in (None, _criteria(policy))


def _last_policy(version: Version) -> Gate | None:
    return Gate.model_validate_json(version.tags[POLICY_TAG]) if POLICY_TAG in version.tags else None


def _criteria(policy: Gate) -> Gate:
    """Who promotes changes no verdict."""
    return policy.model_copy(update={"promotion": "automatic"})


def _consider(candidate: Version, policy: Gate | None, mode: Mode) -> Decision:
    current_reporter().update(f"Judging {candidate}")
    while True:
        with suppress(champions.ChampionChanged):  # the verdict was against a champion that has gone: judge again
            decision = _decide(candidate, policy, mode)
            break
    post_verdict(decision)
    if decision.promoted or decision.challenger:
        event = "promoted" if decision.promoted else "challenger"
        announce(event, candidate.name, decision.reason, candidate.number)
    return decision


def _decide(candidate: Version, policy: Gate | None, mode: Mode) -> Decision:
    history = champions.synced_history(candidate.name)
    unchanged = Decision(
        model=candidate.name,
        version=candidate.number,
        promoted=False,
        champion=history.champion,
        reason=f"{candidate} is the champion already.",
    )
    if history.champion == candidate.number:
        return unchanged
    verdict = _judge(candidate, policy)
    forced, waits = mode == "forced" and not verdict.passed, mode == "manual" and verdict.passed
    reason = f"Forced, against the gate: {verdict.reason}" if forced else verdict.reason
    # In this order, a run that is killed between any two writes is finished by the next.
    if waits:
        versions.set_alias(candidate, CHALLENGER)
    _record(candidate, "forced" if forced else "passed" if verdict.passed else "refused", reason, verdict, policy)
    judged = unchanged.model_copy(update={"reason": reason, "figures": verdict.figures, "challenger": waits})
    if waits or not (verdict.passed or forced):
        return judged
    champions.move_champion(history, "forced" if forced else "promoted", candidate.number, reason)
    if CHALLENGER in resolve(str(candidate)).aliases:
        versions.remove_alias(candidate.name, CHALLENGER)
    return judged.model_copy(update={"promoted": True, "champion": candidate.number})


def _judge(candidate: Version, policy: Gate | None) -> Verdict:
    """A candidate that does not load is an error, which not even `--force` passes."""
    bundle, champion = Bundle.open(fetch_bundle(candidate)), find_champion(candidate.name)
    if policy is None:
        return _refusal("Its run has no recipe.toml that this olai can read, so its limits are not known.")
    if not (dataset := find_dataset(name := bundle.manifest.datasets[-1])):
        return _refusal(
            f"Its dataset, {name}, is gone, and with it the text to judge on. `olai ingest` makes it again."
        )
    try:
        rival = Bundle.open(fetch_bundle(champion)) if champion else None
    except BadBundle as error:
        return _refusal(f"The champion cannot be loaded to compare with: {error}")
    return judge(policy, bundle, rival, dataset, runs.read_metrics(candidate.run_id))


def _refusal(reason: str) -> Verdict:
    return Verdict(passed=False, reason=reason, figures={})


def _record(candidate: Version, word: str, reason: str, verdict: Verdict, policy: Gate | None) -> None:
    tags = {REASON_TAG: reason}
    if verdict.figures or FIGURES_TAG in candidate.tags:
        tags[FIGURES_TAG] = json.dumps({key: round(value, 5) for key, value in verdict.figures.items()})
    tags[VERDICT_TAG] = word
    if policy:  # last, so that a kill never leaves the old verdict under the new policy
        tags[POLICY_TAG] = _criteria(policy).model_dump_json(exclude_defaults=True)
    versions.set_version_tags(candidate, tags)
    with best_effort("A model card"):
        write_card(candidate)
